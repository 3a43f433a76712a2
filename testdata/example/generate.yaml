# A Kyverno rule that generates a quota in each new namespace, and the permissions that Kyverno needs for it.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: default-quota
spec:
  rules:
    - name: quota
      match: {any: [{resources: {kinds: [Namespace]}}]}
      generate:
        apiVersion: v1
        kind: ResourceQuota
        name: default
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        data: {spec: {hard: {pods: "50"}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kyverno-quotas
rules:
  - {apiGroups: [""], resources: [resourcequotas], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kyverno-quotas
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kyverno-quotas}
subjects:
  - {kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}
