# Kyverno's CRD rejects wrong types in a cluster. Offline there is no CRD.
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
  - name: a policy with no spec has no rules
    patch: {spec: null}
    expect: &admitted {allowed: true, violations: []}
  - name: a generate that is null is no rule
    patch: {spec: {rules: [{generate: null}]}}
    expect: *admitted
  - name: rules that are a map
    patch: {spec: {rules: {generate: {}}}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: "spec.rules is a map, not a list."}]}
  - name: a rule that is null
    patch: {spec: {rules: [null]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'spec.rules[0] is null, not a map.'}]}
  - name: a generate that is a list
    patch: {spec: {rules: [{generate: [a]}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'spec.rules[0].generate is a list, not a map.'}
  - name: a foreach entry that is a string
    patch: {spec: {rules: [{generate: {foreach: [a]}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'foreach[0] is a string, not a map.'}]}
  - name: a name that is a number
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: Secret, namespace: team-a, name: 7}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.name is a number, not a string.'}]}
  - name: a synchronize that is a string
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, synchronize: "true"}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: 'generate.synchronize is a string, not a boolean.'}
  - name: a clone that is a string
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, clone: a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'generate.clone is a string, not a map.'}]}
  - name: kinds that are a string
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: team-a, cloneList: {kinds: v1/Secret}}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'cloneList.kinds is a string, not a list.'}]}
  - name: kinds that are null
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: null}}}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sKyvernoGenerateShape, message: name is empty}
        - {kind: K8sKyvernoGenerateShape, message: kind is empty}
        - {kind: K8sKyvernoGenerateShape, message: apiVersion is empty}
  - name: a listed kind that is null
    patch: {spec: {rules: [{generate: {namespace: team-a, cloneList: {namespace: shared, kinds: [null]}}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: 'cloneList.kinds[0] is null.'}]}
  - name: an update that leaves a malformed spec alone is admitted
    operation: UPDATE
    oldPatch: {spec: {rules: a}}
    patch: {metadata: {labels: {team: a}}}
    expect: *admitted
