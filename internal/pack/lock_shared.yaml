# Denies the changes that would exempt a namespace from all packs. No authorizer check names a namespace, so a Role
# in a tenant's namespace cannot satisfy one.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-namespace-lock
      annotations: {tenantgate.dev/follows: $strictestKind}
    spec:
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
      variables:
        - {name: ignoreLabel, expression: '"admission.gatekeeper.sh/ignore"'}
        - {name: oldMetadata, expression: "oldObject == null ? dyn({}) : dyn(oldObject.metadata)"}
      validations:
        # Gatekeeper validates this label itself, except on subresources. Its Helm hook sets it with a cluster-wide
        # permission.
        - expression: |-
            dyn(object.metadata).?labels[?variables.ignoreLabel] == variables.oldMetadata.?labels[?variables.ignoreLabel] ||
            authorizer.group("tenantgate.dev").resource("namespacelabels").name(object.metadata.name).check("update").allowed() ||
            request.?subResource.orValue("") == "" &&
              authorizer.group("").resource("namespaces").name(object.metadata.name).check("patch").allowed()
          reason: Forbidden
          message: >-
            Policies rely on admission.gatekeeper.sh/ignore, which only a holder of the ClusterRole tenantgate-namespace-labeler
            may set, change or remove on a namespace. Ask a cluster administrator.
        # A RoleBinding remains after its namespace is manually finalized, and authorizes a server-side apply that
        # recreates the namespace.
        - expression: |-
            request.operation != "CREATE" ||
            authorizer.group("").resource("namespaces").name(object.metadata.name).check("create").allowed()
          reason: Forbidden
          message: A RoleBinding left from an earlier namespace of this name is not enough to create it. Ask a cluster administrator.
