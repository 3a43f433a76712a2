# The fields that the mutators inject, and the objects that they skip.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
cases:
  - name: a pod gets its pool and one toleration
    expect:
      allowed: true
      violations: []
      object:
        spec:
          nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
          tolerations: [{key: tenantgate.dev/pool, operator: Exists}]
  - name: each tenant gets its own pool
    patch: {metadata: {namespace: tenant-b}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
  - name: another tenant's pool is overwritten
    patch: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}
  - name: other selector keys and the rest of the pod stay
    patch: {spec: {nodeSelector: {kubernetes.io/arch: arm64}}}
    expect:
      allowed: true
      object:
        spec:
          nodeSelector: {kubernetes.io/arch: arm64, cloud.google.com/gke-nodepool: pool-tenant-a}
          containers: [{name: web, image: "web:1.0"}]
  - name: the pod's own tolerations stay
    patch: {spec: {tolerations: [{key: gpu, operator: Exists}]}}
    expect:
      allowed: true
      object: {spec: {tolerations: [{key: gpu}, {key: tenantgate.dev/pool}]}}
  - name: a mutated pod is not mutated twice
    patch:
      spec:
        nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
        tolerations: [{key: tenantgate.dev/pool, operator: Exists}]
    expect: {allowed: true, mutated: false}
  - name: a pod with a generated name is mutated
    patch: {metadata: {name: null, generateName: web-}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}

  - name: a tenant with no pool is untouched
    patch: {metadata: {namespace: unpinned}}
    expect: &unchanged {allowed: true, mutated: false, violations: []}
  - name: a tenant with an empty pool label is untouched
    patch: {metadata: {namespace: empty-pool}}
    expect: *unchanged
  - name: a pool label without the tenant label is untouched
    patch: {metadata: {namespace: former-tenant}}
    expect: *unchanged
  - name: the platform is untouched
    patch: {metadata: {namespace: platform}}
    expect: *unchanged
  - name: an older pod drops a finalizer and keeps its selector
    operation: UPDATE
    oldPatch: {metadata: {finalizers: [example.com/hold]}, spec: {nodeName: node-b-1}}
    patch: {metadata: {finalizers: null}}
    expect: {allowed: true, violations: [], object: {spec: {nodeSelector: null}}}
  - name: a pod that is applied again keeps our toleration beside its own
    operation: UPDATE
    oldPatch:
      spec:
        nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
        tolerations: &both [{key: gpu, operator: Exists}, {key: tenantgate.dev/pool, operator: Exists}]
    patch: {spec: {tolerations: [{key: gpu, operator: Exists}]}}
    expect: {allowed: true, violations: [], object: {spec: {tolerations: *both}}}
  - name: a Deployment is untouched, since its pods are mutated
    base: fixtures/deployment.yaml
    expect: *unchanged
  - name: a ReplicaSet is untouched, or its Deployment would loop
    base: fixtures/replicaset.yaml
    expect: *unchanged

  - name: a DaemonSet's template is mutated
    base: fixtures/daemonset.yaml
    expect: &injectedDaemonSet
      allowed: true
      violations: []
      object:
        spec:
          template:
            spec:
              nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
              tolerations: [{key: tenantgate.dev/pool, operator: Exists}]
  - name: a DaemonSet that is applied again keeps its placement
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch:
      spec:
        template:
          spec:
            nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}
            tolerations: [{key: tenantgate.dev/pool, operator: Exists}]
    object: fixtures/daemonset.yaml
    expect: *injectedDaemonSet
  - name: each tenant's DaemonSet gets its own pool
    base: fixtures/daemonset.yaml
    patch: {metadata: {namespace: tenant-b}}
    expect:
      allowed: true
      object: {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}}
  - name: an unpinned tenant's DaemonSet is untouched
    base: fixtures/daemonset.yaml
    patch: {metadata: {namespace: unpinned}}
    expect: *unchanged

  - name: a pool named like a number stays a string
    inventory:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: numbered
          labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: "007"}
    patch: {metadata: {namespace: numbered}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: "007"}}}
  - name: a pool named like a boolean stays a string
    inventory:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: truthful
          labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: "true"}
    patch: {metadata: {namespace: truthful}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: "true"}}}
  - name: pools that differ only in case and punctuation stay apart
    inventory:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: upper
          labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: Pool_A.1}
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: lower
          labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: pool-a-1}
    patch: {metadata: {namespace: upper}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: Pool_A.1}}}
