apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
policies:
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: AssignMetadata
    metadata: {name: team}
    spec: {match: {name: labelled}, location: metadata.labels.team, parameters: {assign: {value: billing}}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: gadgets}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [gadgets]}]}
      validations:
        - expression: object.metadata.creationTimestamp != oldObject.metadata.creationTimestamp || object.metadata.uid != oldObject.metadata.uid
          message: stored
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: gadgets}
    spec: {policyName: gadgets, validationActions: [Deny]}
cases:
  - name: a ClusterTrustBundle is validated
    object: {apiVersion: certificates.k8s.io/v1, kind: ClusterTrustBundle, metadata: {name: roots}, spec: {trustBundle: ""}}
    expect: {allowed: false, violations: [{kind: Invalid, message: spec.trustBundle}]}
  - name: a ClusterTrustBundle for a signer needs the attest permission
    user: {username: alice}
    object:
      apiVersion: certificates.k8s.io/v1
      kind: ClusterTrustBundle
      metadata: {name: "example.com:ca:roots"}
      spec: {signerName: example.com/ca, trustBundle: ""}
    expect: {violations: [{constraint: ClusterTrustBundleAttest}, {message: spec.trustBundle}]}
  - name: a PodCertificateRequest is validated
    object: {apiVersion: certificates.k8s.io/v1, kind: PodCertificateRequest, metadata: {name: web, namespace: shop}, spec: {}}
    expect: {allowed: false}
  - name: a DeviceTaintRule is validated
    object: {apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: hot}, spec: {taint: {key: hot, effect: Melt}}}
    expect: {allowed: false, violations: [{message: spec.taint.effect}]}
  - name: a valid DeviceTaintRule is admitted
    object: {apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: hot}, spec: {taint: {key: hot, effect: NoSchedule}}}
    expect: {violations: []}
  - name: a StorageVersionMigration is validated
    object: {apiVersion: storagemigration.k8s.io/v1, kind: StorageVersionMigration, metadata: {name: all}, spec: {resource: {group: apps}}}
    expect: {allowed: false, violations: [{message: spec.resource.resource}]}
  - name: a valid StorageVersionMigration is admitted
    object:
      apiVersion: storagemigration.k8s.io/v1
      kind: StorageVersionMigration
      metadata: {name: all}
      spec: {resource: {group: apps, resource: deployments}}
    expect: {violations: []}
  - name: an Event of events.k8s.io is validated
    object: {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: started, namespace: shop}}
    expect: {allowed: false}
  - name: a valid Event of events.k8s.io is mutated and admitted
    object:
      apiVersion: events.k8s.io/v1
      kind: Event
      metadata: {name: labelled, namespace: shop}
      eventTime: "2026-01-01T00:00:00.000000Z"
      type: Normal
      action: Start
      reason: Started
      reportingController: example.com/controller
      reportingInstance: one
      regarding: {kind: Pod, namespace: shop, name: web}
    expect: {violations: [], stored: {metadata: {labels: {team: billing}}, regarding: {name: web}}}
  - name: the options of a CONNECT get no warning for the metadata that names their target
    operation: CONNECT
    subResource: exec
    object: {apiVersion: v1, kind: PodExecOptions, metadata: {name: web, namespace: shop}, command: [sh]}
    expect: {violations: []}
  - name: an update of a custom kind with no CRD has a uid and a creation time
    operation: UPDATE
    base: {apiVersion: example.com/v1, kind: Gadget, metadata: {name: one, namespace: shop}}
    patch: {spec: {size: 2}}
    expect: {violations: [{message: stored}]}
