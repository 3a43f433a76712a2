# Repeats K8sNodePortRange in the API server, so that it is enforced while Gatekeeper is down. The same tables test
# both.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-node-port-range
      annotations: {tenantgate.dev/follows: K8sNodePortRange}
    spec:
      failurePolicy: Fail
      matchConstraints:
        namespaceSelector: {matchExpressions: [{key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}]}
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE], resources: [services]}
      variables:
        - {name: annotation, expression: $annotation}
        - {name: unannotated, expression: $unannotated}
        - {name: serverRange, expression: $serverRange}
        # The ranges of all namespaces at build time. To read current ranges, the API server would have to evaluate
        # the policy once for each namespace on every Service write.
        - {name: allocatedRanges, expression: $allocatedRanges}

        # The ranges of the request's namespace, in the grammar of rego/lib/portrange. An invalid annotation yields
        # none.
        - {name: annotationValue, expression: "namespaceObject.metadata.?annotations[?variables.annotation]"}
        - {name: isUnlimited, expression: variables.annotationValue.orValue("").trim().lowerAscii() == "na"}
        - {name: usesUnallocatedPorts, expression: '!variables.annotationValue.hasValue() && variables.unannotated == "any"'}
        - name: items
          expression: |-
            variables.annotationValue.orValue("").split(",").filter(item, !item.matches(r'^\s*$')).map(item,
              item.matches(r'^\s*0*[1-9]\d{0,4}\s*(-\s*0*[1-9]\d{0,4}\s*)?$') ? item.findAll(r'[1-9]\d*').map(n, int(n)) : [1, 0])
        - name: ranges
          expression: |-
            variables.items.all(bounds, bounds[0] <= bounds[size(bounds) - 1] && bounds.max() <= 65535)
              ? variables.items.map(bounds, [bounds.min(), bounds.max()]) : []
        # A gap can start only at the start of the server's range, or directly after one of the namespace's ranges.
        - name: hasServerRange
          expression: |-
            [variables.serverRange.split("-").map(n, int(n))].all(server,
              ([server[0]] + variables.ranges.map(r, r[1] + 1)).all(port,
                port < server[0] || port > server[1] || variables.ranges.exists(r, r[0] <= port && port <= r[1])))

        # The ports that the request adds, as in rego/lib/service.
        - name: newAndOldPorts
          expression: |-
            [dyn(object), dyn(oldObject)].map(service, service == null ? [] :
              service.spec.?ports.orValue([]).map(p, p.?nodePort.orValue(0)) + [service.spec.?healthCheckNodePort.orValue(0)])
        - {name: addedPorts, expression: "variables.newAndOldPorts[0].filter(port, port != 0 && !(port in variables.newAndOldPorts[1]))"}
        # The API server records the client's fields in managedFields before it allocates ports. If those entries are
        # missing, or name a port that the Service does not have, every port counts as explicit.
        - name: managedSpecs
          expression: dyn(object).metadata.?managedFields.orValue([]).filter(m, m.?fieldsV1[?"f:spec"].hasValue()).map(m, m.fieldsV1["f:spec"])
        - name: entries
          expression: |-
            dyn(object).spec.?ports.orValue([]).map(p,
              [dyn('k:{"port":' + string(p.port) + ',"protocol":"' + p.protocol + '"}'), p.?nodePort.orValue(0)])
        - name: managedFieldsMatch
          expression: |-
            size(variables.managedSpecs) > 0 && variables.managedSpecs.all(managedSpec, managedSpec[?"f:ports"].orValue({}).all(key,
              !("f:nodePort" in managedSpec["f:ports"][key]) || variables.entries.exists(entry, entry[0] == key)))
        - name: explicitPorts
          expression: |-
            variables.addedPorts.filter(port, !variables.managedFieldsMatch || variables.managedSpecs.exists(managedSpec,
              "f:healthCheckNodePort" in managedSpec && port == object.spec.?healthCheckNodePort.orValue(0) ||
              variables.entries.exists(entry, entry[1] == port && managedSpec[?"f:ports"][?entry[0]][?"f:nodePort"].hasValue())))
        - name: deniedPorts
          expression: |-
            variables.explicitPorts.filter(port, variables.usesUnallocatedPorts
              ? variables.allocatedRanges.exists(r, r[0] <= port && port <= r[1])
              : !variables.ranges.exists(r, r[0] <= port && port <= r[1]))

        - name: limitMessage
          expression: |-
            "namespace " + request.namespace + (
              variables.usesUnallocatedPorts ? " has no range, and that port is in another namespace's. Choose another, or leave it out. " +
                "If that range has since been given up, `tenantgate install` frees it." :
              !variables.annotationValue.hasValue() ? " may use no node ports. Have it annotated with " + variables.annotation + "." :
              size(variables.ranges) == 0 ? " may use no node ports until its annotation " + variables.annotation + " is mended." :
              " may use only " + variables.ranges.map(r, string(r[0]) + (r[0] == r[1] ? "" : "-" + string(r[1]))).join(", ") + ". Set a port from there."
            ) + (object.spec.type == "LoadBalancer" ? " With allocateLoadBalancerNodePorts: false, a LoadBalancer needs only a health-check port, " +
              "and with externalTrafficPolicy: Cluster not even that." : "")
      validations:
        - expression: size(variables.addedPorts) == 0 || variables.isUnlimited || size(variables.deniedPorts) == 0 || variables.excepted
          messageExpression: '"A node port of Service " + object.metadata.name + " is " + string(variables.deniedPorts[0]) + ", but " + variables.limitMessage'
          reason: Forbidden
        - expression: |-
            size(variables.addedPorts) == 0 || size(variables.addedPorts) == size(variables.explicitPorts) ||
            variables.isUnlimited || variables.usesUnallocatedPorts || variables.hasServerRange || variables.excepted
          messageExpression: |-
            "A node port of Service " + object.metadata.name + " is left out, so the API server would pick it from " +
            variables.serverRange + ", but " + variables.limitMessage
          reason: Forbidden
