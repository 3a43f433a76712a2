apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
settings: {credentials: {vaultImage: "example.com/vault-helper:1"}}
inventory: [namespaces.yaml, vault-app.yaml, vault-config.yaml]
base:
  apiVersion: v1
  kind: Pod
  metadata:
    name: api
    namespace: ledger
    labels: {appconfigmgr.cft.dev/application: ledger, app: api}
  spec:
    automountServiceAccountToken: false
    containers: [{name: main, image: api}, {name: proxy, image: proxy}]
cases:
  - name: the pod gets the Vault containers, and every container gets the key
    expect:
      violations: []
      object:
        metadata: {annotations: {tenantgate.dev/credentials: vault}}
        spec:
          serviceAccountName: ledger
          containers:
            - &injected
              volumeMounts: [{name: google-auth-token, mountPath: /var/run/secrets/google/token, readOnly: true}]
              env: [{name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/run/secrets/google/token/key.json}]
            - *injected
          initContainers:
            - name: vault-gcp-auth
              image: example.com/vault-helper:1
              command: null
              restartPolicy: null
              env: &environment
                - {name: MY_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: MY_POD_SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
                - {name: INIT_GCP_KEYPATH, value: gcp-prod/key/books}
                - {name: INIT_K8S_KEYPATH, value: k8s-prod}
                - {name: INIT_K8S_ROLE, value: books}
                - {name: INIT_K8S_TOKEN_KEYPATH, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
                - {name: VAULT_ADDR, value: "https://vault.example.com:8200"}
                - {name: VAULT_CAPATH, value: /var/run/secrets/vault/ca.pem}
                - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/run/secrets/google/token/key.json}
              volumeMounts: &mounts
                - {name: vault-ca-vol, mountPath: /var/run/secrets/vault}
                - {name: google-auth-token, mountPath: /var/run/secrets/google/token, readOnly: null}
                - {name: vault-gcp-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
            - name: vault-gcp-cycle
              command: [./app, --mode, GCP-RECYCLE, --duration, 30m]
              restartPolicy: Always
              env: *environment
              volumeMounts: *mounts

  - name: the pod's own init containers run first, and one of our name is replaced
    patch:
      spec:
        initContainers: [{name: migrate, image: migrate}, {name: vault-gcp-auth, image: old, args: [old]}]
    expect:
      violations: []
      object:
        spec:
          initContainers:
            - {name: migrate, env: null}
            - {name: vault-gcp-auth, image: "example.com/vault-helper:1", args: null}
            - {name: vault-gcp-cycle}

  - name: the account is evaluated after the override
    patch: {spec: {serviceAccountName: other}}
    expect:
      violations: []
      object: {spec: {serviceAccountName: ledger}}

  - name: a pod of no service may name the account itself
    patch: {metadata: {labels: {app: null}}, spec: {serviceAccountName: ledger}}
    expect:
      violations: []
      object: {spec: {containers: [*injected, *injected]}}

  - name: a pod of no service is denied another account
    patch: {metadata: {labels: {app: null}}, spec: {serviceAccountName: other}}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: 'is "other", but app ledger logs in to Vault as "ledger"'}]

  - name: the period of the keys can be set
    settings: {credentials: {vaultImage: "example.com/vault-helper:1", vaultKeyPeriod: 12h}}
    expect:
      object: {spec: {initContainers: [{command: null}, {command: [./app, --mode, GCP-RECYCLE, --duration, 12h]}]}}

  - name: sidecars that a later webhook adds need no key
    mutation: skipped
    patch:
      metadata: {annotations: {tenantgate.dev/credentials: vault}}
      spec:
        serviceAccountName: ledger
        volumes:
          - {name: google-auth-token, emptyDir: {medium: Memory}}
          - {name: vault-ca-vol, secret: {secretName: vault-ca}}
          - {name: vault-gcp-token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
        initContainers:
          - {name: vault-gcp-auth, image: "example.com/vault-helper:1", env: *environment, volumeMounts: *mounts}
          - {name: vault-gcp-cycle, image: "example.com/vault-helper:1", env: *environment, volumeMounts: *mounts, restartPolicy: Always}
        containers:
          - {name: mesh-proxy, image: proxy}
          - {<<: *injected, name: main, image: api}
          - {name: sql-proxy, image: proxy, env: [{name: GOOGLE_APPLICATION_CREDENTIALS, value: /own.json}]}
    expect: {violations: []}

  - name: look-alikes of the Vault containers do not pass for them
    mutation: skipped
    patch:
      metadata: {annotations: {tenantgate.dev/credentials: vault}}
      spec:
        serviceAccountName: ledger
        initContainers: [{name: vault-gcp-auth, image: other}, {name: vault-gcp-cycle, image: "example.com/vault-helper:1"}]
        containers: [{name: main, image: api}]
    expect:
      allowed: false
      violations:
        - kind: K8sAppCredentials
          details:
            missing:
              - GOOGLE_APPLICATION_CREDENTIALS in container main
              - init container vault-gcp-auth
              - init container vault-gcp-cycle
              - the key's mount in container main
              - volume google-auth-token
              - volume vault-ca-vol
              - volume vault-gcp-token

  - name: with no address for Vault the pod is denied, and not started without a key
    inventory:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: vault, namespace: appconfigmgrv2-system}
        data: {vault-cluster-path: k8s-prod, gcp-vault-path: gcp-prod}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: a vault app also needs the ConfigMap vault}]
