# If the provider does not respond, the lookup of a DaemonSet fails open and leaves the namespace name as its pool,
# so that a terminating DaemonSet can have its finalizers removed. This policy denies all other such requests,
# regardless of enforcement.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: tenantgate-lookup-answered}
    spec:
      matchConstraints:
        namespaceSelector: $lookupSelector
        resourceRules:
          - {apiGroups: [apps], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [daemonsets]}
      variables:
        - {name: poolLabel, expression: $poolLabel}
        - {name: poolKey, expression: $poolKey}
      validations:
        - expression: |-
            object.spec.template.spec.?nodeSelector[?variables.poolKey].orValue("") != request.namespace ||
            namespaceObject.metadata.labels[variables.poolLabel] == request.namespace || has(object.metadata.deletionTimestamp)
          reason: Forbidden
          message: The provider tenantgate-pools did not say which pool this namespace is pinned to. Try again.
