apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings:
  mesh:
    guests: {shop: [ledger/auditor, partner.example/ns/feed/sa/feed], bank: [loner/clerk]}
inventory: [cluster.yaml]
base: policy.yaml
cases:
  - name: the project and the platform may call
    expect: {violations: []}

  - name: the project's guests may call
    patch: {spec: {rules: [{from: [{source: {principals: [cluster.local/ns/ledger/sa/auditor, partner.example/ns/feed/sa/feed]}}]}]}}
    expect: {violations: []}

  - name: members can be named by namespace or by account
    patch: {spec: {rules: [{from: [{source: {namespaces: [cart]}}, {source: {serviceAccounts: [cart/cart, web]}}]}]}}
    expect: {violations: []}

  - name: no rules deny everyone
    patch: {spec: {rules: null}}
    expect: {violations: []}

  - name: a DENY policy may name anyone
    patch: {spec: {action: DENY, rules: [{}, {from: [{source: {principals: ["*"]}}]}]}}
    expect: {violations: []}

  - name: a namespace in no project is not evaluated
    patch: {metadata: {namespace: loner}, spec: {rules: [{}]}}
    expect: {violations: []}

  - name: a VerrazzanoProject and a label of its name are one project
    patch: {metadata: {namespace: ledger}, spec: {rules: [{from: [{source: {principals: [cluster.local/ns/loans/sa/loans]}}]}]}}
    expect: {violations: []}

  - name: each kind of external caller is denied
    patch:
      spec:
        action: ALLOW
        rules:
          - from:
              - source:
                  principals:
                    - cluster.local/ns/ledger/sa/ledger
                    - cluster.local/ns/loner/sa/clerk
                    - cluster.local/ns/istio-system/sa/istiod
                    - cluster.local/ns/disputed/sa/app
                    - cluster.local/ns/cart-2/sa/cart
                    - other.example/ns/cart/sa/cart
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: '[0] is "cluster.local/ns/ledger/sa/ledger", which is outside project shop'}
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/loner/sa/clerk}}
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/istio-system/sa/istiod}}
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/disputed/sa/app}}
        - {kind: K8sMeshPrincipals, message: Namespace cart-2 does not exist, details: {value: cluster.local/ns/cart-2/sa/cart}}
        - {kind: K8sMeshPrincipals, details: {value: other.example/ns/cart/sa/cart}}

  - name: every rule and source is evaluated, in v1beta1 too
    patch:
      apiVersion: security.istio.io/v1beta1
      spec:
        rules:
          - from: [{source: {namespaces: [web]}}]
          - from: [{source: {namespaces: [cart, istio-system]}}, {source: {serviceAccounts: [ledger/ledger]}}]
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[1].from[0].source.namespaces[1]"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[1].from[1].source.serviceAccounts[0]"}}

  - name: wildcards that can leave a namespace are denied
    patch:
      spec:
        rules:
          - from:
              - source: {principals: ["*", cluster.local/ns/cart*, "*/sa/cart", "*/ns/cart/sa/cart", other.example/ns/cart/sa/*], namespaces: [ca*]}
              - source: {serviceAccounts: [cart/*]}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: 'is "*", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "cluster.local/ns/cart*", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "*/sa/cart", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "*/ns/cart/sa/cart", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "other.example/ns/cart/sa/*", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "ca*", a wildcard'}
        - {kind: K8sMeshPrincipals, message: 'is "cart/*", a wildcard'}

  - name: a wildcard inside a member namespace is admitted
    patch: {spec: {rules: [{from: [{source: {principals: [cluster.local/ns/cart/sa/*, cluster.local/ns/cart/sa/job-*, cluster.local/ns/web/*]}}]}]}}
    expect: {violations: []}

  - name: a wildcard inside a guest's or the platform's namespace is denied
    patch: {spec: {rules: [{from: [{source: {principals: [cluster.local/ns/ledger/sa/auditor*, cluster.local/ns/istio-system/*]}}]}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: 'auditor*", which is outside project shop. Name a guest by its whole principal.'}
        - {kind: K8sMeshPrincipals, message: 'istio-system/*", which is outside project shop'}

  - name: malformed principals are denied
    patch:
      spec:
        rules:
          - from:
              - source: {principals: ["", "spiffe://cluster.local/ns/cart/sa/cart"]}
              - source: {serviceAccounts: [cart/sa/cart]}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: 'is "", which is not of the form cluster.local/ns/NAMESPACE/sa/ACCOUNT'}
        - {kind: K8sMeshPrincipals, message: 'cart", which is not of the form cluster.local'}
        - {kind: K8sMeshPrincipals, message: not of the form NAMESPACE/ACCOUNT}

  - name: each way to leave a rule open is denied
    patch:
      spec:
        rules:
          - {}
          - {from: [], to: [{operation: {paths: [/health]}}]}
          - from:
              - {}
              - source: {principals: []}
              - source: {notNamespaces: [ledger]}
              - source: {ipBlocks: [10.0.0.0/8]}
              - source: {requestPrincipals: [example.com/anyone]}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: "spec.rules[0] names no principals, namespaces or serviceAccounts, so it is open to callers outside project shop"}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[1]"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2].from[0].source"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2].from[1].source"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2].from[2].source"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2].from[3].source"}}
        - {kind: K8sMeshPrincipals, details: {field: "spec.rules[2].from[4].source"}}

  - name: a namespace that two projects claim admits only itself and the platform
    patch:
      metadata: {namespace: disputed}
      spec:
        rules:
          - from:
              - source:
                  principals:
                    - cluster.local/ns/disputed/sa/app
                    - cluster.local/ns/istio-system/sa/istio-ingressgateway-service-account
                    - cluster.local/ns/web/sa/web
                    - cluster.local/ns/ledger/sa/auditor
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, message: 'sa/web", which is outside this namespace, which projects bank and shop each claim'}
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/ledger/sa/auditor}}

  - name: the preset admits Verrazzano's monitoring
    settings: {mesh: {preset: verrazzano}}
    patch: &monitoring {spec: {rules: [{from: [{source: {principals: [cluster.local/ns/verrazzano-system/sa/verrazzano-monitoring-operator]}}]}]}}
    expect: {violations: []}

  - name: without the preset Verrazzano's monitoring is an external caller
    patch: *monitoring
    expect:
      allowed: false
      violations: [{kind: K8sMeshPrincipals, message: mesh.guests}]

  - name: cluster.local and the aliases stand for the trust domain
    settings: &domains
      mesh: {trustDomain: corp.example, trustDomainAliases: [old.example], guests: {shop: [cluster.local/ns/ledger/sa/auditor]}}
    patch:
      spec:
        rules:
          - from:
              - source:
                  principals:
                    - corp.example/ns/istio-system/sa/istio-ingressgateway-service-account
                    - cluster.local/ns/istio-system/sa/istio-ingressgateway-service-account
                    - corp.example/ns/cart/sa/cart
                    - cluster.local/ns/cart/sa/cart
                    - cluster.local/ns/cart/sa/*
                    - old.example/ns/cart/sa/cart
                    - old.example/ns/cart/*
                    - old.example/ns/ledger/sa/auditor
    expect: {violations: []}

  - name: they bring no external caller in, and Istio leaves a shorter principal's domain as it is
    settings: *domains
    patch: {spec: {rules: [{from: [{source: {principals: [cluster.local/ns/ledger/sa/ledger, old.example/ns/loner/sa/*, cluster.local/ns/cart/*]}}]}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/ledger/sa/ledger}}
        - {kind: K8sMeshPrincipals, details: {value: old.example/ns/loner/sa/*}}
        - {kind: K8sMeshPrincipals, details: {value: cluster.local/ns/cart/*}}

  - name: audit reports an external caller that is already there
    audit: true
    patch: {spec: {rules: [{from: [{source: {namespaces: [ledger]}}]}]}}
    expect:
      violations: [{kind: K8sMeshPrincipals, details: {value: ledger}}]
