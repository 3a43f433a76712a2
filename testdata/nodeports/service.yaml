apiVersion: v1
kind: Service
metadata: {name: web, namespace: ports-limited}
spec:
  type: NodePort
  ports: [{name: http, port: 80, nodePort: 30150}]
