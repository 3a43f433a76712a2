# The API server rejects these before admission. Other tools, such as gator, pass them to the policy.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [nodeports]}
inventory: [namespaces.yaml]
base: service.yaml
cases:
  - name: a port that is a string
    patch: {spec: {ports: [{port: 80, nodePort: "30150"}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: 'is "30150"'}]}
  - name: a port that is a fraction
    patch: {spec: {ports: [{port: 80, nodePort: 30150.5}]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 30150.5}]}
  - name: a health-check port that is false
    patch: {spec: {healthCheckNodePort: false}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: spec.healthCheckNodePort of Service web is false}]}
  - name: ports that are a map
    patch: {spec: {ports: {nodePort: 31000}}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, details: {field: spec.ports}}]}
  - name: an entry that is a number
    patch: {spec: {ports: [31000]}}
    expect: {allowed: false, violations: [{kind: K8sNodePortRange, message: is 31000}]}
