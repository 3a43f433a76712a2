apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
cases:
  - name: Exists with no key is denied
    patch: &blanketPod {spec: {tolerations: [{operator: Exists}]}}
    expect: &denied
      allowed: false
      violations: [{kind: K8sNoBlanketTolerations, message: "spec.tolerations[0] has operator Exists and no key"}]
  - name: an empty key is denied
    patch: {spec: {tolerations: [{key: "", operator: Exists}]}}
    expect: *denied
  - name: an effect does not excuse it
    patch: {spec: {tolerations: [{operator: Exists, effect: PreferNoSchedule}]}}
    expect: *denied
  - name: an unpinned tenant is denied too
    patch: {metadata: {namespace: unpinned}, spec: {tolerations: [{operator: Exists}]}}
    expect: *denied
  - name: each blanket toleration is named
    patch:
      spec:
        tolerations: [{key: gpu, operator: Exists}, {operator: Exists, effect: NoSchedule}, {operator: Exists, effect: NoExecute}]
    expect:
      allowed: false
      violations:
        - {kind: K8sNoBlanketTolerations, details: {field: "spec.tolerations[1]"}}
        - {kind: K8sNoBlanketTolerations, details: {field: "spec.tolerations[2]"}}
  - name: Exists with a key passes
    patch: {spec: {tolerations: [{key: gpu, operator: Exists}]}}
    expect: &passes {allowed: true, violations: []}
  - name: Equal with a key passes
    patch: {spec: {tolerations: [{key: gpu, operator: Equal, value: large}]}}
    expect: *passes
  - name: the tolerations that the API server adds pass
    patch:
      spec:
        tolerations:
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    expect: *passes
  - name: the platform may tolerate everything
    patch: {metadata: {namespace: platform}, spec: {tolerations: [{operator: Exists}]}}
    expect: *passes
  - name: a namespace that is no longer a tenant may tolerate everything
    patch: {metadata: {namespace: former-tenant}, spec: {tolerations: [{operator: Exists}]}}
    expect: *passes

  - name: a Deployment is denied
    base: fixtures/deployment.yaml
    patch: &blanketTemplate {spec: {template: {spec: {tolerations: [{operator: Exists}]}}}}
    expect: &templateDenied
      allowed: false
      violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.template.spec.tolerations[0]"}}]
  - {name: a ReplicaSet is denied, base: fixtures/replicaset.yaml, patch: *blanketTemplate, expect: *templateDenied}
  - {name: a StatefulSet is denied, base: fixtures/statefulset.yaml, patch: *blanketTemplate, expect: *templateDenied}
  - {name: a DaemonSet is denied, base: fixtures/daemonset.yaml, patch: *blanketTemplate, expect: *templateDenied}
  - {name: a Job is denied, base: fixtures/job.yaml, patch: *blanketTemplate, expect: *templateDenied}
  - name: a ReplicationController is denied
    base: fixtures/replicationcontroller.yaml
    patch: *blanketTemplate
    expect: *templateDenied
  - name: a CronJob is denied
    base: fixtures/cronjob.yaml
    patch: {spec: {jobTemplate: *blanketTemplate}}
    expect:
      allowed: false
      violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.jobTemplate.spec.template.spec.tolerations[0]"}}]
  - {name: a plain CronJob passes, base: fixtures/cronjob.yaml, expect: *passes}

  - name: a pod update that adds one is denied
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1}}
    patch: *blanketPod
    expect: *denied
  - name: an older pod that has one can be labelled
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1, tolerations: [{operator: Exists}]}}
    patch: {metadata: {labels: {team: web}}}
    expect: *passes
  - name: an older pod is evaluated only on the one it adds
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1, tolerations: [{operator: Exists, effect: NoExecute}]}}
    patch: {spec: {tolerations: [{operator: Exists, effect: NoExecute}, {operator: Exists, effect: NoSchedule}]}}
    expect:
      allowed: false
      violations: [{kind: K8sNoBlanketTolerations, details: {field: "spec.tolerations[1]"}}]
  - name: an older pod may change tolerationSeconds
    operation: UPDATE
    oldPatch: {spec: {nodeName: node-b-1, tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 600}]}}
    patch: {spec: {tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 60}]}}
    expect: *passes
  - name: an older pod that has one can be deleted
    operation: DELETE
    oldPatch: *blanketPod
    expect: *passes

  - name: an older Deployment can be scaled
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: {spec: {replicas: 3}}
    expect: *passes
  - name: an older Deployment can drop a finalizer
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: {<<: *blanketTemplate, metadata: {finalizers: [example.com/hold]}}
    patch: {metadata: {finalizers: null}}
    expect: *passes
  - name: an older Deployment cannot roll out a new image
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: &newImage {spec: {template: {spec: {containers: [{name: web, image: "web:2.0"}]}}}}
    expect: *templateDenied
  - name: an older Deployment cannot be restarted
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: {spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}
    expect: *templateDenied
  - name: placement is a change on a Deployment, which is not mutated
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: &ownPool {spec: {template: {spec: {nodeSelector: {cloud.google.com/gke-nodepool: pool-tenant-a}}}}}
    expect: *templateDenied
  - name: an older Deployment can remove it
    base: fixtures/deployment.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: {spec: {template: {spec: {tolerations: null}}}}
    expect: *passes
  - name: an older CronJob can be suspended
    base: fixtures/cronjob.yaml
    operation: UPDATE
    oldPatch: {spec: {jobTemplate: *blanketTemplate}}
    patch: {spec: {suspend: true}}
    expect: *passes
  - name: injected placement on an older DaemonSet is not a change
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: {metadata: {labels: {team: web}}}
    expect: {allowed: true, mutated: true, violations: []}
  - name: an older DaemonSet cannot roll out a new image
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: *newImage
    expect: *templateDenied
  - name: an older DaemonSet cannot add another selector key
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: *blanketTemplate
    patch: {spec: {template: {spec: {nodeSelector: {kubernetes.io/arch: arm64}}}}}
    expect: *templateDenied
  - name: a DaemonSet cannot add one
    base: fixtures/daemonset.yaml
    operation: UPDATE
    patch: *blanketTemplate
    expect: *templateDenied
  - name: a pool selector is a change on an unpinned DaemonSet
    base: fixtures/daemonset.yaml
    operation: UPDATE
    oldPatch: {<<: *blanketTemplate, metadata: {namespace: unpinned}}
    patch: *ownPool
    expect: *templateDenied

  - name: audit reports a running pod that has one
    audit: true
    patch: {metadata: {namespace: unpinned}, spec: {nodeName: node-b-1, tolerations: [{operator: Exists}]}}
    expect: *denied
