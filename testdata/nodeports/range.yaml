apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [nodeports]}
inventory: [namespaces.yaml]
base: service.yaml
cases:
  - name: the first port of a range is admitted
    patch: {spec: {ports: [{port: 80, nodePort: 30100}]}}
    expect: &admitted {allowed: true, violations: []}
  - name: the last port of a range is admitted
    patch: {spec: {ports: [{port: 80, nodePort: 30199}]}}
    expect: *admitted
  - name: a single port is admitted
    patch: {spec: {ports: [{port: 80, nodePort: 30500}]}}
    expect: *admitted
  - name: the port below a range is denied
    patch: {spec: {ports: [{port: 80, nodePort: 30099}]}}
    expect:
      allowed: false
      violations:
        - kind: K8sNodePortRange
          message: spec.ports[0].nodePort of Service web is 30099, but namespace ports-limited may use only 30100-30199, 30500.
          details: {field: "spec.ports[0].nodePort", errcode: MT2002, severity: MED}
  - name: the port above a range is denied
    patch: {spec: {ports: [{port: 80, nodePort: 30200}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 30200}]}
  - name: both neighbours of a single port are denied
    patch: {spec: {ports: [{name: a, port: 80, nodePort: 30499}, {name: b, port: 81, nodePort: 30500}, {name: c, port: 82, nodePort: 30501}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortRange, message: "spec.ports[0].nodePort of Service web is 30499"}
        - {kind: K8sNodePortRange, message: "spec.ports[2].nodePort of Service web is 30501"}
  - name: a LoadBalancer is evaluated too
    patch: {spec: {type: LoadBalancer, ports: [{port: 80, nodePort: 31000}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortRange, message: "With allocateLoadBalancerNodePorts: false, a LoadBalancer needs none."}
  - name: a port that a LoadBalancer names is evaluated with allocation off
    patch: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80, nodePort: 31000}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 31000}]}
  - name: a health-check port in range is admitted
    patch: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30151}}
    expect: *admitted
  - name: a health-check port out of range is denied
    patch: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 31000}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: spec.healthCheckNodePort of Service web is 31000}]}
  - name: a ClusterIP Service is admitted
    patch: {spec: {type: ClusterIP, ports: [{port: 80}]}}
    expect: *admitted

  - name: spaces, leading zeros and blank items are read
    patch: {metadata: {namespace: ports-padded}, spec: {ports: [{name: a, port: 80, nodePort: 30600}, {name: b, port: 81, nodePort: 30620}]}}
    expect: *admitted
  - name: a padded range still limits
    patch: {metadata: {namespace: ports-padded}, spec: {ports: [{port: 80, nodePort: 30611}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: "may use only 30600-30610, 30620."}]}
  - name: na in any case and padding is no limit
    patch: {metadata: {namespace: ports-unlimited}}
    expect: *admitted
  - name: a namespace with no range may name the ports on both sides of one
    patch: {metadata: {namespace: ports-unannotated}, spec: {ports: [{name: a, port: 80, nodePort: 30099}, {name: b, port: 81, nodePort: 30200}]}}
    expect: *admitted
  - name: it may not name the ends of another's range, nor a valid item beside a typo
    patch:
      metadata: {namespace: ports-unannotated}
      spec: {ports: [{name: a, port: 80, nodePort: 30100}, {name: b, port: 81, nodePort: 30199}, {name: c, port: 82, nodePort: 30700}]}
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortRange, message: "is 30100, but namespace ports-unannotated has no range, and that port is in another namespace's."}
        - {kind: K8sNodePortRange, message: is 30199}
        - {kind: K8sNodePortRange, message: is 30700}
  - name: nor may it name one for health checks
    patch:
      metadata: {namespace: ports-unannotated}
      spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30500, ports: [{port: 80}]}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: spec.healthCheckNodePort of Service web is 30500}]}
  - name: a typo denies even the port of a valid item
    patch: {metadata: {namespace: ports-typo}, spec: {ports: [{port: 80, nodePort: 30700}]}}
    expect:
      allowed: false
      violations:
        - kind: K8sNodePortRange
          message: >-
            namespace ports-typo may use no node ports until its annotation is mended:
            k8s.t-mobile.com/nodeportRange has the invalid item "30710 30720".
  - name: an empty annotation is invalid
    patch: {metadata: {namespace: ports-empty}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: k8s.t-mobile.com/nodeportRange is empty}]}
  - name: a typo does not stop a ClusterIP Service
    patch: {metadata: {namespace: ports-typo}, spec: {type: ClusterIP, ports: [{port: 80}]}}
    expect: *admitted

  - name: audit reports a stored port out of range
    audit: true
    patch: {spec: {ports: [{port: 80, nodePort: 31000}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 31000}]}
  - name: audit passes a stored port in range
    audit: true
    expect: *admitted
