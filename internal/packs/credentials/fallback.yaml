# No mutator runs while Gatekeeper is down. This denies the pods that would then start without credentials, so that
# their controllers recreate them. K8sAppCredentials evaluates the other rules.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: tenantgate-app-credentials
      annotations: {tenantgate.dev/follows: K8sAppCredentials}
    spec:
      failurePolicy: Fail
      # The policy is evaluated once for each app in the pod's namespace, which normally has one.
      paramKind: {apiVersion: appconfigmgr.cft.dev/v1alpha1, kind: AppEnvConfigTemplateV2}
      matchConstraints:
        namespaceSelector: {matchExpressions: [{key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}]}
        objectSelector: {matchExpressions: [{key: appconfigmgr.cft.dev/application, operator: Exists}]}
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE], resources: [pods]}
      matchConditions:
        - name: its-app
          expression: dyn(params).metadata.name == object.metadata.labels["appconfigmgr.cft.dev/application"]
      variables:
        - {name: app, expression: "dyn(params).?spec.orValue({})"}
        - {name: access, expression: 'variables.app.?auth.?gcpAccess.?accessType.orValue("")'}
        - name: services
          expression: variables.app.?services.orValue([]).filter(s, has(s.deploymentApp) && s.?deploymentApp == object.metadata.labels[?"app"])
        - name: containersWithKey
          expression: |-
            object.spec.containers.filter(c,
              c.?volumeMounts.orValue([]).exists(m, m.name == "google-auth-token") &&
              c.?env.orValue([]).exists(e, e.name == "GOOGLE_APPLICATION_CREDENTIALS")).map(c, c.name)
        - name: hasAccount
          expression: variables.services.all(s, s.?serviceAccount.orValue("") in ["", string(object.spec.?serviceAccountName.orValue("default"))])
        - name: hasSecretKey
          expression: |-
            variables.services.all(s,
              object.spec.?volumes.orValue([]).exists(v, v.name == "google-auth-token" && v.?secret.?secretName.orValue("") == "google-cloud-token") &&
              object.spec.containers.all(c, c.name in variables.containersWithKey || !(s.deploymentApp + "-").startsWith(c.name + "-")))
        - name: hasVaultKey
          expression: |-
            size(variables.containersWithKey) > 0 &&
            ["vault-gcp-auth", "vault-gcp-cycle"].all(name, object.spec.?initContainers.orValue([]).exists(c, c.name == name))
      validations:
        - expression: |-
            variables.hasAccount && (variables.access != "secret" || variables.hasSecretKey) && (variables.access != "vault" || variables.hasVaultKey) ||
            variables.excepted
          messageExpression: |-
            "The pod lacks what app " + object.metadata.labels["appconfigmgr.cft.dev/application"] + " gives it, because its mutators did not run. " +
            "Gatekeeper may be down, or still loading them. Try again, then read the app's Events. " +
            "Without the controller, write the mutators with `tenantgate install` or `render`; a vault app also needs the ConfigMap vault."
          reason: Forbidden
