# A cluster allocates the port before admission. The same expectations apply there.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [nodeports]}
inventory:
  - namespaces.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: ports-few, annotations: {k8s.t-mobile.com/nodeportRange: "30050"}}}
base:
  apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: ports-few}
  spec:
    type: NodePort
    ports: [{name: http, port: 80}]
cases:
  - name: a NodePort Service that omits its port is denied
    expect: &denied
      allowed: false
      violations: [{kind: K8sNodePortRange, message: "spec.ports[0].nodePort of Service web is left out"}]
  - name: a port of zero is omitted
    patch: {spec: {ports: [{port: 80, nodePort: 0}]}}
    expect: *denied
  - name: a LoadBalancer is given ports too
    patch: {spec: {type: LoadBalancer}}
    expect: *denied
  - name: a LoadBalancer with allocation off is admitted
    patch: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}}
    expect: &admitted {allowed: true, violations: []}
  - name: a local LoadBalancer is given a health-check port even with allocation off
    patch: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, externalTrafficPolicy: Local}}
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortRange, message: "With externalTrafficPolicy: Cluster, it needs no health-check port."}
  - name: a local NodePort Service has no health-check port
    patch: {spec: {externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30050}]}}
    expect: *admitted
  - name: TCP and UDP on one port share the node port that either names
    patch: {spec: {ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53, nodePort: 30050}]}}
    expect: *admitted
  - name: different ports do not share
    patch: {spec: {ports: [{name: udp, port: 54, protocol: UDP}, {name: tcp, port: 53, nodePort: 30050}]}}
    expect: *denied
  - name: with no limit a port may be omitted
    patch: {metadata: {namespace: ports-unlimited}}
    expect: *admitted
  - name: with no range a port may be omitted
    patch: {metadata: {namespace: ports-unannotated}}
    expect: *admitted
  - name: under an invalid annotation it may not
    patch: {metadata: {namespace: ports-typo}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: has the invalid item}]}

  - name: an update keeps the port that an entry of that name had
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31001}]}}
    patch: {spec: {ports: [{name: http, port: 8080}]}}
    expect: *admitted
  - name: a renamed entry is given a new port
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31002}]}}
    patch: {spec: {ports: [{name: web, port: 80}]}}
    expect: *denied
  - name: an entry whose port another takes is given a new one
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31003}]}}
    patch: {spec: {ports: [{name: http, port: 80}, {name: admin, port: 81, nodePort: 31003}]}}
    expect: *denied
  - name: a ClusterIP Service that becomes a NodePort is given a port
    operation: UPDATE
    oldPatch: {spec: {type: ClusterIP}}
    patch: {spec: {type: NodePort}}
    expect: *denied
  - name: an update keeps the health-check port
    operation: UPDATE
    oldPatch: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, externalTrafficPolicy: Local, healthCheckNodePort: 31004}}
    patch: {spec: {healthCheckNodePort: null}}
    expect: *admitted
