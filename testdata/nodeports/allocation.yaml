apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [nodeports]}
inventory: [namespaces.yaml]
base:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: ports-new
    annotations: {k8s.t-mobile.com/nodeportRange: 30200-30299}
cases:
  - name: a range that starts just after another is admitted
    expect: &admitted {allowed: true, violations: []}
  - name: a range that ends just before another is admitted
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30060-30099}}}
    expect: *admitted
  - name: ports on both sides of another range are admitted
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: "1,65535"}}}
    expect: *admitted
  - name: its own items may overlap
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: "30200-30299,30250"}}}
    expect: *admitted
  - name: na overlaps nothing
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: NA}}}
    expect: *admitted
  - name: no annotation is admitted
    patch: {metadata: {annotations: null}}
    expect: *admitted
  - name: sharing the last port of a range is denied
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30199-30299}}}
    expect:
      allowed: false
      violations:
        - kind: K8sNodePortAllocation
          message: overlaps the node ports of namespace ports-limited (30100-30199). Choose
          details: {namespaces: [ports-limited]}
  - name: sharing the first port of a range is denied
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30060-30100}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: namespace ports-limited (30100-30199)}]}
  - name: a range around another's single port is denied
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30400-30550}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: namespace ports-limited (30500)}]}
  - name: a namespace with a typo keeps the ports of its valid items
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: "30700"}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: namespace ports-typo (30700)}]}
  - name: a long list of overlaps is cut short
    inventory: [{apiVersion: v1, kind: Namespace, metadata: {name: ports-z, annotations: {k8s.t-mobile.com/nodeportRange: "30800,30802"}}}]
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30100-30900}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: "namespace ports-typo (30700), and 2 more."}]}

  - name: a reversed range is denied
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30299-30200}}}
    expect:
      allowed: false
      violations:
        - kind: K8sNodePortAllocation
          message: metadata.annotations["k8s.t-mobile.com/nodeportRange"] has the invalid item "30299-30200". Write "na", or
  - name: every invalid item is named
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: "0,30200,65536,30100-,1-2-3,na"}}}
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortAllocation, message: 'has the invalid items "0", "65536", "30100-", "1-2-3", "na".'}
  - name: an annotation of commas is empty
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: " , "}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: is empty}]}

  - name: a range may grow over its own old ports
    operation: UPDATE
    base: {apiVersion: v1, kind: Namespace, metadata: {name: ports-limited, annotations: {k8s.t-mobile.com/nodeportRange: "30100-30199,30500"}}}
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30100-30599}}}
    expect: *admitted
  - name: a range may not grow over another's
    operation: UPDATE
    base: {apiVersion: v1, kind: Namespace, metadata: {name: ports-limited, annotations: {k8s.t-mobile.com/nodeportRange: "30100-30199,30500"}}}
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: 30100-30600}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: namespace ports-padded (30600-30610)}]}
  - name: an update that leaves an invalid annotation alone is admitted
    operation: UPDATE
    base: &typo {apiVersion: v1, kind: Namespace, metadata: {name: ports-typo, annotations: {k8s.t-mobile.com/nodeportRange: "30700,30710 30720"}}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted
  - name: an invalid annotation may be removed
    operation: UPDATE
    base: *typo
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: null}}}
    expect: *admitted
  - name: audit reports a stored invalid annotation
    audit: true
    base: *typo
    expect: {allowed: false, violations: [{kind: K8sNodePortAllocation, message: has the invalid item "30710 30720"}]}
  - name: a namespace with an invalid annotation may be deleted
    operation: DELETE
    base: *typo
    expect: *admitted
