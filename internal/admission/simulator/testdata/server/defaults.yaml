apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
policies:
  - apiVersion: templates.gatekeeper.sh/v1
    kind: ConstraintTemplate
    metadata: {name: sees}
    spec:
      crd: {spec: {names: {kind: Sees}}}
      targets:
        - target: admission.k8s.gatekeeper.sh
          rego: |
            package sees
            violation[{"msg": mount.name}] { mount := input.review.object.spec.containers[_].volumeMounts[_] }
            violation[{"msg": "no request"}] { c := input.review.object.spec.containers[_]; not c.resources.requests }
  - {apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Sees, metadata: {name: sees}, spec: {match: {namespaces: [checked]}}}
inventory:
  - {apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: baseline}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: quiet, namespace: checked}, automountServiceAccountToken: false}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: limited}, spec: {limits: [{type: Container, max: {cpu: 500m}}]}}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: runsc, scheduling: {nodeSelector: {pool: sandbox}}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: geese.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Goose, plural: geese}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  x-kubernetes-validations: [{rule: self.eggs <= self.room, message: the nest is full}]
                  properties: {eggs: {type: integer}, room: {type: integer, default: 3}}
base:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop}
  spec:
    containers: [{name: web, image: "web:1", resources: {limits: {cpu: 1}}}]
cases:
  - name: defaults are stored and are not reported as a mutation
    expect:
      mutated: false
      violations: []
      object: {spec: {tolerations: null, dnsPolicy: null}}
      stored: {spec: {priority: 0, containers: [{imagePullPolicy: IfNotPresent, resources: {requests: {cpu: "1"}}}], tolerations: [{key: node.kubernetes.io/not-ready}, {key: node.kubernetes.io/unreachable}]}}
  - name: a constraint sees the token's mount, under a fixed name, and the default request
    patch: {metadata: {namespace: checked}}
    expect: {violations: [{kind: Sees, message: kube-api-access-xxxxx}]}
  - name: the ServiceAccount controls the token mount
    patch: {metadata: {namespace: checked}, spec: {serviceAccountName: quiet}}
    expect: {violations: []}
  - name: an invalid object is still evaluated
    patch: {metadata: {namespace: checked}, spec: {restartPolicy: Sometimes}}
    expect: {violations: [{kind: Invalid, message: spec.restartPolicy}, {kind: Sees}]}
  - name: an unknown field warns, and the intended field stays unset
    patch: {spec: null, specs: {}}
    expect: {violations: [{action: warn, message: unknown field "specs"}, {action: deny, message: "spec.containers: Required value"}]}
  - name: a missing referenced object causes no denial
    patch: {spec: {serviceAccountName: other, priorityClassName: other, priority: 7, runtimeClassName: other, overhead: {cpu: 1}}}
    expect: {violations: []}
  - name: a LimitRange
    patch: {metadata: {namespace: limited}}
    expect: {violations: [{kind: Invalid, constraint: LimitRanger, message: maximum cpu}]}
  - name: Pod Security
    patch: {metadata: {namespace: strict}, spec: {hostPID: true}}
    expect: {violations: [{constraint: PodSecurity, message: hostPID=true}]}
  - name: a RuntimeClass
    patch: {spec: {runtimeClassName: sandbox}}
    expect: {mutated: false, stored: {spec: {nodeSelector: {pool: sandbox}}}}
  - name: an update of an immutable field
    operation: UPDATE
    patch: {spec: {hostPID: true}}
    expect: {violations: [{kind: Invalid, message: pod updates may not change fields}]}
  - name: an update keeps the old object's server-assigned fields
    operation: UPDATE
    base:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crawl}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: crawl, image: crawl}]}}}
    patch: {spec: {parallelism: 2}}
    expect: {violations: [], stored: {metadata: {generation: 2}}}
  - name: the status of a pod is not sent to Gatekeeper
    operation: UPDATE
    subResource: status
    oldPatch: {metadata: {namespace: checked}}
    patch: {status: {phase: Running}}
    expect: {violations: []}
  - name: a version that is no longer served
    object: {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: old}}
    expect: {violations: [{message: since 1.25}]}
  - name: a deprecated version
    object: {apiVersion: v1, kind: Endpoints, metadata: {name: old}}
    expect: {allowed: true, violations: [{message: v1 Endpoints is deprecated in v1.33+}]}
  - name: a custom resource gets its CRD's defaults
    object: {apiVersion: example.com/v1, kind: Goose, metadata: {name: a, namespace: shop}, spec: {eggs: 1, colour: grey}}
    expect: {allowed: true, stored: {spec: {room: 3, colour: null}}, violations: [{message: unknown field "spec.colour"}]}
  - name: a custom resource is validated by its CRD's rules
    object: {apiVersion: example.com/v1, kind: Goose, metadata: {name: a, namespace: shop}, spec: {eggs: 4}}
    expect: {allowed: false, violations: [{message: the nest is full}]}
  - name: a resource claim gets its defaults
    object: &claim
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaim
      metadata: {name: gpu, namespace: shop}
      spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, adminAccess: true}}]}}
    expect: {violations: [], stored: {spec: {devices: {requests: [{exactly: {allocationMode: ExactCount, count: 1}}]}}}}
  - name: admin access to a device needs the label of a Namespace that was supplied
    object: {<<: *claim, metadata: {name: gpu, namespace: strict}}
    expect: {allowed: false, violations: [{kind: Invalid, message: admin access to devices requires}]}
  - name: a claim's template is validated
    object:
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: gpu, namespace: shop}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: ""}}]}}}
    expect: {allowed: false, violations: [{kind: Invalid, message: "deviceClassName: Required value"}]}
  - name: a device class's selector must compile
    object: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.drivr == "a"}}]}}
    expect: {allowed: false, violations: [{kind: Invalid, message: drivr}]}
