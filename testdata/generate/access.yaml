apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings:
  packs: [generate]
  generate:
    kinds: [{group: example.com, kind: Octopus, resource: octopodes}]
inventory: [permissions.yaml]
base: policy.yaml
cases:
  - name: get and create are enough
    expect: &admitted {allowed: true, violations: []}
  - name: synchronize needs update and delete too
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, synchronize: true}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: "system:serviceaccount:kyverno:kyverno-background-controller may not update, delete configmaps in namespace team-a.", details: {verbs: [update, delete]}}
  - name: a Policy of one namespace needs them too
    patch:
      kind: Policy
      metadata: {namespace: team-a}
      spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, synchronize: true}}]}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, details: {verbs: [update, delete]}}]}
  - name: with all four it may synchronize
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ResourceQuota, name: a, namespace: team-a, synchronize: true}}]}}
    expect: *admitted
  - name: a foreach entry takes synchronize from its rule
    patch: {spec: {rules: [{generate: {synchronize: true, foreach: [{apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a}]}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'generate.foreach[0].kind: system:serviceaccount:kyverno:kyverno-background-controller may not update, delete configmaps'}
  - name: every missing verb is named
    patch: {spec: {rules: [{generate: {apiVersion: apps/v1, kind: Deployment, name: a, namespace: team-a, synchronize: true}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'may not get, create, update, delete deployments.apps in namespace team-a. Grant that with a RoleBinding there.'}

  - name: a Role grants in its namespace
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a Role grants nowhere else
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: team-b}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'may not get, create secrets in namespace team-b'}
  - name: a variable namespace needs a cluster-wide grant
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: "{{request.object.metadata.name}}"}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'secrets in every namespace, and {{request.object.metadata.name}} may name any. Grant that with a ClusterRoleBinding.'}
  - name: a RoleBinding may name a ClusterRole
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: LimitRange, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: that ClusterRole grants nowhere else
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: LimitRange, name: a, namespace: team-b}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: limitranges in namespace team-b}]}
  - name: a RoleBinding does not reach a cluster-scoped kind
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {kinds: [PersistentVolume]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'may not get, create persistentvolumes across the cluster'}
        - {kind: K8sKyvernoGenerateAccess, message: may not list persistentvolumes across the cluster}
  - name: a grant to the user name counts
    patch: {spec: {rules: [{generate: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a grant to the namespace's accounts counts
    patch: {spec: {rules: [{generate: {apiVersion: coordination.k8s.io/v1, kind: Lease, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a grant to every account counts
    patch: {spec: {rules: [{generate: {apiVersion: batch/v1, kind: Job, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a grant to every authenticated user counts
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: PodTemplate, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: grants to look-alike subjects do not
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Service, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: 'may not get, create services'}]}
  - name: a rule with resourceNames does not count
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ServiceAccount, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: 'may not get, create serviceaccounts'}]}
  - name: a resource of another group does not count
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: ConfigMap, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: configmaps.example.com}]}

  - name: a resource does not cover its subresources
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ResourceQuota/status, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: resourcequotas/status}]}
  - name: a subresource can be granted
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Pod/eviction, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a subresource does not cover its resource
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Pod, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: 'may not get, create pods in'}]}
  - name: a star before a subresource matches
    patch: {spec: {rules: [{generate: {apiVersion: apps/v1, kind: StatefulSet/scale, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a star after a resource does not
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Pod/binding, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: pods/binding}]}

  - name: a clone source needs get
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: team-a, clone: {namespace: team-b, name: a}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'spec.rules[0].generate.clone: system:serviceaccount:kyverno:kyverno-background-controller may not get secrets in namespace team-b'}
  - name: a clone source that it may get
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: team-a, clone: {namespace: shared, name: a}}}]}}
    expect: *admitted
  - name: a cloneList source needs list
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'spec.rules[0].generate.cloneList: system:serviceaccount:kyverno:kyverno-background-controller may not list secrets in namespace shared'}
  - name: a cloneList source that it may list
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [ResourceQuota]}}}]}}
    expect: *admitted
  - name: every listed kind is a target
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/ResourceQuota, Ingress]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'cloneList.kinds[1]: system:serviceaccount:kyverno:kyverno-background-controller may not get, create ingresses.networking.k8s.io'}
        - {kind: K8sKyvernoGenerateAccess, message: may not list ingresses}

  - name: a variable kind is skipped
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: "{{kind}}", name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a variable apiVersion is skipped
    patch: {spec: {rules: [{generate: {apiVersion: "{{group}}/v1", kind: Deployment, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a variable among listed kinds is skipped
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: ["{{kind}}", ResourceQuota]}}}]}}
    expect: *admitted
  - name: the settings name a resource
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Octopus, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a guessed name that is granted
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Proxy, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a guessed name says so
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Mailbox, name: a, namespace: team-a}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: mailboxes.example.com in namespace team-a. Grant that with a RoleBinding there. Its name was guessed from Mailbox}
  - name: a role that does not exist is named
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, name: a, namespace: shared}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateAccess, message: 'It is bound to Role/retired, which the inventory lacks.'}

  - name: an update that leaves the rule alone is admitted after its permissions are revoked
    operation: UPDATE
    oldPatch: &ungranted {spec: {rules: [{generate: {apiVersion: v1, kind: Service, name: a, namespace: team-a}}]}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted
  - name: audit reports that rule
    audit: true
    patch: *ungranted
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: 'may not get, create services'}]}
