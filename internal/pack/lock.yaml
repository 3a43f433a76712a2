# Restricts the Namespace labels and annotations that one pack trusts to the subjects of a ClusterRole. No authorizer
# check names a namespace, so a Role in a tenant's namespace cannot satisfy one.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: $name
      annotations: {tenantgate.dev/follows: $strictestKind}
    spec:
      matchConstraints:
        resourceRules:
          - apiGroups: [""]
            apiVersions: [v1]
            scope: "*"
            operations: [CREATE, UPDATE, DELETE]
            resources: [namespaces, namespaces/status, namespaces/finalize]
      variables:
        - {name: labels, expression: $labels}
        - {name: annotations, expression: $annotations}
        - {name: oldMetadata, expression: "oldObject == null ? dyn({}) : dyn(oldObject.metadata)"}
        - {name: newMetadata, expression: "object == null ? variables.oldMetadata : dyn(object.metadata)"}
        - {name: subresource, expression: 'request.?subResource.orValue("")'}
        - name: wasLocked
          expression: |-
            variables.labels.exists(key, variables.oldMetadata.?labels[?key].hasValue()) ||
            variables.annotations.exists(key, variables.oldMetadata.?annotations[?key].hasValue())
        - name: changedKeys
          expression: |-
            (variables.labels + (variables.wasLocked ? ["admission.gatekeeper.sh/ignore"] : []))
              .filter(key, variables.newMetadata.?labels[?key] != variables.oldMetadata.?labels[?key]) +
            variables.annotations.filter(key, variables.newMetadata.?annotations[?key] != variables.oldMetadata.?annotations[?key])
        - name: isLabeler
          expression: authorizer.group("tenantgate.dev").resource("namespacelabels").name(variables.newMetadata.name).check("update").allowed()
      validations:
        - expression: variables.changedKeys == [] || variables.isLabeler
          reason: Forbidden
          messageExpression: >-
            "Policies rely on " + variables.changedKeys.join(" and ") + ", which only a holder of the ClusterRole
            tenantgate-namespace-labeler may set, change or remove on a namespace. Ask a cluster administrator."
        # The garbage collector deletes a namespace whose owner does not exist.
        - expression: |-
            !variables.wasLocked ||
            request.operation != "DELETE" && variables.newMetadata.?ownerReferences == variables.oldMetadata.?ownerReferences ||
            variables.isLabeler || authorizer.group("").resource("namespaces").name(variables.newMetadata.name).check("delete").allowed()
          reason: Forbidden
          message: >-
            A right held inside this namespace is not enough to delete it or to change its owners, since it could be made again
            without the labels that policies rely on. Ask a cluster administrator.
        # The RoleBindings of a manually finalized namespace are not deleted.
        - expression: |-
            !variables.wasLocked || variables.subresource != "finalize" || object.?spec.?finalizers == oldObject.?spec.?finalizers ||
            variables.isLabeler ||
            authorizer.group("").resource("namespaces").subresource("finalize").name(variables.newMetadata.name).check("update").allowed()
          reason: Forbidden
          message: >-
            A right held inside this namespace is not enough to change its finalizers, since it could be made again without
            the labels that policies rely on. Ask a cluster administrator.
