apiVersion: v1
kind: ConfigMap
metadata: {name: vault, namespace: appconfigmgrv2-system}
data:
  vault-addr: https://vault.example.com:8200
  vault-cluster-path: k8s-prod
  gcp-vault-path: gcp-prod
