# The native policies that repeat no constraint have cases of their own.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
server: true
inventory:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: labelers}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenantgate-namespace-labeler}
    subjects: [{kind: Group, name: platform}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: owner, namespace: shop}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: User, name: tenant}]
  - &shop
    apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: pool-tenant-a}
base: *shop
cases:
  - name: a tenant may label its namespace
    operation: UPDATE
    user: &tenant {username: tenant}
    patch: {metadata: {labels: {team: a}}}
    expect: &admitted {allowed: true, violations: []}
  - name: a tenant may not change its pool, whatever it may do inside its namespace
    operation: UPDATE
    user: *tenant
    patch: &otherPool {metadata: {labels: {actions-gateway.com/node-pool: pool-tenant-b}}}
    expect: &poolLocked
      allowed: false
      violations: [{kind: ValidatingAdmissionPolicy, constraint: tenantgate-label-lock-placement, message: Policies rely on actions-gateway.com/node-pool}]
  - name: nor through the status, which Gatekeeper is not sent
    operation: UPDATE
    subResource: status
    user: *tenant
    patch: *otherPool
    expect: *poolLocked
  - name: a holder of the role may
    operation: UPDATE
    user: {username: operator, groups: [platform]}
    patch: *otherPool
    expect: *admitted
  - name: so may an administrator
    operation: UPDATE
    user: {username: admin, groups: ["system:masters"]}
    patch: *otherPool
    expect: *admitted
  - name: a tenant may not give itself node ports
    operation: UPDATE
    user: *tenant
    patch: {metadata: {annotations: {k8s.t-mobile.com/nodeportRange: "30000"}}}
    expect: {violations: [{constraint: tenantgate-label-lock-nodeports, message: k8s.t-mobile.com/nodeportRange}]}
  - name: a tenant may not join a project
    operation: UPDATE
    user: *tenant
    gatekeeper: down
    patch: {metadata: {labels: {tenantgate.dev/project: bank}}}
    expect: {violations: [{constraint: tenantgate-label-lock-mesh, message: tenantgate.dev/project}]}
  - name: two locks keep a tenant from switching Gatekeeper off
    operation: UPDATE
    subResource: finalize
    user: *tenant
    patch: {metadata: {labels: {admission.gatekeeper.sh/ignore: "yes"}}}
    expect:
      violations:
        - {constraint: tenantgate-label-lock-placement}
        - {constraint: tenantgate-namespace-lock, message: admission.gatekeeper.sh/ignore}
  - name: Gatekeeper's Helm hook may label its own namespace
    operation: UPDATE
    user: &hook {username: hook}
    inventory: &hookPermissions
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: hook}
        rules: [{apiGroups: [""], resources: [namespaces], verbs: [patch], resourceNames: [gatekeeper-system, shop]}]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: hook}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hook}
        subjects: [{kind: User, name: hook}]
    base: {apiVersion: v1, kind: Namespace, metadata: {name: gatekeeper-system}}
    patch: &ignored {metadata: {labels: {admission.gatekeeper.sh/ignore: no-self-managing}}}
    expect: *admitted
  - name: but not a tenant's
    operation: UPDATE
    user: *hook
    inventory: *hookPermissions
    patch: *ignored
    expect: {violations: [{kind: Invalid, action: warn}, {constraint: tenantgate-label-lock-placement}]}

  - name: a tenant may not delete a namespace that any pack knows
    operation: DELETE
    user: *tenant
    oldPatch: &inEveryPack
      metadata: {labels: {tenantgate.dev/project: shop}, annotations: {k8s.t-mobile.com/nodeportRange: "30000"}}
      spec: {finalizers: [kubernetes]}
    expect:
      violations:
        - {constraint: tenantgate-label-lock-mesh, message: not enough to delete it}
        - {constraint: tenantgate-label-lock-nodeports}
        - {constraint: tenantgate-label-lock-placement}
  - name: nor empty its finalizers
    operation: UPDATE
    subResource: finalize
    user: *tenant
    oldPatch: *inEveryPack
    patch: {spec: {finalizers: null}}
    expect:
      violations:
        - {constraint: tenantgate-label-lock-mesh, message: not enough to change its finalizers}
        - {constraint: tenantgate-label-lock-nodeports}
        - {constraint: tenantgate-label-lock-placement}
  - name: nor have the garbage collector delete it
    operation: UPDATE
    user: *tenant
    patch: {metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: gone, uid: "1"}]}}
    expect: {violations: [{constraint: tenantgate-label-lock-placement, message: change its owners}]}
  - name: nor make it again with a RoleBinding that is left
    user: *tenant
    patch: {metadata: {labels: null}}
    expect: {violations: [{constraint: tenantgate-namespace-lock, message: A RoleBinding left from an earlier namespace}]}
  - name: the namespace controller may finalize it
    operation: UPDATE
    subResource: finalize
    user: {username: "system:serviceaccount:kube-system:namespace-controller"}
    oldPatch: *inEveryPack
    patch: {spec: {finalizers: null}}
    expect: *admitted
  - name: a namespace that no pack knows may be deleted from inside
    operation: DELETE
    user: *tenant
    oldPatch: {metadata: {labels: null}}
    expect: *admitted

  - name: a DaemonSet is not left with its namespace for a pool while the provider is down, even under warn
    settings: {enforcement: warn, placement: {mode: lookup}}
    providers: {tenantgate-pools: {systemError: connection refused}}
    operation: UPDATE
    base: ../placement/fixtures/daemonset.yaml
    oldPatch: {metadata: {namespace: shop}}
    patch: {metadata: {labels: {team: a}}}
    expect: {allowed: false, violations: [{constraint: tenantgate-lookup-answered}]}

  - name: a tenant may not bind a pod to a node
    subResource: binding
    user: *tenant
    object: &binding {apiVersion: v1, kind: Binding, metadata: {name: web, namespace: shop}, target: {kind: Node, name: other}}
    expect: {violations: [{constraint: tenantgate-pod-bindings, message: skips the scheduler}]}
  - name: the scheduler may
    subResource: binding
    user: {username: "system:kube-scheduler"}
    object: *binding
    expect: *admitted
