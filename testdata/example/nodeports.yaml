# A namespace with a hundred node ports, and a Service that uses one of them.
apiVersion: v1
kind: Namespace
metadata:
  name: edge
  annotations: {k8s.t-mobile.com/nodeportRange: 30100-30199}
---
apiVersion: v1
kind: Service
metadata:
  name: ingress
  namespace: edge
spec:
  type: NodePort
  ports:
    - {port: 443, nodePort: 30143}
