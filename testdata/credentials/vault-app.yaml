apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata: {name: ledger, namespace: ledger}
spec:
  auth:
    gcpAccess:
      accessType: vault
      vaultInfo: {serviceAccount: ledger, path: gcp, roleset: books}
  services:
    - {deploymentApp: api, serviceAccount: ledger}
