# Each policy makes the verdict on one object depend on others.
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: strict-tier}
spec:
  match:
    kinds: [{apiGroups: [""], kinds: [Namespace]}]
    labelSelector: {matchLabels: {tier: strict}}
  location: 'metadata.labels."pod-security.kubernetes.io/enforce"'
  parameters: {assign: {value: baseline}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: distinct}
spec:
  crd: {spec: {names: {kind: Distinct}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package distinct

        violation[{"msg": sprintf("%s listens on this port", [name])}] {
          theirs := data.inventory.namespace[input.review.namespace].v1.Service[name].spec.ports[_]
          name != input.review.name
          theirs == input.review.object.spec.ports[_]
        }

        violation[{"msg": sprintf("%s runs this image", [name])}] {
          other := data.inventory.namespace[input.review.namespace].v1.Pod[name]
          other.metadata.uid != input.review.object.metadata.uid
          other.spec.containers[_].image == input.review.object.spec.containers[_].image
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Distinct
metadata: {name: distinct}
spec: {match: {kinds: [{apiGroups: [""], kinds: [Pod, Service]}]}}
