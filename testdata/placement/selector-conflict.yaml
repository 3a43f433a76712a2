# An overwritten selector produces a warning.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/deployment.yaml
cases:
  - name: a Deployment that selects another pool
    patch: &gpu {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: gpu}}}}}
    expect: &warned
      allowed: true
      violations: [{kind: K8sPoolAffinityConflict, action: warn, message: 'asks for pool "gpu", and is overwritten with "pool-tenant-a"'}]
  - {name: under warn too, settings: {enforcement: warn}, patch: *gpu, expect: *warned}
  - name: a CronJob
    base: fixtures/cronjob.yaml
    patch: {spec: {jobTemplate: *gpu}}
    expect: *warned
  - name: a Pod that kubectl applies
    base: fixtures/pod.yaml
    patch:
      metadata:
        annotations:
          kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"nodeSelector": {"cloud.google.com/gke-nodepool": "gpu"}}}'
      spec: {nodeSelector: {cloud.google.com/gke-nodepool: gpu}}
    expect: *warned
  - name: a DaemonSet that kubectl applies
    base: fixtures/daemonset.yaml
    patch:
      <<: *gpu
      metadata:
        annotations:
          kubectl.kubernetes.io/last-applied-configuration: '{"kind": "DaemonSet", "spec": {"template": {"spec": {"nodeSelector": {"cloud.google.com/gke-nodepool": "gpu"}}}}}'
    expect: *warned
  - name: an annotation that is no JSON says nothing
    base: fixtures/pod.yaml
    patch: {metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{"}}}
    expect: &noViolations {allowed: true, violations: []}
  - name: its own pool is no conflict
    patch: {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}}}
    expect: *noViolations
  - name: scaling it says nothing again
    operation: UPDATE
    oldPatch: *gpu
    patch: {spec: {replicas: 3}}
    expect: *noViolations
