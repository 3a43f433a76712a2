# The stored policy predates the constraint: it has disallowed callers and an unrestricted rule.
apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [cluster.yaml]
base:
  apiVersion: security.istio.io/v1
  kind: AuthorizationPolicy
  metadata: {name: web, namespace: web}
  spec:
    selector: {matchLabels: {app: web}}
    rules:
      - &externalCallers
        from: [{source: {principals: [cluster.local/ns/ledger/sa/ledger, "*"]}}]
        when: [{key: destination.port, values: ["8080"]}]
      - &open
        to: [{operation: {paths: [/health, /ready], notMethods: [POST]}}]
cases:
  - name: an update that leaves the rules alone passes
    operation: UPDATE
    patch: {metadata: {labels: {team: shop}}}
    expect: {violations: []}

  - name: one external caller can go while the others stay, and a member can come
    operation: UPDATE
    patch:
      spec:
        rules:
          - *open
          - from: [{source: {principals: [cluster.local/ns/cart/sa/cart, "*"]}}]
            when: [{key: destination.port, values: ["8080"]}]
    expect: {violations: []}

  - name: an open rule can be narrowed
    operation: UPDATE
    patch: {spec: {rules: [*externalCallers, {to: [{operation: {paths: [/health], notMethods: [POST, PUT]}}]}]}}
    expect: {violations: []}

  - name: only the external caller that is added is denied
    operation: UPDATE
    patch:
      spec:
        rules:
          - from: [{source: {principals: [cluster.local/ns/ledger/sa/ledger, cluster.local/ns/loans/sa/loans]}}]
            when: [{key: destination.port, values: ["8080"]}]
    expect:
      allowed: false
      violations: [{kind: K8sMeshPrincipals, details: {value: cluster.local/ns/loans/sa/loans}}]

  - name: an open rule cannot gain a path, lose its paths or lose an exclusion
    operation: UPDATE
    patch:
      spec:
        rules:
          - to: [{operation: {paths: [/health, /admin], notMethods: [POST]}}]
          - to: [{operation: {notMethods: [POST]}}]
          - to: [{operation: {paths: [/health]}}]
          - {}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[0]"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[1]"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2]"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[3]"}}

  - name: an external caller cannot lose its condition
    operation: UPDATE
    patch: {spec: {rules: [{from: [{source: {principals: ["*"]}}]}]}}
    expect:
      allowed: false
      violations: [{kind: K8sMeshPrincipals, details: {value: "*"}}]

  - name: removing the last principal opens the source
    operation: UPDATE
    oldObject: policy.yaml
    patch: {spec: {rules: [{from: [{source: {principals: []}}]}]}}
    expect:
      allowed: false
      violations: [{kind: K8sMeshPrincipals, details: {field: "spec.rules[0].from[0].source"}}]

  - name: pointing the policy at other workloads adds everything
    operation: UPDATE
    patch: {spec: {selector: null}}
    expect: &everything
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/ledger/sa/ledger}}
        - {kind: K8sMeshPrincipals, details: {value: "*"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[1]"}}

  - name: turning DENY into ALLOW adds everything
    operation: UPDATE
    oldPatch: {spec: {action: DENY}}
    patch: {spec: {action: ALLOW}}
    expect: *everything

  - name: ending a dry run adds everything
    operation: UPDATE
    oldPatch: {metadata: {annotations: {istio.io/dry-run: "true"}}}
    patch: {metadata: {annotations: null}}
    expect: *everything

  - name: the policy can be deleted
    operation: DELETE
    expect: {violations: []}
