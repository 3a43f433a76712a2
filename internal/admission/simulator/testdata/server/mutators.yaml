apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
policies:
  - &assign
    apiVersion: mutations.gatekeeper.sh/v1
    kind: Assign
    metadata: {name: quoted}
    spec:
      applyTo: &pods [{groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}]
      match: {name: quoted}
      location: spec.hostUsers
      parameters: {assign: {value: "false"}}
  - <<: *assign
    metadata: {name: misspelt}
    spec: {applyTo: *pods, match: {name: misspelt}, location: spec.hostusers, parameters: {assign: {value: false}}}
  - <<: *assign
    metadata: {name: mount}
    spec: {applyTo: *pods, match: {name: mount}, location: "spec.containers[name:*].volumeMounts[name:tmp]", parameters: {assign: {value: {name: tmp, mountPath: /tmp}}}}
  - <<: *assign
    metadata: {name: class}
    spec: {applyTo: *pods, match: {name: class}, location: spec.priorityClassName, parameters: {assign: {value: batch}}}
  - <<: *assign
    metadata: {name: sidecar}
    spec: {applyTo: *pods, match: {name: sidecar}, location: "spec.containers[name:proxy]", parameters: {assign: {value: {name: proxy, image: proxy}}}}
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: ModifySet
    metadata: {name: innocent}
    spec: {applyTo: *pods, location: spec.tolerations, parameters: {values: {fromList: [{key: spot, operator: Exists}]}}}
  - apiVersion: expansion.gatekeeper.sh/v1alpha1
    kind: ExpansionTemplate
    metadata: {name: jobs}
    spec: {applyTo: [{groups: [batch], versions: [v1], kinds: [CronJob]}], templateSource: spec.template, generatedGVK: {version: v1, kind: Pod}}
inventory: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: batch}, value: 5}]
base: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
cases:
  - name: a wrong type
    patch: {metadata: {name: quoted}}
    expect: {allowed: false, violations: [{kind: Invalid, message: "spec.hostUsers: want true or false, got a string (caused by Assign/quoted)"}]}
  - name: an unknown field is dropped
    patch: {metadata: {name: misspelt}}
    expect: {allowed: true, object: {spec: {hostusers: null}}, violations: [{action: warn, message: (caused by Assign/misspelt)}]}
  - name: only the error that a mutator causes is attributed to it
    patch: {metadata: {name: mount}, spec: {dnsPolicy: Mine}}
    expect: {violations: [{message: 'Not found: "tmp" (caused by Assign/mount)'}, {message: spec.dnsPolicy}]}
  - name: the priority was computed before the mutator set a class
    patch: {metadata: {name: class}}
    expect: {allowed: false, violations: [{constraint: Priority, message: (caused by Assign/class)}]}
  - name: the plugins are reinvoked, and the patch has only the mutators' changes
    patch: {metadata: {name: sidecar}}
    expect:
      object: {spec: {tolerations: [{key: spot}], volumes: null, containers: [{name: web}, {name: proxy, volumeMounts: null, imagePullPolicy: null}]}}
      stored: {spec: {containers: [{name: web}, {imagePullPolicy: Always, volumeMounts: [{name: kube-api-access-xxxxx}]}]}}
  - name: a workload that cannot be expanded
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: nightly}
      spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}
    expect: {allowed: false, violations: [{kind: ExpansionFailed, message: could not find source field}]}
