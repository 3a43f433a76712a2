# A runner set's listener pod is created in the controller's namespace, where no mutator applies.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [../placement/fixtures/namespaces.yaml]
base:
  apiVersion: actions.github.com/v1alpha1
  kind: AutoscalingRunnerSet
  metadata: {name: ci, namespace: tenant-a}
  spec: {template: {spec: {containers: [{name: runner, image: runner}]}}}
cases:
  - name: the default listener has nothing of the tenant's
    expect: &admitted {allowed: true, violations: [], mutated: false}
  - name: a template with only metadata is the default listener
    patch: {spec: {listenerTemplate: {metadata: {labels: {team: shop}}}}}
    expect: *admitted
  - name: the tenant's pool and its toleration are admitted
    patch: &onOwnPool
      spec:
        listenerTemplate:
          spec:
            nodeSelector: &ownPool {cloud.google.com/gke-nodepool: pool-tenant-a}
            tolerations: &poolToleration [{key: tenantgate.dev/pool, operator: Exists}]
    expect: *admitted
  - name: another tenant's pool is denied
    patch: &onOtherPool {spec: {listenerTemplate: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-b}}}}}
    expect: &denied
      allowed: false
      violations:
        - kind: K8sNodePoolPin
          message: The listener runs in its controller's namespace
          details: {field: 'spec.listenerTemplate.spec.nodeSelector["cloud.google.com/gke-nodepool"]'}
  - name: a container with no selector is denied
    patch: &withSidecar {spec: {listenerTemplate: {spec: {containers: [{name: sidecar, image: sidecar}]}}}}
    expect: *denied
  - name: nodeName is denied
    patch: {spec: {listenerTemplate: {spec: {nodeSelector: *ownPool, nodeName: node-b-1}}}}
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin, details: {field: spec.listenerTemplate.spec.nodeName}}]}
  - name: an empty nodeName is admitted
    patch: {spec: {listenerTemplate: {spec: {nodeSelector: *ownPool, nodeName: ""}}}}
    expect: *admitted
  - name: null fields are absent
    object:
      apiVersion: actions.github.com/v1alpha1
      kind: AutoscalingRunnerSet
      metadata: {name: ci, namespace: tenant-a}
      spec: {listenerTemplate: {spec: {nodeSelector: *ownPool, nodeName: null, tolerations: null}}}
    expect: *admitted
  - name: a null template is absent
    object:
      apiVersion: actions.github.com/v1alpha1
      kind: AutoscalingRunnerSet
      metadata: {name: ci, namespace: tenant-a}
      spec: {listenerTemplate: null}
    expect: *admitted
  - name: a toleration with an empty key is denied
    patch: {spec: {listenerTemplate: {spec: {nodeSelector: *ownPool, tolerations: [{key: "", operator: Exists}]}}}}
    expect: {allowed: false, violations: [{kind: K8sNoBlanketTolerations}]}
  - name: an unpinned tenant needs no selector
    patch: {<<: *withSidecar, metadata: {namespace: unpinned}}
    expect: *admitted
  - name: an unpinned tenant may not tolerate the pool taint
    patch: {<<: *onOwnPool, metadata: {namespace: unpinned}}
    expect: {allowed: false, violations: [{kind: K8sReservedPoolTaint}]}
  - name: a pool in alsoAllowed is admitted
    settings: {placement: {alsoAllowed: {pool-tenant-a: [pool-tenant-b]}}}
    patch: *onOtherPool
    expect: *admitted
  - name: a pool outside alsoAllowed is denied
    settings: &withGPU {placement: {alsoAllowed: {pool-tenant-a: [gpu]}}}
    patch: *onOtherPool
    expect: *denied
  - {name: alsoAllowed does not make the selector optional, settings: *withGPU, patch: *withSidecar, expect: *denied}
  - {name: an update that adds a container is denied, operation: UPDATE, patch: *withSidecar, expect: *denied}
  - name: an update that leaves an older listener unchanged is admitted
    operation: UPDATE
    oldPatch: *onOtherPool
    patch: {spec: {maxRunners: 5}}
    expect: *admitted
  - name: an update that removes the template is admitted
    operation: UPDATE
    oldPatch: *onOtherPool
    patch: {spec: {listenerTemplate: null}}
    expect: *admitted
  - name: an exception for the listener's labels allows nodeName
    settings: &excepted {exceptions: [{namespaces: [tenant-a], labels: {app: listener}, reason: runs on one node}]}
    patch: {spec: {listenerTemplate: {metadata: &labelled {labels: {app: listener}}, spec: {nodeSelector: *ownPool, nodeName: node-a-1}}}}
    expect: *admitted
  - name: an exception for labels does not make the selector optional
    settings: *excepted
    patch: {spec: {listenerTemplate: {metadata: *labelled, spec: {nodeName: node-b-1}}}}
    expect: *denied
