apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata: {name: shop, namespace: shop}
spec:
  auth:
    gcpAccess:
      accessType: secret
      secretInfo: {name: shop-key}
  services:
    - {deploymentApp: web-1, serviceAccount: shop}
    - {deploymentApp: worker}
