description: Restricts each tenant's pods to that tenant's node pool.
default: true

settings:
  tenantLabel:
    description: The label that marks a tenant namespace.
    type: string
    format: label-key
    default: actions-gateway.github.com/tenant
  tenantValue:
    description: The value that the tenant label has on a tenant namespace, or * for any. It is any when the tenant label is the pool label too.
    type: string
    format: label-value-or-*
    default: "true"
  poolLabel:
    description: The label whose value is a tenant namespace's pool.
    type: string
    format: label-key
    default: actions-gateway.com/node-pool
  poolKey:
    description: The label that names a node's pool, or one of gke, eks, aks and karpenter.
    type: string
    format: label-key
    default: gke
  alsoAllowed:
    description: For each pool, the pools that its namespaces' pods may select instead.
    type: object
    additionalProperties: {type: array, minItems: 1, items: {type: string, format: label-value, minLength: 1}}
  workloads:
    description: Custom kinds that create pods, in addition to the defaults, and the paths in them that have a pod's placement fields.
    type: array
    items:
      type: object
      additionalProperties: false
      required: [group, kind, places]
      properties:
        group: {type: string, pattern: '^[-a-z0-9]+(\.[-a-z0-9]+)+$', description: The API group.}
        kind: {type: string, pattern: '^[A-Za-z][A-Za-z0-9]*$', description: The kind.}
        places:
          description: "Paths such as spec.template.spec, each with at most one [] for the items of a list."
          type: array
          minItems: 1
          items: {type: string, pattern: '^[A-Za-z][-\w]*(\.[A-Za-z][-\w]*)*(\[\](\.[A-Za-z][-\w]*)*)?$'}
        runsOnce: {type: boolean, description: "An object creates its pods once, so an install does not wait for old ones to be fixed."}
  taintKey:
    description: The key of the taint that keeps other pods off a pool's nodes.
    type: string
    format: label-key
    default: tenantgate.dev/pool
  formerTaintKeys:
    description: Earlier taint keys that nodes may still carry, which count as taintKey does. A change of taintKey adds the old one for as long as it is needed.
    type: array
    items: {type: string, format: label-key}
  exemptNamespaces:
    description: Namespaces that may tolerate the pool taint without being pinned, in addition to the two defaults. A name may start or end with *.
    type: array
    items: {type: string, pattern: '^\*?[-a-z0-9]+\*?$'}
    default: [kube-system, gatekeeper-system]
  mode:
    description: static has mutators for each pool; lookup has a fixed set that queries `tenantgate serve`.
    type: string
    enum: [static, lookup]
    default: static
  pools:
    description: Pools that may have no nodes at times, or do not exist yet. Others are found on Namespaces, Nodes and Karpenter's NodePools.
    type: array
    items: {type: string, format: label-value, minLength: 1}
    default: []
  native:
    description: Also inject placement with a MutatingAdmissionPolicy, so that pods are admitted while Gatekeeper is down.
    type: boolean
    default: false
  nativeVersion:
    description: The version in which `render` writes MutatingAdmissionPolicy. `install` detects it from the cluster.
    type: string
    enum: [v1beta1, v1]
    default: v1

computed:
  tenants: {description: Selects the tenant namespaces.}
  pinned: {description: Selects the pinned namespaces.}
  workloadKinds: {description: "Pods, and the built-in and custom workloads."}
  workloadPlaces:
    description: A line for each path in a custom kind that has a pod's placement fields, with its group, kind and path.
    type: string

aliases:
  poolKey:
    gke: cloud.google.com/gke-nodepool
    eks: eks.amazonaws.com/nodegroup
    aks: kubernetes.azure.com/agentpool
    karpenter: karpenter.sh/nodepool

locks:
  labels: [$tenantLabel, $poolLabel]
