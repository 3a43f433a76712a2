# Policies that put a Secret's values into every part of a verdict.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: quotesecrets}
spec:
  crd: {spec: {names: {kind: QuoteSecrets}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package quotesecrets

              secrets contains input.review.object if input.review.object.kind == "Secret"

              secrets contains input.review.oldObject if input.review.oldObject.kind == "Secret"

              secrets contains data.inventory.namespace[_].v1.Secret[_] if input.review.kind.kind == "ConfigMap"

              violation contains {"msg": msg, "details": {"secret": secret}} if {
                some secret in secrets
                print("printed", secret, json.marshal(secret))
                msg := sprintf("object %v", [secret])
              }

              violation contains {"msg": msg, "details": {decoded: true}} if {
                some secret in secrets
                decoded := base64.decode(secret.data[key])
                msg := sprintf("decoded %s: %s, %q, %s", [key, decoded, decoded, upper(decoded)])
              }

              violation contains {"msg": msg} if {
                some secret in secrets
                applied := json.unmarshal(secret.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"])
                msg := sprintf("applied %v", [applied.stringData])
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: QuoteSecrets
metadata: {name: quote}
spec:
  enforcementAction: warn
  match: {kinds: [{apiGroups: [""], kinds: [Secret, ConfigMap]}]}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: overwrite}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Secret]}]
  match: {name: mutated}
  location: data
  parameters: {assign: {value: {encoded: cmVwbGFjZW1lbnQ=}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: quote}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]
  validations:
    - expression: "false"
      messageExpression: "'native ' + object.data.plain"
    # The evaluation error quotes the missing key.
    - expression: "object.metadata.name != 'broken' || {'a': true}[object.data.encoded]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: quote}
spec: {policyName: quote, validationActions: [Warn]}
