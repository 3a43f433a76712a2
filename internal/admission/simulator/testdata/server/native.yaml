apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
policies:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: registry}
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      matchConstraints: &pods {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      matchConditions: [{name: not-exempt, expression: "object.metadata.name != 'exempt'"}]
      validations:
        - expression: object.spec.containers.all(c, c.image.startsWith(params.data.prefix))
          messageExpression: '"use " + params.data.prefix'
        - expression: "!has(object.spec.hostPID) || authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()"
          message: hostPID is for editors
  - &binding
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: production}
    spec:
      policyName: registry
      validationActions: [Deny]
      paramRef: &params {name: registry, parameterNotFoundAction: Deny}
      matchResources: {namespaceSelector: {matchLabels: {tier: production}}}
  - <<: *binding
    metadata: {name: staging}
    spec: {policyName: registry, validationActions: [Warn, Audit], paramRef: *params, matchResources: {namespaceSelector: {matchLabels: {tier: staging}}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: registry, namespace: shop}, data: {prefix: example.com/}}
  - apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicy
    metadata: {name: setup}
    spec:
      reinvocationPolicy: Never
      matchConstraints: *pods
      matchConditions: [{name: asked, expression: "object.metadata.name == 'setup'"}]
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration: {expression: 'Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: "setup", image: "setup"}]}}'}
  - {apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicyBinding, metadata: {name: setup}, spec: {policyName: setup}}
  - apiVersion: templates.gatekeeper.sh/v1
    kind: ConstraintTemplate
    metadata: {name: noterminal}
    spec:
      crd: {spec: {names: {kind: NoTerminal}}}
      targets:
        - target: admission.k8s.gatekeeper.sh
          code: [{engine: K8sNativeValidation, source: {validations: [{expression: "object.spec.containers.all(c, !has(c.tty))", message: no tty}]}}]
  - apiVersion: constraints.gatekeeper.sh/v1beta1
    kind: NoTerminal
    metadata: {name: pods}
    spec:
      match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}
      enforcementAction: scoped
      scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: vap.k8s.io}]}]
inventory:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: production}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: bank, labels: {tier: production}}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: editors, namespace: shop}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{kind: Group, name: "system:serviceaccounts:ci"}]
base: {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: web, image: example.com/web}]}}
cases:
  - name: every failure is reported, and a request with no user has no role
    patch: &bad {spec: {hostPID: true, containers: [{name: web, image: web}]}}
    expect: {allowed: false, violations: [{kind: ValidatingAdmissionPolicy, constraint: registry, message: use example.com/}, {message: for editors}]}
  - name: the authorizer uses the default roles and an account's groups
    user: {username: "system:serviceaccount:ci:deployer"}
    patch: {spec: {hostPID: true}}
    expect: {violations: []}
  - name: another binding warns
    inventory: [{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: staging}}}]
    patch: *bad
    expect: {allowed: true, violations: [{action: warn}, {action: warn}]}
  - name: a match condition
    patch: {metadata: {name: exempt}, spec: {hostPID: true}}
    expect: {violations: []}
  - name: no parameters
    patch: {metadata: {namespace: bank}}
    expect: {allowed: false, violations: [{message: no params found}]}
  - name: a mutation is reported without its defaults
    patch: {metadata: {name: setup}}
    expect:
      object: {spec: {initContainers: [{name: setup, imagePullPolicy: null}]}}
      stored: {spec: {initContainers: [{imagePullPolicy: Always}]}}
  - name: a constraint that the server enforces applies while Gatekeeper is down
    gatekeeper: down
    patch: {spec: {containers: [{name: web, image: example.com/web, tty: true}]}}
    expect: {allowed: false, violations: [{kind: NoTerminal, constraint: pods, message: no tty}]}
