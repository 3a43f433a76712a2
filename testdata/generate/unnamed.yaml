# No packs are named, as in a bare `tenantgate check`.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
base: policy.yaml
cases:
  - name: with no RBAC, access is not evaluated
    expect: &not-judged {allowed: true, violations: [{kind: K8sKyvernoGenerateAccess, action: warn, message: were not judged}]}
  - name: nor is it with the RBAC of others
    inventory: [all-permissions.yaml]
    expect: *not-judged
  - name: a named pack wants the RBAC
    settings: {packs: [generate]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: were not judged}]}
  - name: with Kyverno's RBAC, a missing permission is denied
    inventory: [permissions.yaml]
    patch: &service {spec: {rules: [{generate: {apiVersion: v1, kind: Service, name: a, namespace: team-a}}]}}
    expect: &denied {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: "may not get, create services"}]}
  - name: so it is with Kyverno in another namespace
    inventory:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: "engine:background-controller", labels: {app.kubernetes.io/component: background-controller}}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "engine:background-controller"}
        subjects: [{kind: ServiceAccount, namespace: policy, name: engine}]
    patch: *service
    expect: *denied
