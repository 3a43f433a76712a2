# Only the fields that tenantgate reads have types; the others are preserved. K8sAppConfig validates the values, so
# that `tenantgate check` and the cluster report the same violations.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appenvconfigtemplatev2s.appconfigmgr.cft.dev
spec:
  group: appconfigmgr.cft.dev
  scope: Namespaced
  names:
    kind: AppEnvConfigTemplateV2
    listKind: AppEnvConfigTemplateV2List
    plural: appenvconfigtemplatev2s
    singular: appenvconfigtemplatev2
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Access, type: string, jsonPath: .spec.auth.gcpAccess.accessType}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The credentials and service accounts of one application's pods.
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                auth:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    gcpAccess:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        accessType: {type: string, description: secret or vault.}
                        secretInfo:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name: {type: string, description: The Secret in the system namespace that holds the key.}
                        vaultInfo:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            serviceAccount: {type: string, description: The account that logs in to Vault.}
                            path: {type: string, description: Where the Google Cloud secrets engine is mounted.}
                            roleset: {type: string, description: The roleset and the Kubernetes auth role.}
                services:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      deploymentApp: {type: string, description: The value of the app label on the service's pods.}
                      serviceAccount: {type: string, description: The account that those pods run as.}
