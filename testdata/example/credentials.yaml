# The pods of this app get the key of the Secret shop-key, and the account shop.
apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata:
  name: shop
  namespace: tenant-a
spec:
  auth:
    gcpAccess:
      accessType: secret
      secretInfo: {name: shop-key}
  services:
    - {deploymentApp: web, serviceAccount: shop}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: tenant-a
  labels:
    appconfigmgr.cft.dev/application: shop
    app: web
spec:
  containers:
    - name: web
      image: web:1.0
