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
  - name: a data rule is admitted
    expect: &admitted {allowed: true, violations: []}
  - name: a clone is admitted
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, clone: {namespace: shared, name: a}}}]}}
    expect: *admitted
  - name: a cloneList is admitted
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [Secret, v1/ConfigMap, networking.k8s.io/v1/NetworkPolicy], selector: {matchLabels: {copy: "true"}}}}}]}}
    expect: *admitted
  - name: a foreach is admitted
    patch: {spec: {rules: [{generate: {foreach: [{apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, list: request.object.spec.teams}]}}]}}
    expect: *admitted
  - name: a rule with no source makes an empty object
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a}}]}}
    expect: *admitted
  - name: a rule of another type is admitted
    patch: {spec: {rules: [{validate: {pattern: {(spec): {}}}}]}}
    expect: *admitted
  - name: the empty generate that older Kyverno writes is no rule
    patch: {spec: {rules: [{generate: {clone: {}, cloneList: {}, synchronize: false}}]}}
    expect: *admitted
  - name: an empty clone beside data is no clone
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {}, clone: {}, cloneList: {}}}]}}
    expect: *admitted

  - name: data and clone
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {}, clone: {namespace: shared, name: a}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: has data and clone. Keep one of them., details: {field: "spec.rules[0].generate"}}
  - name: data and cloneList
    patch: {spec: {rules: [{generate: {data: {}, namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret]}}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: has data and cloneList}]}
  - name: data and foreach
    patch: {spec: {rules: [{generate: {data: {}, foreach: [{apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a}]}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: has data and foreach}]}
  - name: two sources in a foreach entry
    patch: {spec: {rules: [{generate: {foreach: [{apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {}, clone: {name: a}}]}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.foreach[0] has data and clone'}]}
  - name: a clone with no name
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, clone: {namespace: shared}}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'spec.rules[0].generate.clone.name is empty'}]}
  - name: every empty field is reported
    patch: {spec: {rules: [{generate: {name: "", data: {}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: generate.name is empty}
        - {kind: K8sKyvernoGenerateShape, message: generate.kind is empty}
        - {kind: K8sKyvernoGenerateShape, message: generate.apiVersion is empty}
  - name: an empty list of kinds needs a name and a kind
    patch: {spec: {rules: [{generate: {apiVersion: v1, cloneList: {kinds: []}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: generate.name is empty}
        - {kind: K8sKyvernoGenerateShape, message: generate.kind is empty}
  - name: a cloneList with a name and a kind
    patch: {spec: {rules: [{generate: {name: a, kind: Secret, namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: generate.name is set}
        - {kind: K8sKyvernoGenerateShape, message: generate.kind is set}
  - name: a listed kind that is not a kind
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/secrets]}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'cloneList.kinds[0] is "v1/secrets". Write Kind'}
  - name: a kind that holds its group
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: apps/v1/Deployment, name: a, namespace: team-a}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'generate.kind is "apps/v1/Deployment" in apiVersion "v1"'}
  - name: an error in a later rule and entry has its own path
    patch: {spec: {rules: [{validate: {}}, {generate: {foreach: [{apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a}, {apiVersion: v1, kind: Secret, namespace: a}]}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'spec.rules[1].generate.foreach[1].name is empty'}

  - name: a wildcard in a selector's value
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret], selector: {matchLabels: {copy: "a*"}}}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'spec.rules[0].generate.cloneList.selector.matchLabels.copy has a wildcard in "a*"'}
  - name: a wildcard in a selector's key
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret], selector: {matchLabels: {"example.com/a?": b}}}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'selector.matchLabels["example.com/a?"] has a wildcard'}
  - name: a wildcard in an expression
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [v1/Secret], selector: {matchExpressions: [{key: a, operator: In, values: [b, "*"]}]}}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'matchExpressions[0].values[1] has a wildcard'}
  - name: each kind of anchor
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {(a): 1, +(b): 1, =(c): 1, X(d): 1, ^(e): 1, <(f): 1}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'data["(a)"] is an anchor'}
        - {kind: K8sKyvernoGenerateShape, message: 'data["+(b)"] is an anchor'}
        - {kind: K8sKyvernoGenerateShape, message: 'data["=(c)"] is an anchor'}
        - {kind: K8sKyvernoGenerateShape, message: 'data["X(d)"] is an anchor'}
        - {kind: K8sKyvernoGenerateShape, message: 'data["^(e)"] is an anchor'}
        - {kind: K8sKyvernoGenerateShape, message: 'data["<(f)"] is an anchor'}
  - name: an anchor deep in a list
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {spec: {items: [{}, {" (name) ": a}]}}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'data.spec.items[1][" (name) "] is an anchor, which only patterns take. Write the key as "name".'}
  - name: brackets that are no anchor
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, data: {data: {a: (b), f(x): 1, (a)b: 1, (): 1}}}}]}}
    expect: *admitted

  - name: celPreconditions beside generate
    patch: &preconditions {spec: {rules: [{celPreconditions: [{name: a, expression: "true"}], generate: &generate {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a}}]}}
    expect: &no-preconditions
      allowed: false
      violations: [{kind: K8sKyvernoGenerateShape, message: "spec.rules[0].celPreconditions is only for validate.cel"}]
  - name: celPreconditions in a rule that validates
    patch: {spec: {rules: [{celPreconditions: [{name: a, expression: "true"}], validate: {cel: {}}, generate: {clone: {}}}]}}
    expect: *admitted
  - name: the kind that triggers the rule
    patch: {spec: {rules: [{match: {resources: {kinds: [Namespace, ConfigMap]}}, generate: *generate}]}}
    expect:
      allowed: false
      violations: [{kind: K8sKyvernoGenerateShape, message: "spec.rules[0].match.resources.kinds[1] is ConfigMap, which the rule also generates"}]
  - name: Kyverno allows that kind under match.any
    patch: {spec: {rules: [{match: {any: [{resources: {kinds: [ConfigMap], names: [source]}}]}, generate: *generate}]}}
    expect: *admitted
  - name: other operations in the same rule
    patch: {spec: {rules: [{mutate: {patchesJson6902: "[]"}, validate: {deny: {}}, verifyImages: [{}], generate: *generate}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: "spec.rules[0].mutate is set beside generate"}
        - {kind: K8sKyvernoGenerateShape, message: "spec.rules[0].validate is set beside generate"}
        - {kind: K8sKyvernoGenerateShape, message: "spec.rules[0].verifyImages is set beside generate"}
  - name: the empty operations that older Kyverno writes are none
    patch: {spec: {rules: [{mutate: {}, validate: {}, verifyImages: [], generate: *generate}]}}
    expect: *admitted
  - name: a policy that admission does not run
    patch: {spec: {admission: false}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: spec.admission is false}]}
  - name: an update that adds celPreconditions to an unchanged generate
    operation: UPDATE
    oldPatch: {spec: {rules: [{generate: *generate}]}}
    patch: *preconditions
    expect: *no-preconditions
  - name: an update that leaves such errors alone is admitted
    operation: UPDATE
    oldPatch: {spec: {admission: false, rules: [{celPreconditions: [], generate: *generate}]}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted

  - name: an update that leaves an invalid rule alone is admitted
    operation: UPDATE
    oldPatch: &invalid {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, namespace: team-a}}]}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted
  - name: an update is evaluated on the rule that it adds
    operation: UPDATE
    oldPatch: *invalid
    patch: {spec: {rules: [{generate: {apiVersion: v1, name: a}}, {generate: {apiVersion: v1, kind: ConfigMap, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'spec.rules[0].generate.kind is empty'}]}
  - name: audit reports a stored invalid rule
    audit: true
    patch: *invalid
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: generate.name is empty}]}
  - name: a policy with an invalid rule may be deleted
    operation: DELETE
    oldPatch: *invalid
    expect: *admitted
