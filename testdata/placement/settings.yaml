# Each setting, and each way to roll the pack out.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [fixtures/namespaces.yaml]
base: fixtures/pod.yaml
cases:
  - name: eks names its pool key
    settings: {placement: {poolKey: eks}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {eks.amazonaws.com/nodegroup: pool-tenant-a, cloud.google.com/gke-nodepool: null}}}
  - name: aks names its pool key
    settings: {placement: {poolKey: aks}}
    expect: {allowed: true, object: {spec: {nodeSelector: {kubernetes.azure.com/agentpool: pool-tenant-a}}}}
  - name: karpenter names its pool key
    settings: {placement: {poolKey: karpenter}}
    expect: {allowed: true, object: {spec: {nodeSelector: {karpenter.sh/nodepool: pool-tenant-a}}}}
  - name: every key can be the user's own
    settings: &own
      placement:
        tenantLabel: example.com/role
        tenantValue: tenant
        poolLabel: example.com/pool
        poolKey: example.com/node-pool
        taintKey: example.com/dedicated
        exemptNamespaces: [plat*]
    inventory: &ownTenant
      - apiVersion: v1
        kind: Namespace
        metadata: {name: own, labels: {example.com/role: tenant, example.com/pool: blue}}
    patch: {metadata: {namespace: own}}
    expect:
      allowed: true
      object: {spec: {nodeSelector: {example.com/node-pool: blue}, tolerations: [{key: example.com/dedicated}]}}
  - name: the user's own keys are enforced
    settings: *own
    inventory: *ownTenant
    mutation: skipped
    patch: {metadata: {namespace: own}}
    expect:
      allowed: false
      violations: [{kind: K8sNodePoolPin, message: '["example.com/node-pool"] is not set'}]
  - name: the default labels then mean nothing
    settings: *own
    inventory: *ownTenant
    patch: {spec: {tolerations: [{key: example.com/dedicated, operator: Exists}]}}
    expect:
      allowed: false
      mutated: false
      violations: [{kind: K8sReservedPoolTaint, message: example.com/dedicated}]
  - name: exempt namespaces may be a pattern
    settings: *own
    inventory: *ownTenant
    patch: {metadata: {namespace: platform}, spec: {tolerations: [{key: example.com/dedicated, operator: Exists}]}}
    expect: {allowed: true, violations: []}

  - name: kube-system stays exempt beside them
    settings: *own
    inventory: *ownTenant
    patch: {metadata: {namespace: kube-system}, spec: {tolerations: [{key: example.com/dedicated, operator: Exists}]}}
    expect: {allowed: true, violations: []}
  - name: a former taint key is tolerated too
    settings: &former {placement: {formerTaintKeys: [example.com/old]}}
    expect:
      allowed: true
      object: {spec: {tolerations: [{key: tenantgate.dev/pool}, {key: example.com/old, operator: Exists}]}}
  - name: a former taint key is still reserved
    settings: *former
    patch: {metadata: {namespace: unpinned}, spec: {tolerations: [{key: example.com/old, operator: Exists}]}}
    expect:
      allowed: false
      violations: [{kind: K8sReservedPoolTaint, message: tolerates example.com/old}]

  - name: warn admits, and still mutates
    settings: {enforcement: warn}
    patch: &blanket {spec: {tolerations: [{operator: Exists}]}}
    expect:
      allowed: true
      mutated: true
      violations: [{kind: K8sNoBlanketTolerations, action: warn}]
  - name: dryrun changes nothing
    settings: {enforcement: dryrun}
    expect:
      allowed: true
      mutated: false
      violations: [{kind: K8sNodePoolPin, action: dryrun}]
  - name: one policy can be weaker than the rest
    settings: {policies: {K8sNodePoolPin: dryrun}}
    patch: *blanket
    expect:
      allowed: false
      mutated: false
      violations: [{kind: K8sNodePoolPin, action: dryrun}, {kind: K8sNoBlanketTolerations, action: deny}]
