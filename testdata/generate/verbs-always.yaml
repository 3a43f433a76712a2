apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings:
  packs: [generate]
  generate: {verbs: always}
inventory: [permissions.yaml]
base: policy.yaml
cases:
  - name: all four verbs are admitted
    patch: {spec: {rules: [{generate: {apiVersion: v1, kind: ResourceQuota, name: a, namespace: team-a}}]}}
    expect: &admitted {allowed: true, violations: []}
  - name: get and create are not enough
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateAccess, message: 'may not update, delete configmaps'}]}
