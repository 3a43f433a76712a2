apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {credentials: {vaultImage: "example.com/vault-helper:1", maxServices: 2}}
inventory: [namespaces.yaml]
base: secret-app.yaml
cases:
  - name: a secret app passes, with the fields that only anthos-appconfig reads
    patch: {spec: {allowedEgress: [{type: https, hosts: [example.com]}], auth: {jwt: {type: google}}}}
    expect: {violations: []}

  - name: a vault app passes
    base: vault-app.yaml
    expect: {violations: []}

  - name: an app needs no access and no services
    patch: {spec: {auth: null, services: null}}
    expect: {violations: []}

  - name: an unknown access type is denied
    patch: &unknown {spec: {auth: {gcpAccess: {accessType: kms}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: 'accessType is "kms". Use secret or vault.'}]

  - name: a missing access type is denied
    patch: {spec: {auth: {gcpAccess: {accessType: null}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: 'accessType is ""'}]

  - name: a type without its block is denied
    patch: {spec: {auth: {gcpAccess: {accessType: vault}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: spec.auth.gcpAccess.vaultInfo is missing}]

  - name: a source outside the system namespace cannot be named
    patch: {spec: {auth: {gcpAccess: {secretInfo: {name: ../ledger/key}}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: 'secretInfo.name is "../ledger/key", which cannot be the name'}]

  - name: each empty Vault field is named
    base: vault-app.yaml
    patch: {spec: {auth: {gcpAccess: {vaultInfo: {serviceAccount: "", path: null, roleset: ""}}}}}
    expect:
      allowed: false
      violations:
        - {kind: K8sAppConfig, message: vaultInfo.serviceAccount is empty}
        - {kind: K8sAppConfig, message: vaultInfo.path is empty}
        - {kind: K8sAppConfig, message: vaultInfo.roleset is empty}

  - name: a roleset cannot leave its Vault path
    base: vault-app.yaml
    patch: {spec: {auth: {gcpAccess: {vaultInfo: {roleset: ../admin}}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: cannot be the name of a Vault roleset}]

  - name: a vault app needs the image
    settings: {}
    base: vault-app.yaml
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: credentials.vaultImage}]

  - name: a service's account cannot contradict Vault's
    base: vault-app.yaml
    patch: {spec: {services: [{deploymentApp: api}, {deploymentApp: batch, serviceAccount: other}]}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: 'spec.services[1].serviceAccount is "other", but the app logs in to Vault as "ledger"'}]

  - name: empty services are denied, and not as repeats
    patch: {spec: {services: [{deploymentApp: ""}, {serviceAccount: shop}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sAppConfig, message: "spec.services[0].deploymentApp is empty"}
        - {kind: K8sAppConfig, message: "spec.services[1].deploymentApp is empty"}

  - name: a repeated service is denied
    patch: {spec: {services: [{deploymentApp: web}, {deploymentApp: web}]}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: 'spec.services[1].deploymentApp repeats "web"'}]

  - name: names that no pod could have are denied
    patch: {spec: {services: [{deploymentApp: "web]", serviceAccount: Shop}]}}
    expect:
      allowed: false
      violations:
        - {kind: K8sAppConfig, details: {field: "spec.services[0].deploymentApp"}}
        - {kind: K8sAppConfig, details: {field: "spec.services[0].serviceAccount"}}

  - name: one service too many is denied
    patch: {spec: {services: [{deploymentApp: a}, {deploymentApp: b}, {deploymentApp: c}]}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: The most allowed is 2}]

  - name: services whose containers may have 40 names pass
    patch: {spec: {services: [{deploymentApp: a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a}, {deploymentApp: b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b}]}}
    expect: {violations: []}

  - name: one container name too many is denied
    patch: {spec: {services: [{deploymentApp: a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a}, {deploymentApp: b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-b-c}]}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: "spec.services allows 41 container names, and each adds mutators to the whole cluster. The most allowed is 40."}]

  - name: a name that no label can hold is denied
    patch: {metadata: {name: a123456789b123456789c123456789d123456789e123456789f123456789g123}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: longer than 63 characters}]

  - name: an app in a system namespace is denied
    patch: {metadata: {namespace: appconfigmgrv2-system}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, details: {field: metadata.namespace}}]

  - name: a second app in the namespace is denied
    inventory: [secret-app.yaml]
    patch: {metadata: {name: blog}}
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, message: Add the services to app shop}]

  - name: an app in another namespace is not a second app
    inventory: [secret-app.yaml]
    patch: {metadata: {name: blog, namespace: vacant}}
    expect: {violations: []}

  - name: an invalid app can drop a finalizer
    operation: UPDATE
    oldPatch: {metadata: {finalizers: [example.com/hold]}, spec: {auth: {gcpAccess: {accessType: kms}}}}
    patch: {metadata: {finalizers: null}}
    expect: {violations: []}

  - name: an update that breaks an app is denied
    operation: UPDATE
    patch: *unknown
    expect:
      allowed: false
      violations: [{kind: K8sAppConfig, details: {field: spec.auth.gcpAccess.accessType}}]
