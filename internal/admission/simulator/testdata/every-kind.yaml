# Policies that exercise each optimization: the mutator index, the excerpt, cached matches,
# lazy input, request-independent rules, shared CEL variables, and the handling of numbers.
apiVersion: templates.gatekeeper.sh/v1beta1
kind: ConstraintTemplate
metadata: {name: echo}
spec:
  crd:
    spec:
      names: {kind: Echo}
      validation:
        openAPIV3Schema:
          properties:
            word: {type: string, default: hello}
  targets:
    - target: admission.k8s.gatekeeper.sh
      libs:
        - |
          package lib.pods
          users(pod) = [c.securityContext.runAsUser | c := pod.spec.containers[_]]
      rego: |
        package echo
        import data.lib.pods
        violation[{"msg": msg, "details": {"users": pods.users(input.review.object)}}] {
          review := object.filter(input.review, ["kind", "name", "namespace", "operation", "userInfo", "namespaceObject"])
          msg := sprintf("%v %v %v old=%v", [input.parameters, review, pods.users(input.review.object), is_null(input.review.oldObject)])
        }
        violation[{"msg": msg}] {
          other := data.inventory.namespace[input.review.namespace].v1.Pod[name]
          msg := sprintf("beside %v %v", [name, pods.users(other)])
        }
        violation[{"msg": "twice", "ignored": n}] { n := [1, 2][_] }
        violation[{"details": "no msg"}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Echo
metadata: {name: scoped}
spec:
  enforcementAction: scoped
  scopedEnforcementActions:
    - {action: warn, enforcementPoints: [{name: validation.gatekeeper.sh}]}
    - {action: dryrun, enforcementPoints: [{name: "*"}]}
  match:
    namespaceSelector: {matchLabels: {actions-gateway.com/node-pool: pool-1}}
  parameters: {}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Echo
metadata: {name: by-labels}
spec:
  match:
    labelSelector: {matchLabels: {owner: shop}}
    namespaceSelector: {matchExpressions: [{key: actions-gateway.github.com/tenant, operator: Exists}]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Echo
metadata: {name: generated}
spec:
  match:
    source: Generated
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: tenant-2}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: grace}
spec:
  crd:
    spec:
      names: {kind: Grace}
      validation:
        openAPIV3Schema: {type: object, properties: {most: {type: integer}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      # On a DELETE, Gatekeeper's CEL driver clears the object that Rego is about to read, if it happens to run first.
      operations: [CREATE, UPDATE]
      code:
        - engine: K8sNativeValidation
          source:
            matchConditions: [{name: not-cache, expression: "!request.name.startsWith('cache')"}]
            variables:
              - {name: grace, expression: variables.anyObject.spec.terminationGracePeriodSeconds}
              - {name: images, expression: "variables.anyObject.spec.containers.map(c, c.image)"}
            validations:
              - expression: variables.grace + 1 <= variables.params.most
                messageExpression: "'grace ' + string(variables.grace) + ' in ' + namespaceObject.metadata.name"
              - expression: "variables.images.all(i, !i.endsWith(':latest'))"
                messageExpression: "request.userInfo.username + ': ' + variables.images.join(', ')"
              - {expression: oldObject == null, message: has an old object}
        - engine: Rego
          source:
            rego: |
              package grace
              violation[{"msg": "the Rego half never runs"}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Grace
metadata: {name: grace}
spec:
  enforcementAction: warn
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}
  parameters: {most: 30}
---
apiVersion: expansion.gatekeeper.sh/v1beta1
kind: ExpansionTemplate
metadata: {name: deployments}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment]}]
  templateSource: spec.template
  generatedGVK: {version: v1, kind: Pod}
---
apiVersion: expansion.gatekeeper.sh/v1beta1
kind: ExpansionTemplate
metadata: {name: daemonsets}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [DaemonSet]}]
  templateSource: spec.template
  enforcementAction: dryrun
  generatedGVK: {version: v1, kind: Pod}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: grace}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {namespaces: [tenant-0, tenant-1, tenant-2]}
  location: spec.terminationGracePeriodSeconds
  parameters: {assign: {value: 60}}
---
# It matches only once the AssignMetadata below has run, in the second pass.
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: hostname}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}]
  match: {labelSelector: {matchLabels: {owner: shop}}, namespaces: [tenant-*], excludedNamespaces: [tenant-3]}
  location: spec.hostname
  parameters: {assign: {fromMetadata: {field: name}}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: sidecar-policy}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: web-*}
  location: "spec.containers[name: sidecar].imagePullPolicy"
  parameters:
    assign: {value: Always}
    pathTests: [{subPath: "spec.containers[name: sidecar]", condition: MustExist}]
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: whole-spec}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Service]}]
  match: {namespaces: [tenant-4]}
  location: spec
  parameters: {assign: {value: {type: ClusterIP}}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: within-spec}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Service]}]
  match: {namespaceSelector: {matchLabels: {actions-gateway.github.com/tenant: "true"}}}
  location: spec.sessionAffinity
  parameters: {assign: {value: ClientIP}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: owner}
spec:
  match: {namespaceSelector: {matchLabels: {actions-gateway.com/node-pool: pool-0}}}
  location: metadata.labels.owner
  parameters: {assign: {value: shop}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: note}
spec:
  match: {scope: Cluster, namespaceSelector: {matchLabels: {team: search}}}
  location: metadata.annotations."example.com/a~b"
  parameters: {assign: {value: noted}}
---
apiVersion: mutations.gatekeeper.sh/v1alpha1
kind: AssignImage
metadata: {name: tag}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {source: Generated}
  location: "spec.containers[name: *].image"
  parameters: {assignTag: ":stable"}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: no-spot}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: spec.tolerations
  parameters: {operation: prune, values: {fromList: [{key: spot, operator: Exists}]}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: census}
spec:
  crd:
    spec:
      names: {kind: Census}
      validation:
        openAPIV3Schema: {type: object, properties: {prefix: {type: string}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package census
        lasting_names[name] { data.inventory.cluster.v1.Namespace[name]; startswith(name, input.parameters.prefix) }
        lasting_pods = {name: pod | pod := data.inventory.namespace[_].v1.Pod[name]}
        lasting_count = size(lasting_pods)
        lasting_undefined { data.inventory.cluster.v1.Node[_] }
        size(collection) = count(collection)

        by_key = data.inventory.cluster.v1.Namespace[input.review.namespace].metadata.name
        by_else = "none" { lasting_undefined } else = input.review.name
        by_function = own(lasting_count)
        own(number) = [number, input.review.name]
        by_whole_input = [lasting_count, object.get(input, ["review", "name"], "")]
        by_one_body[name] { lasting_names[name] }
        by_one_body[name] { name := input.review.name }
        by_clock = [lasting_count, time.now_ns() > 0]
        parameters_only = input.parameters.prefix

        violation[{"msg": msg}] {
          not lasting_undefined
          msg := sprintf("%v", [[lasting_names, lasting_count, by_else, by_function, by_whole_input, by_one_body, by_clock]])
        }
        violation[{"msg": by_key}] { lasting_pods[_].metadata.namespace == by_key }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Census
metadata: {name: every-tenant}
spec:
  parameters: {prefix: tenant}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Census
metadata: {name: one-tenant}
spec:
  parameters: {prefix: tenant-1}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: mocking}
spec:
  crd: {spec: {names: {kind: Mocking}, validation: {openAPIV3Schema: {type: object, properties: {prefix: {type: string}}}}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package mocking
        names[name] { data.inventory.cluster.v1.Namespace[name]; startswith(name, object.get(input.parameters, "prefix", "")) }
        own = input.review.object.metadata.name
        violation[{"msg": msg}] {
          namespace := input.review.namespace
          mocked := [names, own] with input.parameters.prefix as namespace with input.review.object.metadata.name as "mock"
          msg := sprintf("%v", [[mocked, names, own]])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Mocking
metadata: {name: everywhere}
spec: {parameters: {prefix: tenant}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: merging}
spec:
  crd: {spec: {names: {kind: Merging}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package merging
        violation[{"msg": msg}] {
          merged := object.union_n([{"metadata": {"owner": "nobody"}}, {"metadata": input.review.object.metadata}])
          msg := sprintf("%v", [[merged, input.review.object.metadata]])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Merging
metadata: {name: everywhere}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: reading}
spec:
  crd: {spec: {names: {kind: Reading}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package reading
        meta = input.review.object.metadata
        wrapped = {"m": input.review.object.metadata}
        results["patch"] = json.patch(wrapped, [{"op": "add", "path": "/m/labels/new", "value": meta}, {"op": "remove", "path": "/m/name"}])
        results["remove"] = [json.remove(wrapped, ["m/labels/app"]), object.remove(meta, meta.labels)]
        results["filter"] = object.filter(wrapped, wrapped)
        results["union"] = [object.union({"m": {"a": 1}}, wrapped), object.union(wrapped, {"m": {"labels": {"a": 1}}})]
        results["subset"] = object.subset(wrapped, {"m": {"labels": meta.labels}})
        results["walk"] = {path | walk(meta, [path, _])}
        results["encode"] = [json.marshal(meta), yaml.marshal(meta), urlquery.encode_object(meta.labels)]
        results["compare"] = [count({meta, wrapped.m, meta.labels}), sort([meta, meta.labels]), type_name(meta), object.keys(input)]
        results["unify"] = name { {"app": name, "team": _} = meta.labels }
        violation[{"msg": sprintf("%v", [results]), "details": meta}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Reading
metadata: {name: everywhere}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: filtering}
spec:
  crd: {spec: {names: {kind: Filtering}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package filtering
        violation[{"msg": sprintf("%v", [json.filter(input, ["review/object/metadata/labels"])])}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Filtering
metadata: {name: everywhere}
