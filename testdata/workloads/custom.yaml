# The placement rules read custom kinds by the table in internal/packs/placement/workloads.yaml.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [../placement/fixtures/namespaces.yaml]
base: {apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: build, namespace: tenant-a}, spec: {templates: [{name: fetch}]}}
cases:
  - name: a plain one passes, and is not mutated
    expect: &passes {allowed: true, violations: [], mutated: false}
  - name: a field of the whole
    patch: {spec: &blanket {tolerations: [{operator: Exists}]}}
    expect: &denied {allowed: false, violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.tolerations[0]"}}]}
  - name: a field of a list's item
    patch: {spec: {templates: [{name: fetch}, {<<: *blanket, name: test}]}}
    expect: {allowed: false, violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.templates[1].tolerations[0]"}}]}
  - name: a field below a list's item
    patch: {apiVersion: tekton.dev/v1, kind: PipelineRun, spec: {taskRunSpecs: [{podTemplate: *blanket}]}}
    expect: {allowed: false, violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.taskRunSpecs[0].podTemplate.tolerations[0]"}}]}
  - name: a pod template that names its node
    patch: {kind: Rollout, spec: {template: {spec: {nodeName: node-b-1}}}}
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin, details: {field: spec.template.spec.nodeName}}]}
  - name: a value of the wrong type is shown as it is
    patch: {spec: {nodeName: 7}}
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin, message: spec.nodeName is 7}]}
  - name: another pool is warned of
    patch: {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, spec: {executor: {nodeSelector: {cloud.google.com/gke-nodepool: gpu}}}}
    expect: {allowed: true, violations: [{kind: K8sPoolAffinityConflict, message: 'spec.executor.nodeSelector["cloud.google.com/gke-nodepool"] asks for pool "gpu"'}]}
  - name: the pool taint is reserved
    patch: {metadata: {namespace: unpinned}, spec: {tolerations: [{key: tenantgate.dev/pool, operator: Exists}]}}
    expect: {allowed: false, violations: [{kind: K8sReservedPoolTaint}]}
  - name: its operator can go on writing to an older one
    operation: UPDATE
    oldPatch: {spec: *blanket}
    patch: {spec: {suspend: true}}
    expect: *passes
  - name: a change of placement is evaluated
    operation: UPDATE
    patch: {spec: *blanket}
    expect: *denied
  - name: a kind of the same name in another group is not read
    patch: {apiVersion: example.com/v1, spec: *blanket}
    expect: *passes
  - name: the settings can add a kind, even one named like a built-in
    settings: &own {placement: {workloads: [{group: apps.example.com, kind: DaemonSet, places: [spec.agent]}]}}
    patch: {apiVersion: apps.example.com/v1, kind: DaemonSet, spec: {agent: *blanket}}
    expect: {allowed: false, violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.agent.tolerations[0]"}}]}
  - name: an exception finds the labels that its pods get
    settings: &excepted {exceptions: [{namespaces: [tenant-a], labels: {app: ci}, reason: builds everywhere}]}
    patch: {spec: {<<: *blanket, podMetadata: {labels: {app: ci}}}}
    expect: *passes
  - name: and needs them
    settings: *excepted
    patch: {spec: *blanket}
    expect: *denied
