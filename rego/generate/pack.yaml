description: Finds Kyverno generate rules that are malformed, or that Kyverno lacks the permissions to apply.

settings:
  subject:
    description: The user that Kyverno's background controller runs as. While it has its default, Kyverno's own ClusterRoleBinding decides.
    type: string
    minLength: 1
    default: system:serviceaccount:kyverno:kyverno-background-controller
  verbs:
    description: When a target needs update and delete as well as get and create; always matches Kyverno 1.12 and earlier.
    type: string
    enum: [synchronize, always]
    default: synchronize
  kinds:
    description: The resource and scope of kinds that Kubernetes does not serve itself.
    type: array
    items:
      type: object
      additionalProperties: false
      required: [group, kind, resource]
      properties:
        group: {type: string, description: The API group.}
        kind: {type: string, minLength: 1, description: The kind.}
        resource: {type: string, minLength: 1, description: The plural name that RBAC rules use.}
        namespaced: {type: boolean, description: "The kind's scope. If omitted, it is unknown."}
    default: []
