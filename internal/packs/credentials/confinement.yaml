# These restrict the controller's ServiceAccount to its own mutators and Secrets, because a mutator can rewrite any
# pod, and a token Secret can belong to any ServiceAccount.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: tenantgate-confine-credentials-mutators}
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - {apiGroups: [mutations.gatekeeper.sh], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE, DELETE], resources: [assign, assignmetadata]}
      matchConditions: &controller
        - {name: controller, expression: request.userInfo.username == "system:serviceaccount:tenantgate-system:tenantgate-credentials"}
      variables:
        - &protectedNamespaces {name: protectedNamespaces, expression: $protectedNamespaces}
        # The complete entries that may be injected into an app's pod.
        - {name: keyMount, expression: $keyMount}
        - {name: keyVariable, expression: $keyVariable}
        - {name: volumes, expression: $volumes}
        - {name: initContainers, expression: $initContainers}
        # The controller may delete objects that it may no longer write, for example after a settings change.
        - &isDelete {name: isDelete, expression: request.operation == "DELETE"}
        - &target {name: target, expression: "variables.isDelete ? dyn(oldObject) : dyn(object)"}
        - &appNamespace {name: appNamespace, expression: 'variables.target.metadata.?labels[?"tenantgate.dev/app-namespace"].orValue("")'}
        - {name: spec, expression: dyn(object).spec}
        - {name: location, expression: 'variables.spec.?location.orValue("")'}
        - {name: value, expression: variables.spec.parameters.assign.value}
        - name: setsAccount
          expression: variables.location == "spec.serviceAccountName" && type(variables.value) == string
        - name: setsMarker
          expression: variables.location == 'metadata.annotations."tenantgate.dev/credentials"' && variables.value in ["secret", "vault"]
        - name: setsMount
          expression: |-
            variables.location.matches(r'^spec\.containers\[name: (\*|"[-a-z0-9]+")\]\.volumeMounts\[name: "google-auth-token"\]$') &&
            variables.value == variables.keyMount
        - name: setsVariable
          expression: |-
            variables.location.matches(r'^spec\.containers\[name: (\*|"[-a-z0-9]+")\]\.env\[name: "GOOGLE_APPLICATION_CREDENTIALS"\]$') &&
            variables.value == variables.keyVariable
        - name: setsVolume
          expression: |-
            variables.volumes.exists(volume, variables.location == 'spec.volumes[name: "' + volume.name + '"]' && variables.value == volume)
        # Only the values of four environment variables differ between apps.
        - name: setsInitContainer
          expression: |-
            variables.initContainers.exists(expected, variables.location == 'spec.initContainers[name: "' + expected.name + '"]' &&
              size(variables.value) == size(expected) &&
              expected.all(field, field in variables.value && (field == "env" || variables.value[field] == expected[field])) &&
              variables.value.env.map(e, e.name) == expected.env.map(e, e.name) &&
              variables.value.env.all(e, e in expected.env ||
                e.name in ["VAULT_ADDR", "INIT_K8S_KEYPATH", "INIT_K8S_ROLE", "INIT_GCP_KEYPATH"] && size(e) == 2 && has(e.value)))
      validations:
        - expression: |-
            variables.target.metadata.name.startsWith("tenantgate-app-") && variables.appNamespace != "" &&
            (oldObject == null || dyn(oldObject).metadata.?labels[?"tenantgate.dev/app-namespace"].orValue("") == variables.appNamespace)
          message: The credentials controller may only touch mutators that have the label tenantgate.dev/app-namespace and a name that starts with tenantgate-app-.
          reason: Forbidden
        # A label value cannot contain the * of a glob.
        - expression: |-
            variables.isDelete ||
            variables.spec.?match.?namespaces.orValue([]) == [variables.appNamespace] && !(variables.appNamespace in variables.protectedNamespaces)
          message: The credentials controller may only write mutators that match the one namespace in their label, and no system namespace.
          reason: Forbidden
        - expression: |-
            variables.isDelete ||
            variables.spec.?match.?labelSelector.?matchLabels[?"appconfigmgr.cft.dev/application"].hasValue() && (request.kind.kind == "Assign"
              ? variables.spec.?applyTo.orValue([]) == [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"], "operations": ["CREATE"]}]
              : variables.spec.?match.?kinds.orValue([]) == [{"apiGroups": [""], "kinds": ["Pod"]}])
          message: The credentials controller may only write mutators for new Pods that have the label appconfigmgr.cft.dev/application.
          reason: Forbidden
        - expression: |-
            variables.isDelete ||
            variables.spec.?parameters.?assign.orValue({}).map(field, field) == ["value"] &&
              (variables.setsAccount || variables.setsMarker || variables.setsMount || variables.setsVariable ||
                variables.setsVolume || variables.setsInitContainer)
          message: The credentials controller may only write the account, volumes, mount, variable, containers and annotation of the credentials pack.
          reason: Forbidden

  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: tenantgate-confine-credentials-secrets}
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], scope: "*", operations: [CREATE, UPDATE, DELETE], resources: [secrets]}
      matchConditions: *controller
      variables: [*protectedNamespaces, *isDelete, *target, *appNamespace]
      validations:
        - expression: variables.target.metadata.name in ["google-cloud-token", "vault-ca"] && variables.appNamespace == request.namespace
          message: The credentials controller may only touch its own copies, which have the label tenantgate.dev/app-namespace.
          reason: Forbidden
        - expression: variables.isDelete || object.type == "Opaque" && !(request.namespace in variables.protectedNamespaces)
          message: The credentials controller may only write Opaque Secrets outside the system namespaces.
          reason: Forbidden
