description: Allows calls through Istio only between the applications of one project.

settings:
  appLabel:
    description: The label whose value names the app of a Pod or ServiceAccount, and that managed policies select.
    type: string
    format: label-key
    default: verrazzano.io/istio
  projectLabel:
    description: The label whose value is a namespace's project.
    type: string
    format: label-key
    default: tenantgate.dev/project
  projectNamespace:
    description: The only namespace in which a VerrazzanoProject counts.
    type: string
    format: namespace-name
    default: verrazzano-mc
  trustDomain:
    description: The mesh's trust domain, with which every principal starts.
    type: string
    pattern: '^[-a-z0-9._]+$'
    default: cluster.local
  trustDomainAliases:
    description: The mesh's trustDomainAliases, which Istio treats as the trust domain.
    type: array
    items: {type: string, pattern: '^[-a-z0-9._]+$'}
    default: []
  platformPrincipals:
    description: The callers allowed for every app. Each is a full principal, or namespace/account in the mesh's trust domain.
    type: array
    items: &caller
      type: string
      pattern: '^([-a-z0-9._]+/ns/[-a-z0-9]+/sa|[-a-z0-9]+)/[-a-z0-9.]+$'
    default: [istio-system/istio-ingressgateway-service-account]
  preset:
    description: verrazzano adds the accounts of Verrazzano's monitoring to the platform's principals.
    type: string
    enum: [none, verrazzano]
    default: none
  guests:
    description: For each project, the external callers allowed for its apps, in the format of platformPrincipals.
    type: object
    additionalProperties: {type: array, items: *caller}
    default: {}
  createPolicies:
    description: Whether the controller creates a policy for an app that has none, which denies its other callers.
    type: boolean
    default: false

locks:
  labels: [$projectLabel]
