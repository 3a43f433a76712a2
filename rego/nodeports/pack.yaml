description: Assigns each namespace its own range of the cluster's node ports.

settings:
  annotation:
    description: The Namespace annotation that contains the namespace's node ports.
    type: string
    format: label-key
    default: k8s.t-mobile.com/nodeportRange
  unannotated:
    description: The node ports that a namespace without the annotation may use, either any unassigned port or none.
    type: string
    enum: [any, none]
    default: any
  serverRange:
    description: The API server's --service-node-port-range, from which it allocates a port that a Service omits.
    type: string
    pattern: '^[1-9][0-9]{0,4}-[1-9][0-9]{0,4}$'
    default: 30000-32767

locks:
  annotations: [$annotation]
