apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
settings: {placement: {alsoAllowed: &choices {pool-tenant-a: [gpu, spot]}}}
cases:
  - name: selecting none gets the namespace's own
    expect: &ownPool {allowed: true, violations: [], object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}}
  - name: an allowed pool is kept, and tolerated
    patch: &gpu {spec: {nodeSelector: {cloud.google.com/gke-nodepool: gpu}}}
    expect: &onGPU
      allowed: true
      violations: []
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: gpu}, tolerations: &injected [{key: tenantgate.dev/pool, operator: Exists}]}}
  - name: any other is denied
    patch: &other {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    expect: &denied {allowed: false, violations: [{kind: K8sNodePoolPin, message: "select one of pool-tenant-a, gpu, spot"}]}
  - {name: an empty value is no choice, patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: ""}}}, expect: *denied}
  - name: other namespaces are overwritten as before
    patch: {<<: *gpu, metadata: {namespace: tenant-b}}
    expect: &overwritten {allowed: true, object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}
  - name: complete placement for an allowed pool needs no mutator
    mutation: skipped
    patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: spot}, tolerations: *injected}}
    expect: &passes {allowed: true, violations: []}
  - name: a pod that selects none still needs one
    mutation: skipped
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin, message: did not run}]}
  - {name: a Deployment may choose, base: fixtures/deployment.yaml, patch: {spec: {template: *gpu}}, expect: *passes}
  - {name: or leave it, base: fixtures/deployment.yaml, expect: *passes}
  - {name: and is told of a wrong choice at apply, base: fixtures/deployment.yaml, patch: {spec: {template: *other}}, expect: *denied}
  - name: a DaemonSet keeps its choice
    base: fixtures/daemonset.yaml
    patch: {spec: {template: *gpu}}
    expect: {allowed: true, violations: [], object: {spec: {template: *gpu}}}
  - name: a DaemonSet that makes none gets the namespace's own
    base: fixtures/daemonset.yaml
    expect: {allowed: true, object: {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}}}}
  - name: affinity is held to the pool that was chosen
    patch:
      spec:
        nodeSelector: {cloud.google.com/gke-nodepool: gpu}
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
          {matchExpressions: [{key: cloud.google.com/gke-nodepool, operator: In, values: [pool-tenant-a]}]}]}}}
    expect: {allowed: true, violations: [{kind: K8sPoolAffinityConflict, message: allows pool "gpu"}]}

  - {name: lookup mode keeps a choice, settings: &lookup {placement: {mode: lookup, alsoAllowed: *choices}}, patch: *gpu, expect: *onGPU}
  - {name: lookup mode fills the gap, settings: *lookup, expect: *ownPool}
  - {name: lookup mode denies a wrong choice, settings: *lookup, patch: *other, expect: *denied}
  - {name: lookup mode overwrites for the others, settings: *lookup, patch: {<<: *gpu, metadata: {namespace: tenant-b}}, expect: *overwritten}

  - name: one label can be both, whatever its value
    settings: &capsule {placement: {tenantLabel: capsule.clastix.io/tenant, poolLabel: capsule.clastix.io/tenant}}
    inventory: &oil
      - {apiVersion: v1, kind: Namespace, metadata: {name: oil-dev, labels: {capsule.clastix.io/tenant: oil, example.com/pool: blue}}}
    patch: {metadata: {namespace: oil-dev}}
    expect: {allowed: true, violations: [], object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: oil}}}}
  - name: and is enforced
    settings: *capsule
    inventory: *oil
    mutation: skipped
    patch: {metadata: {namespace: oil-dev}}
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin, message: pinned to pool "oil"}]}
  - name: a tenant label of any value can go with a pool label
    settings: &any {placement: {tenantLabel: capsule.clastix.io/tenant, tenantValue: "*", poolLabel: example.com/pool}}
    inventory: *oil
    patch: {metadata: {namespace: oil-dev}, spec: {nodeName: node-a-1}}
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin}], object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: blue}}}}
  - name: a namespace without it is the platform's
    settings: *any
    inventory: *oil
    patch: {spec: {nodeName: node-a-1}}
    expect: {allowed: true, violations: [], mutated: false}
