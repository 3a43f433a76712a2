apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [namespaces.yaml, secret-app.yaml]
base:
  apiVersion: v1
  kind: Pod
  metadata:
    name: web
    namespace: shop
    labels: {appconfigmgr.cft.dev/application: shop, app: web-1}
  spec:
    containers: [{name: web, image: web}]
cases:
  - name: the pod gets the account, the volume, the mount and the variable
    expect:
      violations: []
      object:
        metadata: {annotations: &marker {tenantgate.dev/credentials: secret}}
        spec:
          serviceAccountName: shop
          volumes: [&volume {name: google-auth-token, secret: {secretName: google-cloud-token}}]
          containers:
            - name: web
              volumeMounts: [&mount {name: google-auth-token, mountPath: /var/run/secrets/google/token, readOnly: true}]
              env: [&variable {name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/run/secrets/google/token/key.json}]

  - name: only the service's own container gets the key
    patch:
      spec:
        initContainers: [{name: web, image: migrate}]
        containers: [{name: w, image: w}, {name: web-1, image: web}, {name: web-10, image: web}, {name: worker, image: worker}]
    expect:
      violations: []
      object:
        spec:
          initContainers: [{env: null}]
          containers: [{env: null}, {env: [*variable], volumeMounts: [*mount]}, {env: null}, {env: null}]

  - name: a service that names no account keeps the pod's
    patch:
      metadata: {labels: {app: worker}}
      spec: {serviceAccountName: own, containers: [{name: worker, image: worker}]}
    expect:
      violations: []
      object: {spec: {serviceAccountName: own, containers: [{env: [*variable]}]}}

  - name: entries of the same names are replaced whole, and the others stay
    patch:
      spec:
        serviceAccountName: own
        volumes: [{name: google-auth-token, emptyDir: {}}, {name: cache, emptyDir: {}}]
        containers:
          - name: web
            image: web
            volumeMounts: [{name: google-auth-token, mountPath: /old, subPath: old}, {name: cache, mountPath: /cache}]
            env:
              - {name: GOOGLE_APPLICATION_CREDENTIALS, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              - {name: PORT, value: "80"}
    expect:
      violations: []
      object:
        spec:
          serviceAccountName: shop
          volumes: [{emptyDir: null, secret: {secretName: google-cloud-token}}, {name: cache}]
          containers:
            - volumeMounts: [{mountPath: /var/run/secrets/google/token, subPath: null}, {name: cache}]
              env: [{value: /var/run/secrets/google/token/key.json, valueFrom: null}, {name: PORT}]

  - name: a second variable of the name would win, so it is denied
    patch:
      spec:
        containers:
          - {name: web, image: web, env: [*variable, {name: GOOGLE_APPLICATION_CREDENTIALS, value: /other.json}]}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, details: {missing: [GOOGLE_APPLICATION_CREDENTIALS in container web]}}]

  - name: mounts that would hide the key are named
    patch:
      spec:
        volumes: [{name: mine, emptyDir: {}}]
        containers:
          - name: web
            image: web
            volumeMounts:
              - {name: mine, mountPath: /var/run/secrets/google/token/}
              - {name: mine, mountPath: /var/run/secrets/google/token/key.json, subPath: key.json}
              - {name: mine, mountPath: /var/run/secrets/google/token-2}
          - {name: other, image: other, volumeMounts: [{name: mine, mountPath: /var/run/secrets/google/token}]}
    expect:
      allowed: false
      violations:
        - {kind: K8sAppCredentials, message: "spec.containers[0].volumeMounts[0] mounts volume mine at /var/run/secrets/google/token/, where app shop puts its key."}
        - {kind: K8sAppCredentials, details: {field: "spec.containers[0].volumeMounts[1]"}}

  - name: two containers that fit the service are denied
    patch: {spec: {containers: [{name: web, image: web}, {name: web-1, image: web}]}}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: Containers web and web-1 each fit the service web-1}]

  - name: no container is invented, and the author is warned
    patch: {spec: {containers: [{name: main, image: web}]}}
    expect:
      allowed: true
      object: {spec: {containers: [{name: main, env: null}]}}
      violations: [{kind: K8sAppKeyUnused, action: warn, message: none is named web or web-1}]

  - name: a pod of no service gets nothing, and the author is warned
    patch: {metadata: {labels: {app: null}}}
    expect:
      allowed: true
      mutated: false
      violations: [{kind: K8sAppKeyUnused, action: warn, details: {expected: [web-1, worker]}}]

  - name: a pod that does not ask is left alone
    patch: {metadata: {labels: {appconfigmgr.cft.dev/application: null}}}
    expect: {mutated: false, violations: []}

  - name: an app of another namespace serves nobody here
    patch: {metadata: {namespace: vacant}}
    expect:
      allowed: false
      mutated: false
      violations: [{kind: K8sAppCredentials, message: namespace vacant has no AppEnvConfigTemplateV2 of that name}]

  - name: a pod that the mutators missed is denied, whatever its marker says
    mutation: skipped
    patch: {metadata: {annotations: *marker}}
    expect:
      allowed: false
      violations:
        - kind: K8sAppCredentials
          message: Its mutators did not run
          details:
            missing:
              - GOOGLE_APPLICATION_CREDENTIALS in container web
              - service account shop
              - the key's mount in container web
              - volume google-auth-token

  - name: a marker of the wrong type is denied, since no mutator can replace it
    patch: {metadata: {annotations: {tenantgate.dev/credentials: vault}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, details: {missing: [annotation tenantgate.dev/credentials=secret]}}]

  - name: a pod that brings everything needs no mutator
    mutation: skipped
    patch:
      metadata: {annotations: *marker}
      spec:
        serviceAccount: shop
        volumes: [*volume]
        containers: [{name: web, image: web, volumeMounts: [*mount], env: [*variable]}]
    expect: {violations: []}

  - name: another Secret under the volume's name is denied
    mutation: skipped
    patch:
      metadata: {annotations: *marker}
      spec:
        serviceAccountName: shop
        volumes: [{name: google-auth-token, secret: {secretName: other}}]
        containers: [{name: web, image: web, volumeMounts: [*mount], env: [*variable]}]
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, details: {missing: [volume google-auth-token]}}]

  - name: a pod older than its app can drop a finalizer
    operation: UPDATE
    oldPatch: {metadata: {finalizers: [example.com/hold]}}
    patch: {metadata: {finalizers: null}}
    expect:
      violations: []
      object: {spec: {volumes: null, containers: [{env: null}]}}

  - name: audit reports a pod older than its app
    audit: true
    expect:
      violations: [{kind: K8sAppCredentials, message: Restart its workload}]

  - name: an app with no access only sets the account
    inventory:
      - apiVersion: appconfigmgr.cft.dev/v1alpha1
        kind: AppEnvConfigTemplateV2
        metadata: {name: shop, namespace: vacant}
        spec: {services: [{deploymentApp: web-1, serviceAccount: plain}]}
    patch: {metadata: {namespace: vacant}}
    expect:
      violations: []
      object: {spec: {serviceAccountName: plain, volumes: null}}

  - name: an app of an unknown type that got past admission serves no pod
    inventory:
      - apiVersion: appconfigmgr.cft.dev/v1alpha1
        kind: AppEnvConfigTemplateV2
        metadata: {name: shop, namespace: vacant}
        spec: {auth: {gcpAccess: {accessType: Secret}}}
    patch: {metadata: {namespace: vacant}}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: App shop has an accessType other than secret and vault}]
