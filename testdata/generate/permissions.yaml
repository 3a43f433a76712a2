apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: shared}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: generate}
rules:
  - {apiGroups: [""], resources: [configmaps, pods/eviction], verbs: [get, create]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: ["*"]}
  - {apiGroups: [""], resources: ["pods/*"], verbs: [get, create]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get, create]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create], resourceNames: [a]}
  - {apiGroups: [example.com], resources: [octopodes, proxies], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: generate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: generate}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: secrets, namespace: team-a}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: secrets, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: secrets}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: secrets, namespace: shared}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: secrets, namespace: shared}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: secrets}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: retired, namespace: shared}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: retired}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: generate-local}
rules:
  - {apiGroups: [""], resources: [limitranges, persistentvolumes], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: generate-local, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: generate-local}
subjects: [{kind: ServiceAccount, namespace: kyverno, name: kyverno-background-controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: user, namespace: team-a}
rules:
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: user, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: user}
subjects: [{kind: User, name: "system:serviceaccount:kyverno:kyverno-background-controller"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: own-accounts, namespace: team-a}
rules:
  - {apiGroups: [coordination.k8s.io], resources: ["*"], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: own-accounts, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: own-accounts}
subjects: [{kind: Group, name: "system:serviceaccounts:kyverno"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: accounts, namespace: team-a}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: accounts, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: accounts}
subjects: [{kind: Group, name: "system:serviceaccounts"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: authenticated, namespace: team-a}
rules:
  - {apiGroups: [""], resources: [podtemplates], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: authenticated, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: authenticated}
subjects: [{kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: others, namespace: team-a}
rules:
  - {apiGroups: [""], resources: [services], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: others, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: others}
subjects:
  - {kind: ServiceAccount, name: kyverno-background-controller}
  - {kind: ServiceAccount, namespace: other, name: kyverno-background-controller}
  - {kind: User, name: kyverno-background-controller}
  - {kind: User, name: "system:authenticated"}
  - {kind: Group, name: "system:serviceaccount:kyverno:kyverno-background-controller"}
  - {kind: Group, name: "system:serviceaccounts:other"}
