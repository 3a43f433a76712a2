# The API server injects the same placement as the mutators, so that pods are admitted while Gatekeeper is down.
items:
  - apiVersion: $apiVersion
    kind: MutatingAdmissionPolicy
    metadata: {name: tenantgate-stamp}
    spec:
      # Gatekeeper's mutators run next, and the fallback policy denies a pod that neither mutated.
      failurePolicy: Ignore
      reinvocationPolicy: Never
      matchConstraints:
        namespaceSelector: $pinned
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [pods]}
          - {apiGroups: [apps], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [daemonsets]}
      variables:
        - {name: poolLabel, expression: $poolLabel}
        - {name: poolKey, expression: $poolKey}
        - {name: taintKeys, expression: $taintKeys}
        - {name: pool, expression: "namespaceObject.metadata.labels[variables.poolLabel]"}
        - {name: alsoAllowed, expression: $alsoAllowed}
        - {name: tolerations, expression: 'variables.taintKeys.map(key, {"key": key, "operator": "Exists"})'}
        - {name: path, expression: 'request.kind.kind == "Pod" ? "/spec" : "/spec/template/spec"'}
        - {name: spec, expression: 'request.kind.kind == "Pod" ? dyn(object).spec : dyn(object).spec.template.spec'}
      # These use JSONPatch, because nodeSelector and tolerations are atomic and an apply configuration cannot modify
      # atomic fields.
      mutations:
        - patchType: JSONPatch
          jsonPatch:
            expression: |-
              request.kind.kind == "Pod" && request.operation == "UPDATE" ? [] :
              variables.pool in variables.alsoAllowed && variables.spec.?nodeSelector[?variables.poolKey].hasValue() ? [] :
              has(variables.spec.nodeSelector)
                ? [JSONPatch{op: "add", path: variables.path + "/nodeSelector/" + jsonpatch.escapeKey(variables.poolKey), value: variables.pool}]
                : [JSONPatch{op: "add", path: variables.path + "/nodeSelector", value: {variables.poolKey: variables.pool}}]
        - patchType: JSONPatch
          jsonPatch:
            expression: |-
              !has(variables.spec.tolerations) ? [JSONPatch{op: "add", path: variables.path + "/tolerations", value: variables.tolerations}] :
              variables.tolerations.filter(t, !(t in variables.spec.tolerations))
                .map(t, JSONPatch{op: "add", path: variables.path + "/tolerations/-", value: t})
