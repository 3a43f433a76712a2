# Denies one ClusterRole. The message is a nonce that identifies this version of the policy.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: $name}
    spec:
      matchConstraints:
        resourceRules:
          - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], scope: "*", operations: [CREATE], resources: [clusterroles], resourceNames: [$name]}
      validations: [{expression: "false", message: $nonce}]
