apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
cases:
  - name: an unmutated pod is denied
    mutation: skipped
    expect:
      allowed: false
      violations:
        - kind: K8sNodePoolPin
          message: is not set, but namespace tenant-a is pinned to pool "pool-tenant-a". The mutator that sets it did not run
          details: {pool: pool-tenant-a, field: 'spec.nodeSelector["cloud.google.com/gke-nodepool"]'}
  - name: a pod that kept another pool is denied
    mutation: skipped
    patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: is "pool-tenant-b"}]
  - name: an empty selector value is denied
    mutation: skipped
    patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: ""}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: is ""}]
  - name: the pool under another key is denied
    mutation: skipped
    patch: {spec: {nodeSelector: {agentpool: pool-tenant-a}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: is not set}]
  - name: a pod that has complete placement needs no mutator
    mutation: skipped
    patch:
      spec:
        nodeSelector: &ownPool {cloud.google.com/gke-nodepool: pool-tenant-a}
        tolerations: &injected [{key: tenantgate.dev/pool, operator: Exists}]
    expect: &passes {allowed: true, violations: []}
  - name: a pod with the selector alone would stay Pending, and is denied
    mutation: skipped
    patch: {spec: {nodeSelector: *ownPool}}
    expect: &lacksToleration
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: 'spec.tolerations lacks {key: tenantgate.dev/pool, operator: Exists}'}]
  - name: a toleration of some other value does not do
    mutation: skipped
    patch: {spec: {nodeSelector: *ownPool, tolerations: [{key: tenantgate.dev/pool, value: pool-tenant-b}]}}
    expect: *lacksToleration
  - name: a DaemonSet with the selector alone is denied
    base: fixtures/daemonset.yaml
    mutation: skipped
    patch: {spec: {template: {spec: {nodeSelector: *ownPool}}}}
    expect: *lacksToleration
  - name: a pod with the selector alone can still be labelled
    mutation: skipped
    operation: UPDATE
    oldPatch: {spec: {nodeSelector: *ownPool}}
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: the toleration of a former taint key is part of the placement
    settings: {placement: {formerTaintKeys: [example.com/old]}}
    mutation: skipped
    patch: {spec: {nodeSelector: *ownPool, tolerations: *injected}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: 'lacks {key: example.com/old'}]

  - name: an older pod that is not scheduled cannot be given the toleration by an update
    operation: UPDATE
    patch: {metadata: {labels: {team: web}}}
    expect: &predates
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: This pod is not scheduled yet and does not select pool "pool-tenant-a"}]
  - name: nor can it add one itself while Gatekeeper is down
    mutation: skipped
    operation: UPDATE
    oldPatch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    patch: {spec: {tolerations: [{key: tenantgate.dev/pool, value: pool-tenant-b}]}}
    expect: *predates
  - name: it can add another toleration
    mutation: skipped
    operation: UPDATE
    patch: {spec: {tolerations: [{key: gpu, operator: Exists}]}}
    expect: *passes
  - name: it can lose its finalizer once it is deleted
    operation: UPDATE
    oldPatch: {metadata: {finalizers: [example.com/hold, example.com/other], deletionTimestamp: "2026-01-01T00:00:00Z"}}
    patch: {metadata: {finalizers: [example.com/other]}}
    expect: *passes
  - name: a Pending pod from before a relabel can be labelled
    operation: UPDATE
    oldPatch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}, tolerations: *injected}}
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: a pod that lacked the toleration gets it at its next update
    operation: UPDATE
    oldPatch: {spec: {nodeSelector: *ownPool}}
    patch: {metadata: {labels: {team: web}}}
    expect: {allowed: true, violations: [], object: {spec: {tolerations: *injected}}}
  - name: an owner reference exempts nothing
    mutation: skipped
    patch:
      metadata:
        ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: 6f1c2a9e-0000-4000-8000-000000000001}]
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: is not set}]
  - name: an unpinned tenant needs no selector
    mutation: skipped
    patch: {metadata: {namespace: unpinned}}
    expect: *passes
  - name: an empty pool label pins nothing
    mutation: skipped
    patch: {metadata: {namespace: empty-pool}}
    expect: *passes
  - name: an unmutated DaemonSet is denied
    base: fixtures/daemonset.yaml
    mutation: skipped
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: spec.template.spec.nodeSelector}]
  - name: an unmutated DaemonSet can still be labelled
    base: fixtures/daemonset.yaml
    mutation: skipped
    operation: UPDATE
    patch: {metadata: {labels: {team: web}}}
    expect: *passes

  - name: nodeName is denied
    patch: {spec: {nodeName: node-b-1}}
    expect: &namesNode
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: 'spec.nodeName is "node-b-1", which skips the scheduler'}]
  - name: nodeName is denied in an unpinned tenant
    patch: {metadata: {namespace: unpinned}, spec: {nodeName: node-b-1}}
    expect: *namesNode
  - name: an empty nodeName passes
    patch: {spec: {nodeName: ""}}
    expect: *passes
  - name: the platform may use nodeName
    patch: {metadata: {namespace: platform}, spec: {nodeName: node-b-1}}
    expect: *passes
  - name: nodeName in a Deployment is denied
    base: fixtures/deployment.yaml
    patch: {spec: {template: {spec: {nodeName: node-b-1}}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, details: {field: spec.template.spec.nodeName}}]
  - name: nodeName in a CronJob is denied
    base: fixtures/cronjob.yaml
    patch: {spec: {jobTemplate: {spec: {template: {spec: {nodeName: node-b-1}}}}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, details: {field: spec.jobTemplate.spec.template.spec.nodeName}}]
  - name: adding nodeName to a Deployment is denied
    base: fixtures/deployment.yaml
    operation: UPDATE
    patch: {spec: {template: {spec: {nodeName: node-b-1}}}}
    expect: *namesNode
  - name: an older Deployment with nodeName can be scaled
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: {spec: {template: {spec: {nodeName: node-b-1}}}}
    patch: {spec: {replicas: 0}}
    expect: *passes

  - name: an older pod on a foreign node can be labelled
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1}}
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: an older pod on a foreign node can be deleted
    operation: DELETE
    oldPatch: {spec: {nodeName: node-b-1}}
    expect: *passes

  - name: audit passes a healthy scheduled pod
    audit: true
    patch: {spec: {nodeName: node-a-1, nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}
    expect: *passes
  - name: audit reports a pod that predates the pin
    audit: true
    patch: {spec: {nodeName: node-b-1}}
    expect:
      violations: [{kind: K8sNodePoolPin, message: predates the pin}]
  - name: audit reports a DaemonSet that predates a relabel
    base: fixtures/daemonset.yaml
    audit: true
    patch: {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}}
    expect:
      violations: [{kind: K8sNodePoolPin, message: Restart its workload}]
  - name: audit reports a Deployment with nodeName
    base: fixtures/deployment.yaml
    audit: true
    patch: {spec: {template: {spec: {nodeName: node-b-1}}}}
    expect: *namesNode
