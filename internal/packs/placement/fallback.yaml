# These repeat the Rego rules in the API server, so that they are enforced while Gatekeeper is down. The same tables
# test both.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-node-pool-pin
      annotations: {tenantgate.dev/follows: K8sNodePoolPin}
    spec:
      matchConstraints:
        namespaceSelector: &tenants $tenants
        resourceRules: &podsAndWorkloads
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [pods, replicationcontrollers]}
          - {apiGroups: [apps], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [daemonsets, deployments, replicasets, statefulsets]}
          - {apiGroups: [batch], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [cronjobs, jobs]}
          # Only for the listener template. Its pod is created in the controller's namespace, where the pin does not apply.
          - {apiGroups: [actions.github.com], apiVersions: ["*"], scope: "*", operations: [CREATE, UPDATE], resources: [autoscalingrunnersets]}
      # The definitions of rego/lib/placement. Each is evaluated lazily.
      variables: &placementVariables
        - {name: tenantLabel, expression: $tenantLabel}
        - {name: tenantValue, expression: $tenantValue}
        - {name: poolLabel, expression: $poolLabel}
        - {name: poolKey, expression: $poolKey}
        - {name: taintKeys, expression: $taintKeys}
        - {name: injectedTolerations, expression: 'variables.taintKeys.map(key, {"key": key, "operator": "Exists"})'}
        - {name: exemptNamespaces, expression: $exemptNamespaces}
        - name: pool
          expression: |-
            variables.tenantLabel in namespaceObject.metadata.labels &&
            variables.tenantValue in [namespaceObject.metadata.labels[variables.tenantLabel], "*"]
              ? namespaceObject.metadata.labels[?variables.poolLabel].orValue("") : ""
        - {name: isPod, expression: request.kind.kind == "Pod"}
        - {name: isCronJob, expression: request.kind.kind == "CronJob"}
        - {name: isRunnerSet, expression: request.kind.kind == "AutoscalingRunnerSet"}
        - name: prefix
          expression: |-
            variables.isPod ? "" : variables.isCronJob ? "spec.jobTemplate.spec.template." :
            variables.isRunnerSet ? "spec.listenerTemplate." : "spec.template."
        - name: template
          expression: |-
            variables.isPod ? dyn(object) : variables.isCronJob ? dyn(object).spec.jobTemplate.spec.template :
            variables.isRunnerSet ? dyn(object).?spec.?listenerTemplate.orValue({}) : dyn(object).spec.template
        - name: oldTemplate
          expression: |-
            variables.isPod ? dyn(oldObject) : variables.isCronJob ? dyn(oldObject).spec.jobTemplate.spec.template :
            variables.isRunnerSet ? dyn(oldObject).?spec.?listenerTemplate.orValue({}) : dyn(oldObject).spec.template
        - {name: spec, expression: "dyn(variables.template.?spec.orValue({}))"}
        - {name: oldSpec, expression: variables.oldTemplate.spec}
        # A custom resource keeps empty strings, and offline without its CRD also nulls.
        - {name: tolerations, expression: "variables.spec.?tolerations.orValue(null) == null ? [] : variables.spec.tolerations"}
        - {name: nodeName, expression: 'variables.spec.?nodeName.orValue(null) == null ? "" : variables.spec.nodeName'}
        - {name: selectors, expression: "[variables.spec.?nodeSelector.orValue({}), variables.oldSpec.?nodeSelector.orValue({})]"}
        - name: authorTolerations
          expression: |-
            [variables.spec, variables.oldSpec].map(podSpec,
              podSpec.?tolerations.orValue([]).filter(t, !(t in variables.injectedTolerations)))
        # The mutators inject placement into a DaemonSet on every update, even one that only removes a finalizer.
        - name: onlyPlacementChanged
          expression: |-
            request.kind.kind == "DaemonSet" && variables.pool != "" &&
            variables.template.metadata == variables.oldTemplate.metadata &&
            [variables.spec, variables.oldSpec].all(podSpec, podSpec.all(field,
              field in ["nodeSelector", "tolerations"] || variables.spec[?field] == variables.oldSpec[?field])) &&
            variables.selectors.all(selector, selector.all(key,
              key == variables.poolKey || variables.selectors[0][?key] == variables.selectors[1][?key])) &&
            variables.authorTolerations[0] == variables.authorTolerations[1]
        - name: evaluatesWholePod
          expression: request.operation == "CREATE" || !(variables.isPod || variables.template == variables.oldTemplate || variables.onlyPlacementChanged)
        # A Pod update is evaluated only on the tolerations that it adds, and may edit tolerationSeconds.
        - name: newTolerations
          expression: |-
            variables.evaluatesWholePod ? variables.tolerations :
            variables.tolerations.filter(t, variables.isPod && !variables.oldSpec.?tolerations.orValue([]).exists(old,
              ["key", "operator", "value", "effect"].all(field, old[?field] == t[?field])))
        - {name: alsoAllowed, expression: $alsoAllowed}
        - {name: alternatePools, expression: "variables.alsoAllowed[?variables.pool].orValue([])"}
        - {name: selectedPool, expression: "variables.spec.?nodeSelector[?variables.poolKey]"}
        - {name: selectsPool, expression: 'variables.selectedPool.orValue("") == variables.pool || variables.selectedPool.orValue("") in variables.alternatePools'}
      validations:
        - expression: |-
            !variables.isRunnerSet || variables.template.?spec.orValue(null) == null ||
            variables.pool == "" || variables.selectsPool || !variables.evaluatesWholePod || variables.excepted
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.nodeSelector[\"" + variables.poolKey + "\"] must be \"" + variables.pool + "\", the pool that this
            namespace is pinned to. The listener runs in its controller's namespace, where no mutator sets it. Select it, and tolerate " +
            variables.taintKeys.join(" and ") + ". The controller's namespace must be in placement.exemptNamespaces."
        # With alsoAllowed pools, no mutator overwrites the author's selector.
        - expression: |-
            size(variables.alternatePools) == 0 || !variables.selectedPool.hasValue() || variables.selectsPool || variables.isRunnerSet ||
            !variables.evaluatesWholePod || variables.excepted
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.nodeSelector[\"" + variables.poolKey + "\"] selects a pool that this namespace may not use. Leave it
            out, or select one of " + variables.pool + ", " + variables.alternatePools.join(", ") + "."
        - expression: |-
            variables.pool == "" || !(request.kind.kind in ["Pod", "DaemonSet"]) ||
            variables.selectsPool && variables.injectedTolerations.all(t, t in variables.spec.?tolerations.orValue([])) ||
            !variables.evaluatesWholePod || variables.excepted
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.nodeSelector[\"" + variables.poolKey + "\"] must be \"" + variables.pool + "\", the pool that this
            namespace is pinned to, and " + variables.prefix + "spec.tolerations must have " +
            variables.taintKeys.map(key, "{key: " + key + ", operator: Exists}").join(" and ") + ". The mutators that set them did not
            run. Set both yourself or try again; if the pool is new, add its mutator with `tenantgate install`."
        - expression: |-
            request.operation != "UPDATE" || !variables.isPod || variables.pool == "" || variables.selectsPool ||
            has(variables.spec.nodeName) || has(object.metadata.deletionTimestamp) ||
            !variables.newTolerations.exists(t, t.?key.orValue("") in variables.taintKeys) || variables.excepted
          reason: Forbidden
          messageExpression: >-
            "This pod is not scheduled yet and does not select pool \"" + variables.pool + "\", and an update lets it onto other pools.
            It predates the pin or a relabel: delete it and create it again."
        - expression: 'variables.nodeName == "" || !variables.evaluatesWholePod || variables.excepted || "nodeName" in variables.exceptedParts'
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.nodeName skips the scheduler and so every taint that reserves a pool. Remove it, and select the
            node by label."

  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-no-blanket-tolerations
      annotations: {tenantgate.dev/follows: K8sNoBlanketTolerations}
    spec:
      matchConstraints: {namespaceSelector: *tenants, resourceRules: *podsAndWorkloads}
      variables: *placementVariables
      validations:
        - expression: '!variables.newTolerations.exists(t, t.?operator.orValue("") == "Exists" && t.?key.orValue("") == "") || variables.excepted'
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.tolerations has an entry with operator Exists and no key, so it tolerates every taint, including
            those that reserve other tenants' pools. Name the taint key you need."

  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-reserved-pool-taint
      annotations: {tenantgate.dev/follows: K8sReservedPoolTaint}
    spec:
      matchConstraints:
        # This is the only fallback policy that matches non-tenant namespaces, so it exempts those that Gatekeeper
        # exempts.
        namespaceSelector: {matchExpressions: [{key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}]}
        resourceRules: *podsAndWorkloads
      variables: *placementVariables
      validations:
        # A * at either end of a name is read as in Gatekeeper's excludedNamespaces.
        - expression: |-
            variables.pool != "" || !variables.newTolerations.exists(t, t.?key.orValue("") in variables.taintKeys) ||
            variables.exemptNamespaces.exists(name, request.namespace.matches("^" + name.replace("*", ".*") + "$")) || variables.excepted
          reason: Forbidden
          messageExpression: >-
            variables.prefix + "spec.tolerations tolerates " + variables.taintKeys.join(" or ") + ", which reserves tenants' pools, and this
            namespace is not pinned to one. Remove it, or have the namespace pinned. `tenantgate install` removes it from the DaemonSets
            of a namespace that was pinned."

  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-pod-bindings
      annotations: {tenantgate.dev/follows: K8sNodePoolPin}
    spec:
      matchConstraints:
        namespaceSelector: *tenants
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE], resources: [pods/binding, bindings]}
      validations:
        - expression: |-
            authorizer.group("").resource("pods").subresource("binding").check("create").allowed() ||
            authorizer.group("").resource("bindings").check("create").allowed()
          reason: Forbidden
          message: >-
            A binding skips the scheduler and so the pool, and is only for those who may bind pods in the whole cluster. Let the
            scheduler place the pod.
