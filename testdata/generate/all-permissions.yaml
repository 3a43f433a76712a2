apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: generate-everything}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: generate-everything}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: generate-everything}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: all-permissions}]
---
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
