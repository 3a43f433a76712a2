apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
settings: {placement: {mode: lookup}}
base: fixtures/pod.yaml
cases:
  - name: the provider's pool replaces the author's
    patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    expect:
      allowed: true
      violations: []
      object:
        spec:
          nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
          tolerations: [{key: tenantgate.dev/pool, operator: Exists}]
  - name: a DaemonSet is mutated
    base: fixtures/daemonset.yaml
    patch: {metadata: {namespace: tenant-b}}
    expect:
      allowed: true
      object: {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}}
  - name: an empty pool label asks nobody
    patch: {metadata: {namespace: empty-pool}}
    expect: {allowed: true, mutated: false}
  - name: an older pod is not mutated
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1}}
    patch: {metadata: {labels: {team: web}}}
    expect: {allowed: true, object: {spec: {nodeSelector: null}}}
  - name: a DaemonSet that is being deleted loses its finalizer while the provider is down
    base: fixtures/daemonset.yaml
    providers: {tenantgate-pools: {systemError: connection refused}}
    operation: UPDATE
    oldPatch: {metadata: {finalizers: [foregroundDeletion], deletionTimestamp: "2026-01-01T00:00:00Z"}}
    patch: {metadata: {finalizers: null}}
    expect: {allowed: true, violations: []}
  - name: a provider that is down denies the pod
    providers: {tenantgate-pools: {systemError: connection refused}}
    expect:
      allowed: false
      violations: [{kind: MutationFailed, message: connection refused}]
  - name: a wrong answer is caught by the pin
    providers: {tenantgate-pools: {values: {tenant-a: pool-tenant-b}}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: is "pool-tenant-b"}]
