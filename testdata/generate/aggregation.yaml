# In a cluster a controller fills aggregated ClusterRoles. Offline the runner does.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [generate]}
inventory:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: aggregate}
    aggregationRule:
      clusterRoleSelectors: [{matchLabels: {aggregate-to: kyverno}}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: aggregate}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aggregate}
    subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
base: policy.yaml
cases:
  - name: a role with the selected label grants
    inventory:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: part, labels: {aggregate-to: kyverno}}
        rules: &rules [{apiGroups: [""], resources: [configmaps], verbs: [get, create]}]
    expect: {allowed: true, violations: []}
  - name: a role with another label does not
    inventory:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: part, labels: {aggregate-to: view}}
        rules: *rules
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: "may not get, create configmaps"}]}
