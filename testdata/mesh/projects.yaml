apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [cluster.yaml]
base:
  apiVersion: clusters.verrazzano.io/v1alpha1
  kind: VerrazzanoProject
  metadata: {name: blog, namespace: verrazzano-mc}
  spec:
    template:
      namespaces: [{metadata: {name: loner}}, {metadata: {name: yet-to-come}}]
cases:
  - name: a project of free namespaces passes
    expect: {violations: []}

  - name: a project may list the namespaces that have its label
    patch: {metadata: {name: shop}, spec: {template: {namespaces: [{metadata: {name: web}}]}}}
    expect: {violations: []}

  - name: a project outside its namespace is denied
    patch: {metadata: {namespace: loner}}
    expect:
      allowed: false
      violations: [{kind: K8sMeshProject, message: Create it in verrazzano-mc}]

  - name: a project with no member is denied
    patch: &empty {spec: {template: {namespaces: [{metadata: {name: ""}}]}}}
    expect: &denied-as-empty
      allowed: false
      violations: [{kind: K8sMeshProject, message: names no namespace}]

  - name: the members of other projects are denied
    patch: &allocated {spec: {template: {namespaces: [{metadata: {name: ledger}}, {metadata: {name: web}}]}}}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshProject, message: "namespaces[0].metadata.name is ledger, which belongs to project bank"}
        - {kind: K8sMeshProject, message: "namespaces[1].metadata.name is web, which belongs to project shop"}

  - name: one conflict can be fixed while another stays
    operation: UPDATE
    oldPatch: *allocated
    patch: {spec: {template: {namespaces: [{metadata: {name: web}}]}}}
    expect: {violations: []}

  - name: an update cannot take the last member out
    operation: UPDATE
    patch: *empty
    expect: *denied-as-empty

  - name: an empty project in the wrong namespace can drop a finalizer
    operation: UPDATE
    oldPatch: {metadata: {namespace: loner, finalizers: [example.com/hold]}, spec: {template: {namespaces: []}}}
    patch: {metadata: {finalizers: null}}
    expect: {violations: []}
