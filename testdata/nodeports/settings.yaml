apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings:
  packs: [nodeports]
  nodeports: {annotation: example.com/node-ports, unannotated: none}
inventory:
  - namespaces.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: ports-all, annotations: {example.com/node-ports: "30000-31000,31001-32767"}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: ports-own-key, annotations: {example.com/node-ports: "20000"}}}
base: service.yaml
cases:
  - name: without the chosen annotation a namespace has no node ports
    expect:
      allowed: false
      violations:
        - {kind: K8sNodePortRange, message: namespace ports-limited may use no node ports. Have it annotated with example.com/node-ports.}
  - name: it may still have a ClusterIP Service
    patch: {spec: {type: ClusterIP, ports: [{port: 80}]}}
    expect: &admitted {allowed: true, violations: []}
  - name: the chosen annotation limits
    patch: {metadata: {namespace: ports-own-key}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: may use only 20000.}]}
  - name: a namespace that has the server's whole range may leave a port out
    patch: {metadata: {namespace: ports-all}, spec: {ports: [{port: 80}]}}
    expect: *admitted
