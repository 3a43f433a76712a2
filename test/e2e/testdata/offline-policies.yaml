# Each round of the comparison takes some of these, for its own namespaces. A native policy is given its binding.
apiVersion: v1
kind: List
items:
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: Assign
    metadata: {name: pull-if-unset}
    spec:
      applyTo: &pods [{groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}]
      location: "spec.containers[name:*].imagePullPolicy"
      parameters: {assign: {value: Never}, pathTests: [{subPath: "spec.containers[name:*].imagePullPolicy", condition: MustNotExist}]}
  - &assign
    apiVersion: mutations.gatekeeper.sh/v1
    kind: Assign
    metadata: {name: sidecar}
    spec: {applyTo: *pods, location: "spec.containers[name:proxy]", parameters: {assign: {value: {name: proxy, image: "proxy:1"}}}}
  - <<: *assign
    metadata: {name: mount}
    spec:
      applyTo: *pods
      match: {labelSelector: {matchLabels: {team: shop}}}
      location: "spec.containers[name:*].volumeMounts[name:data]"
      parameters: {assign: {value: {name: data, mountPath: /data}}}
  - <<: *assign
    metadata: {name: wrong-type}
    spec: {applyTo: *pods, match: {labelSelector: {matchLabels: {owner: billing}}}, location: spec.hostPID, parameters: {assign: {value: "true"}}}
  - <<: *assign
    metadata: {name: unknown-field}
    spec: {applyTo: *pods, location: spec.securitycontext.runAsNonRoot, parameters: {assign: {value: true}}}
  - <<: *assign
    metadata: {name: priority}
    spec: {applyTo: *pods, match: {labelSelector: {matchLabels: {team: search}}}, location: spec.priorityClassName, parameters: {assign: {value: low}}}
  - <<: *assign
    metadata: {name: runtime}
    spec: {applyTo: *pods, match: {labelSelector: {matchLabels: {owner: shop}}}, location: spec.runtimeClassName, parameters: {assign: {value: sandbox}}}
  - <<: *assign
    metadata: {name: on-update-too}
    spec: {applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}], location: spec.dnsPolicy, parameters: {assign: {value: Default}}}
  - <<: *assign
    metadata: {name: widget-limit}
    spec: {applyTo: [{groups: [example.com], versions: [v1], kinds: [Widget]}], location: spec.limit, parameters: {assign: {value: 3}}}
  - <<: *assign
    metadata: {name: history}
    spec: {applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment, DaemonSet]}], location: spec.revisionHistoryLimit, parameters: {assign: {value: 2}}}
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: ModifySet
    metadata: {name: tolerate}
    spec: {applyTo: *pods, location: spec.tolerations, parameters: {values: {fromList: [{key: spot, operator: Exists}]}}}
  - apiVersion: mutations.gatekeeper.sh/v1alpha1
    kind: AssignImage
    metadata: {name: mirror}
    spec: {applyTo: *pods, location: "spec.containers[name:*].image", parameters: {assignDomain: mirror.example.com}}
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: AssignMetadata
    metadata: {name: tier}
    spec: {location: metadata.labels.tier, parameters: {assign: {value: gold}}}

  - &forbidden
    apiVersion: constraints.gatekeeper.sh/v1beta1
    kind: Forbidden
    metadata: {name: token}
    spec: {enforcementAction: warn, parameters: {key: mountPath, value: serviceaccount}}
  - {<<: *forbidden, metadata: {name: always-pulls}, spec: {parameters: {key: imagePullPolicy, value: Always}}}
  - {<<: *forbidden, metadata: {name: cpu}, spec: {enforcementAction: warn, parameters: {key: cpu, value: "^[12]"}}}
  - {<<: *forbidden, metadata: {name: root}, spec: {enforcementAction: dryrun, parameters: {key: runAsUser, value: "^0"}}}
  - {<<: *forbidden, metadata: {name: blue}, spec: {parameters: {key: colour, value: blue}}}
  - {<<: *forbidden, metadata: {name: protocol}, spec: {enforcementAction: warn, parameters: {key: protocol, value: TCP}}}
  - apiVersion: constraints.gatekeeper.sh/v1beta1
    kind: Labelled
    metadata: {name: through-the-server}
    spec:
      enforcementAction: scoped
      scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: vap.k8s.io}]}]
      match: {kinds: [{apiGroups: [apps, batch], kinds: ["*"]}]}
      parameters: {key: team}

  - &validating
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: few-containers}
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      matchConstraints: &podRules {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]}
      matchConditions: [{name: owned, expression: "'owner' in object.metadata.labels"}]
      validations:
        - expression: size(object.spec.containers) <= int(params.data.containers)
          messageExpression: 'string(size(object.spec.containers)) + " containers in " + namespaceObject.metadata.name'
  - <<: *validating
    metadata: {name: host-paths}
    spec:
      matchConstraints: *podRules
      validations:
        - expression: >-
            object.spec.?volumes.orValue([]).all(v, !has(v.hostPath)) || authorizer.group("").resource("nodes").check("update").allowed()
        - expression: authorizer.group("example.com").resource("widgets").namespace(request.namespace).check("create").allowed()
  - <<: *validating
    metadata: {name: may-fail}
    spec:
      matchConstraints: *podRules
      validations: [{expression: "object.spec.containers[0].securityContext.runAsUser != 150 || object.spec.hostNetwork"}]
  - <<: *validating
    metadata: {name: old-autoscalers}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1], operations: [CREATE], resources: [horizontalpodautoscalers]}]}
      validations: [{expression: object.spec.targetCPUUtilizationPercentage != 80}]
  - <<: *validating
    metadata: {name: surge}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}
      validations: [{expression: "object.spec.strategy.rollingUpdate.maxSurge == '25%' && object.spec.replicas > 1", message: too few replicas}]

  - &mutating
    apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicy
    metadata: {name: shard}
    spec:
      reinvocationPolicy: IfNeeded
      matchConstraints: &newPods {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      # Kubernetes 1.34 cannot apply to a list with a repeated key, and 1.36 can.
      matchConditions: [{name: no-repeats, expression: "object.spec.containers.all(c, size(c.?env.orValue([]).filter(e, e.?name.orValue('') == 'SHARD')) < 2)"}]
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration:
            expression: >-
              Object{spec: Object.spec{containers: object.spec.containers.map(c,
                Object.spec.containers{name: c.name, env: [Object.spec.containers.env{name: "HOME", value: namespaceObject.metadata.name}]})}}
  - <<: *mutating
    metadata: {name: grace}
    spec:
      reinvocationPolicy: Never
      matchConstraints: *newPods
      matchConditions: [{name: team, expression: "'team' in object.metadata.labels"}]
      mutations:
        - patchType: JSONPatch
          jsonPatch: {expression: '[JSONPatch{op: "replace", path: "/spec/terminationGracePeriodSeconds", value: 5}]'}
  - <<: *mutating
    metadata: {name: spare-part}
    spec:
      reinvocationPolicy: Never
      matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration: {expression: 'Object{spec: Object.spec{parts: [Object.spec.parts{name: "spare"}]}}'}
