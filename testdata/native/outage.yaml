# The violations of the fallback policies. rego/fallback_test.go also evaluates them on every case of the packs'
# tables.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
inventory:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: pool-tenant-a}
      annotations: {k8s.t-mobile.com/nodeportRange: "30050"}
base:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop}
  spec:
    containers: [{name: web, image: web}]
cases:
  - name: one error is one violation
    mutation: skipped
    expect: {allowed: false, violations: [{kind: K8sNodePoolPin}]}
  - name: while Gatekeeper is down the fallback policy reports it
    gatekeeper: down
    expect: {allowed: false, mutated: false, violations: [{kind: ValidatingAdmissionPolicy, constraint: tenantgate-node-pool-pin}]}
  - name: a node port that the server has picked
    gatekeeper: down
    object:
      apiVersion: v1
      kind: Service
      metadata:
        name: web
        namespace: shop
        managedFields:
          - {manager: kubectl, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:type": {}}}}
      spec: {type: NodePort, ports: [{port: 80, nodePort: 31234}]}
    expect: {allowed: false, violations: [{constraint: tenantgate-node-port-range, message: is left out}]}
