# Kyverno's chart is installed as "engine" in the namespace "policy". A tenant has copied its labels.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [generate]}
inventory:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "engine:background-controller"}
    rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, create]}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "engine:background-controller", labels: &labels {app.kubernetes.io/component: background-controller}}
    roleRef: &role {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "engine:background-controller"}
    subjects: [{kind: ServiceAccount, namespace: policy, name: engine-background-controller}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: "engine:background-controller", namespace: team-a, labels: *labels}
    roleRef: *role
    subjects: [{kind: ServiceAccount, namespace: a-team, name: kyverno-background-controller}]
base: policy.yaml
cases:
  - name: the account that Kyverno's binding names is evaluated
    expect: {violations: []}
  - name: a denial names it
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: team-a}}]}}
    expect:
      allowed: false
      violations: [{kind: K8sKyvernoGenerateAccess, message: "system:serviceaccount:policy:engine-background-controller may not get, create secrets"}]
  - name: a subject in the settings comes first
    settings: {packs: [generate], generate: {subject: robot}}
    expect:
      allowed: false
      violations: [{kind: K8sKyvernoGenerateAccess, message: "robot may not get, create configmaps"}]
