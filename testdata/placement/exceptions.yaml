apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
settings:
  exceptions:
    - {policies: [K8sNoBlanketTolerations], namespaces: [tenant-a], labels: {app: exporter, tier: node}, until: 2999-01-01, reason: exports node metrics}
    - {policies: [K8sNoBlanketTolerations], namespaces: [tenant-a], labels: {app: legacy}, until: "2020-01-01T12:00:00+02:00", reason: was being replaced}
    - {policies: [K8sNodePoolPin], namespaces: [tenant-a], labels: {app: runner}, reason: its hooks name a node}
    - {policies: [K8sNodePoolPin/nodeName, K8sReservedPoolTaint], namespaces: ["*pinned", "plat*"], reason: agents}
    - {namespaces: [tenant-b], reason: is not ready}
cases:
  - name: a pod with the labels is excepted, and still mutated
    patch: &exporter {metadata: {labels: {app: exporter, tier: node}}, spec: &blanket {tolerations: [{operator: Exists}]}}
    expect: {allowed: true, violations: [], object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}}
  - name: one of the labels is not enough
    patch: {metadata: {labels: {app: exporter}}, spec: *blanket}
    expect: &denied {allowed: false, violations: [{kind: K8sNoBlanketTolerations}]}
  - name: a pod with no labels is not excepted
    patch: {metadata: {labels: null}, spec: *blanket}
    expect: *denied
  - name: nor is one in another namespace
    patch: {metadata: {namespace: empty-pool, labels: {app: exporter, tier: node}}, spec: *blanket}
    expect: *denied
  - name: an exception that has expired does nothing
    patch: {metadata: {labels: {app: legacy}}, spec: *blanket}
    expect: *denied
  - name: nor on an update
    operation: UPDATE
    oldPatch: {metadata: {labels: {app: legacy}}, spec: {nodeName: node-a-1}}
    patch: {spec: *blanket}
    expect: *denied
  - name: an update can use one that holds
    operation: UPDATE
    oldPatch: {metadata: {labels: {app: exporter, tier: node}}, spec: {nodeName: node-a-1}}
    patch: {spec: *blanket}
    expect: &passes {allowed: true, violations: []}
  - name: a workload goes by its template's labels
    base: fixtures/cronjob.yaml
    patch: {spec: {jobTemplate: {spec: {template: *exporter}}}}
    expect: *passes
  - name: and not by its own, which its pods do not get
    base: fixtures/deployment.yaml
    patch: {metadata: {labels: {app: exporter, tier: node}}, spec: {template: {spec: *blanket}}}
    expect: *denied
  - name: other policies still hold
    patch: {metadata: {labels: {app: exporter, tier: node}}, spec: {nodeName: node-a-1}}
    expect: &pinned {allowed: false, violations: [{kind: K8sNodePoolPin}]}

  - name: labels can except nodeName
    patch: {metadata: {labels: {app: runner}}, spec: {nodeName: node-a-1}}
    expect: *passes
  - name: but never the selector
    mutation: skipped
    patch: {metadata: {labels: {app: runner}}, spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    expect: *pinned
  - name: a name may start with a star
    patch: {metadata: {namespace: unpinned}, spec: {nodeName: node-a-1, tolerations: &reserved [{key: tenantgate.dev/pool, operator: Exists}]}}
    expect: *passes
  - name: or end with one
    patch: {metadata: {namespace: platform}, spec: {tolerations: *reserved}}
    expect: *passes
  - name: a star matches no other
    patch: {metadata: {namespace: former-tenant}, spec: {tolerations: *reserved}}
    expect: {allowed: false, violations: [{kind: K8sReservedPoolTaint}]}
  - name: a tenant that is not ready is excepted from all
    mutation: skipped
    patch: {metadata: {namespace: tenant-b}, spec: {<<: *blanket, nodeName: node-a-1}}
    expect: *passes
  - name: and its pods are still mutated
    patch: {metadata: {namespace: tenant-b}}
    expect: {allowed: true, object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}
