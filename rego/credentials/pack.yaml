description: Provides an application's pods with their Google Cloud key, from a Secret or from Vault, and their service account.

settings:
  systemNamespace:
    description: The namespace that contains the source Secrets, the Secret vault-ca and the ConfigMap vault.
    type: string
    format: namespace-name
    default: appconfigmgrv2-system
  protectedNamespaces:
    description: Namespaces, in addition to the system namespace, in which apps are denied and the controller may not write.
    type: array
    items: {type: string, format: namespace-name}
    default: [kube-system, kube-public, kube-node-lease, gatekeeper-system, istio-system, tenantgate-system]
  vaultImage:
    description: The image of the two containers that fetch a key from Vault. Without it, vault apps are denied.
    type: string
    pattern: '^[!-~]+$'
  vaultKeyPeriod:
    description: How often a pod fetches a new key from Vault. Set it to half of the key's lease.
    type: string
    pattern: '^([1-9][0-9]{0,3}h)?[1-9][0-9]{0,3}m$|^[1-9][0-9]{0,3}h$'
    default: 30m
  maxServices:
    description: The maximum number of services in one app. Each adds mutators that every request is matched against.
    type: integer
    minimum: 1
    default: 20
