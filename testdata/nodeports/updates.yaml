# Each stored Service has a port from before its namespace's range was narrowed.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [nodeports]}
inventory: [namespaces.yaml]
base: service.yaml
cases:
  - name: a label may be added
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31010}]}}
    patch: {metadata: {labels: {team: a}}}
    expect: &admitted {allowed: true, violations: []}
  - name: the status may be written
    operation: UPDATE
    subResource: status
    oldPatch: {spec: {type: LoadBalancer, ports: [{name: http, port: 80, nodePort: 31011}]}}
    patch: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}
    expect: *admitted
  - name: a port in range may be added before the old one
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31012}]}}
    patch: {spec: {ports: [{name: admin, port: 81, nodePort: 30160}, {name: http, port: 80, nodePort: 31012}]}}
    expect: *admitted
  - name: only the added port is denied
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31013}]}}
    patch: {spec: {ports: [{name: http, port: 80, nodePort: 31013}, {name: admin, port: 81, nodePort: 31014}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: "spec.ports[1].nodePort of Service web is 31014"}]}
  - name: a port may not move out of range
    operation: UPDATE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 30161}]}}
    patch: {spec: {ports: [{name: http, port: 80, nodePort: 31015}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 31015}]}
  - name: a typo in the annotation does not block an edit
    operation: UPDATE
    oldPatch: {metadata: {namespace: ports-typo}, spec: {ports: [{name: http, port: 80, nodePort: 31016}]}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted
  - name: the Service may be deleted
    operation: DELETE
    oldPatch: {spec: {ports: [{name: http, port: 80, nodePort: 31017}]}}
    expect: *admitted
