apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {packs: [generate]}
inventory:
  - permissions.yaml
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: octopodes.example.com}
    spec: {group: example.com, scope: Cluster, names: {kind: Octopus, plural: octopodes}}
base: policy.yaml
cases:
  - name: a CRD gives its kind's resource
    patch: &bare {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Octopus, name: a}}]}}
    expect: {violations: []}
  - name: and its scope
    patch: {spec: {rules: [{generate: {apiVersion: example.com/v1, kind: Octopus, name: a, namespace: team-a}}]}}
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: "is set, but Octopus is cluster-scoped"}]}
  - name: the settings come first
    settings: {packs: [generate], generate: {kinds: [{group: example.com, kind: Octopus, resource: octopodes, namespaced: true}]}}
    patch: *bare
    expect: {allowed: false, violations: [{kind: K8sKyvernoGenerateShape, message: "is empty, but Octopus is namespaced"}]}
