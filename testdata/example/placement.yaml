# This pod selects another tenant's pool, and is pinned to its own.
apiVersion: v1
kind: Pod
metadata:
  name: runner
  namespace: tenant-a
spec:
  nodeSelector:
    cloud.google.com/gke-nodepool: pool-tenant-b
  containers:
    - name: runner
      image: runner:1.0
---
# This Deployment tolerates every taint, and is denied.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crawler
  namespace: tenant-b
spec:
  selector:
    matchLabels: {app: crawler}
  template:
    metadata:
      labels: {app: crawler}
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: crawler
          image: crawler:1.0
