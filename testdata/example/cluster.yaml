# Two tenants, each pinned to its own node pool.
apiVersion: v1
kind: Namespace
metadata:
  name: tenant-a
  labels:
    actions-gateway.github.com/tenant: "true"
    actions-gateway.com/node-pool: pool-tenant-a
---
apiVersion: v1
kind: Namespace
metadata:
  name: tenant-b
  labels:
    actions-gateway.github.com/tenant: "true"
    actions-gateway.com/node-pool: pool-tenant-b
---
apiVersion: v1
kind: Node
metadata:
  name: node-a-1
  labels:
    cloud.google.com/gke-nodepool: pool-tenant-a
spec:
  taints:
    - {key: tenantgate.dev/pool, value: pool-tenant-a, effect: NoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b-1
  labels:
    cloud.google.com/gke-nodepool: pool-tenant-b
spec:
  taints:
    - {key: tenantgate.dev/pool, value: pool-tenant-b, effect: NoSchedule}
