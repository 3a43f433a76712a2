apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: unpinned}
  spec:
    containers: [{name: web, image: "web:1.0"}]
    tolerations: &poolToleration [{key: tenantgate.dev/pool, operator: Exists}]
cases:
  - name: an unpinned tenant is denied
    expect: &denied
      allowed: false
      violations: [{kind: K8sReservedPoolTaint, message: "spec.tolerations[0] tolerates tenantgate.dev/pool"}]
  - name: naming one pool's value is denied
    patch: {spec: {tolerations: [{key: tenantgate.dev/pool, operator: Equal, value: pool-tenant-b, effect: NoSchedule}]}}
    expect: *denied
  - {name: an empty pool label is denied, patch: {metadata: {namespace: empty-pool}}, expect: *denied}
  - {name: a pool label without the tenant label is denied, patch: {metadata: {namespace: former-tenant}}, expect: *denied}
  - {name: the platform is denied, patch: {metadata: {namespace: platform}}, expect: *denied}
  - name: kube-system is exempt
    patch: {metadata: {namespace: kube-system}}
    expect: &passes {allowed: true, violations: []}
  - {name: a pinned tenant passes, patch: {metadata: {namespace: tenant-a}}, expect: *passes}
  - name: another key passes
    patch: {spec: {tolerations: [{key: tenantgate.dev/pool-of-mine, operator: Exists}]}}
    expect: *passes
  - name: a StatefulSet is denied
    base: fixtures/statefulset.yaml
    patch: {metadata: {namespace: unpinned}, spec: &template {template: {spec: {tolerations: *poolToleration}}}}
    expect: &templateDenied
      allowed: false
      violations: [{kind: K8sReservedPoolTaint, details: {field: "spec.template.spec.tolerations[0]"}}]
  - name: a pod update that adds it is denied
    operation: UPDATE
    oldPatch: {spec: {tolerations: null}}
    patch: {spec: {tolerations: *poolToleration}}
    expect: *denied
  - name: a pod from before the namespace was unpinned can be labelled
    operation: UPDATE
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: a DaemonSet from before the namespace was unpinned can be labelled
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: {metadata: {namespace: unpinned}, spec: *template}
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: an unpinned DaemonSet cannot present it as injected
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: {metadata: {namespace: unpinned}}
    patch: {spec: *template}
    expect: *templateDenied
  - {name: audit reports it, audit: true, expect: *denied}
