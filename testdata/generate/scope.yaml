apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings:
  packs: [generate]
  generate:
    subject: system:serviceaccount:kyverno:all-permissions
    kinds: [{group: example.com, kind: Tenant, resource: tenants, namespaced: false}]
inventory: [all-permissions.yaml]
base: policy.yaml
cases:
  - name: a cluster-scoped target with no namespace is admitted
    patch: {spec: {rules: [{generate: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: a}}]}}
    expect: &admitted {allowed: true, violations: []}
  - name: a cluster-scoped target with a namespace
    patch: {spec: {rules: [{generate: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: a, namespace: team-a}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: "generate.namespace is set, but ClusterRole is cluster-scoped"}
  - name: a namespaced target with no namespace
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'generate.namespace is empty, but ConfigMap is namespaced'}
  - name: the settings give the scope of a custom kind
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Tenant, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: Tenant is cluster-scoped}]}
  - name: an unknown kind may have a namespace
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Widget, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a built-in kind's name in another group is unknown
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Role, name: a}}]}}
    expect: *admitted
  - name: a variable kind has no known scope
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: "{{kind}}", name: a}}]}}
    expect: *admitted

  - name: a cloneList of cluster-scoped kinds is admitted
    patch: {spec: {rules: [{generate: {cloneList: {kinds: [rbac.authorization.k8s.io/v1/ClusterRole, Tenant]}}}]}}
    expect: *admitted
  - name: it may name a target namespace, as Kyverno lets it
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {kinds: [rbac.authorization.k8s.io/v1/ClusterRole]}}}]}}
    expect: *admitted
  - name: it may not name a source namespace
    patch: {spec: {rules: [{generate: {cloneList: {namespace: shared, kinds: [ClusterRole]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'cloneList.namespace is set, but ClusterRole is cluster-scoped'}
  - name: a cloneList of namespaced kinds needs a source namespace
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {kinds: [v1/Secret]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'cloneList.namespace is empty, but Secret is namespaced'}
  - name: it needs a target namespace
    patch: {spec: {rules: [{generate: {cloneList: {namespace: shared, kinds: [v1/Secret]}}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: generate.namespace is empty}]}
  - name: a cloneList that mixes scopes
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret, v1/ConfigMap, v1/Namespace]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: cloneList.kinds mixes namespaced and cluster-scoped kinds}
  - name: an unknown kind mixes with either
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret, example.com/v1/Widget]}}}]}}
    expect: *admitted

  - name: a Policy may clone inside its namespace
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, clone: {namespace: team-a, name: b}}}]}
    expect: *admitted
  - name: a Policy may clone a list inside its namespace
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: team-a, kinds: [v1/Secret]}}}]}
    expect: *admitted
  - name: a Policy may not generate elsewhere
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-b}}]}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'generate.namespace is "team-b", but a Policy reaches only its own namespace. Write "team-a"'}
  - name: a Policy may not generate into a variable namespace
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: "{{target}}"}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: a Policy reaches only its own namespace}]}
  - name: a Policy may not leave the namespace out
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.namespace is ""'}]}
  - name: a Policy may not put an unknown kind elsewhere
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Widget, name: a, namespace: team-b}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.namespace is "team-b"'}]}
  - name: a Policy may not clone from elsewhere
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, clone: {namespace: shared, name: b}}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.clone.namespace is "shared"'}]}
  - name: a Policy may not clone a list from elsewhere
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret]}}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.cloneList.namespace is "shared"'}]}
  - name: a Policy may not make a cluster-scoped kind
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: Namespace, name: a}}]}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'generate.kind is Namespace, which is cluster-scoped, so a Policy cannot make it'}
