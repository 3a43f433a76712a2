apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
policies:
  - apiVersion: templates.gatekeeper.sh/v1
    kind: ConstraintTemplate
    metadata: {name: witness}
    spec:
      crd: {spec: {names: {kind: Witness}}}
      targets:
        - target: admission.k8s.gatekeeper.sh
          rego: |
            package witness
            violation[{"msg": msg}] {
              entry := input.review.object.metadata.managedFields[_]
              entry.fieldsV1["f:data"][key]
              key != "."
              msg := sprintf("%v wrote %v", [entry.manager, key])
            }
            violation[{"msg": msg}] { data.inventory.namespace[space].v1[kind]; msg := sprintf("sees %v in %v", [kind, space]) }
  - {apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Witness, metadata: {name: witness}, spec: {match: {namespaces: [checked]}}}
  - apiVersion: config.gatekeeper.sh/v1alpha1
    kind: Config
    metadata: {name: config, namespace: gatekeeper-system}
    spec:
      sync: {syncOnly: [{version: v1, kind: ServiceAccount}]}
      match: [{excludedNamespaces: [hidden], processes: [sync]}]
inventory:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: shop}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: hidden}}
  - {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}}
  - {apiVersion: v1, kind: Node, metadata: {name: small, labels: {topology.kubernetes.io/zone: north}}, status: {allocatable: {cpu: 2, memory: 1Gi}}}
base:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop}
  spec:
    nodeName: small
    containers: [{name: web, image: "web:1", resources: {limits: {cpu: 1}}}]
cases:
  - name: Rego reads only synced kinds, and managedFields
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: checked}, data: {colour: red}}
    expect:
      mutated: false
      violations: [{message: "kubectl-client-side-apply wrote f:colour"}, {message: sees ServiceAccount in shop}]
  - name: a SyncSet of the inventory adds to what is synced
    inventory: [{apiVersion: syncset.gatekeeper.sh/v1alpha1, kind: SyncSet, metadata: {name: more}, spec: {gvks: [{version: v1, kind: Secret}]}}]
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: checked}}
    expect: {violations: [{message: sees Secret in shop}, {message: sees ServiceAccount in shop}]}
  - name: a custom resource has managedFields too
    inventory:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: notes.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Note, plural: notes}
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {data: {type: object, additionalProperties: {type: string}}}}}}
    object: {apiVersion: example.com/v1, kind: Note, metadata: {name: a, namespace: checked}, data: {colour: red}}
    expect: {violations: [{message: "wrote f:colour"}, {message: sees ServiceAccount}]}
  - name: an update keeps the fields that were written before
    operation: UPDATE
    base: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: checked}, data: {colour: red}}
    patch: {data: {size: big}}
    expect: {violations: [{message: "wrote f:colour"}, {message: "wrote f:size"}, {message: sees ServiceAccount}]}
  - name: a pod that names its node gets the node's zone
    expect: {violations: [], mutated: false, stored: {metadata: {labels: {topology.kubernetes.io/zone: north}}}}
  - name: a resize must fit the node
    operation: UPDATE
    subResource: resize
    patch: {spec: {containers: [{name: web, image: "web:1", resources: {limits: {cpu: 3}, requests: {cpu: 3}}}]}}
    expect: {violations: [{constraint: PodResizeValidator, message: enough allocatable}]}
  - name: a missing Node causes no denial
    operation: UPDATE
    subResource: resize
    oldPatch: {spec: {nodeName: other}}
    patch: {spec: {containers: [{name: web, image: "web:1", resources: {limits: {cpu: 3}, requests: {cpu: 3}}}]}}
    expect: {violations: []}
  - name: a binding needs a target
    subResource: binding
    object: {apiVersion: v1, kind: Binding, metadata: {name: web, namespace: shop}, target: {kind: Node}}
    expect: {violations: [{kind: Invalid, message: "target.name: Required value"}]}
