# METADATA
# description: The namespace's pools, and the parts of a request that the placement rules evaluate.
package lib.placement

import data.lib.request
import data.lib.workload

# METADATA
# description: The namespace's pool. It is undefined where the namespace is not pinned.
pool := name if {
	labels := request.namespace.metadata.labels
	input.parameters.tenantValue in {labels[input.parameters.tenantLabel], "*"}
	name := labels[input.parameters.poolLabel]
	name != ""
}

# METADATA
# description: The pools that a pod may select instead of its namespace's pool.
alternate_pools := request.read_list(input.parameters, ["alsoAllowed", pool])

# METADATA
# description: Every pool that the namespace's pods may run on.
pools := array.concat([pool], alternate_pools)

# METADATA
# description: The keys of the taints that reserve pools.
taint_keys := array.concat([input.parameters.taintKey], request.read_list(input.parameters, ["formerTaintKeys"]))

# METADATA
# description: The tolerations that the mutators inject.
injected_tolerations := [{"key": key, "operator": "Exists"} | some key in taint_keys]

# METADATA
# description: Whether the mutators inject placement into this kind. For other workloads they mutate the pods.
is_injected_kind if {
	input.review.object.kind in {"Pod", "DaemonSet"}
	not workload.is_custom
}

# METADATA
# description: The path of each part of the object that has a pod's placement fields.
pod_spec_paths := {["spec"]} if {
	workload.is_pod
} else := _custom_paths if {
	workload.is_custom
} else := {split(concat("", [workload.prefix, "spec"]), ".")}

_custom_paths contains path if {
	some line in split(input.parameters.workloadPlaces, "\n")
	[group, kind, pattern] := split(line, " ")
	kind == input.review.object.kind
	startswith(input.review.object.apiVersion, concat("", [group, "/"]))
	some path in _expand_wildcard([_split_path(part) | some part in split(pattern, "[]")])
}

# METADATA
# description: |
#   The path of a runner set's listener pod spec, if it has one. The controller creates
#   that pod in its own namespace, where no mutator injects the tenant's pool.
listener_path := ["spec", "listenerTemplate", "spec"] if {
	input.review.object.kind == "AutoscalingRunnerSet"
	startswith(input.review.object.apiVersion, "actions.github.com/")
	input.review.object.spec.listenerTemplate.spec != null
}

_split_path(text) := [segment | some segment in split(text, "."); segment != ""]

_expand_wildcard(parts) := parts if count(parts) == 1

_expand_wildcard(parts) := [array.concat(item, parts[1]) |
	some i, _ in request.read_list(input.review.object, parts[0])
	item := array.concat(parts[0], [i])
] if {
	count(parts) == 2
}

# METADATA
# description: The value of field under path, or null.
read_field(path, field) := object.get(input.review.object, array.concat(path, field), null)

# METADATA
# description: The pool that the pod spec at path selects, or null.
read_selected_pool(path) := read_field(path, ["nodeSelector", input.parameters.poolKey])

# METADATA
# description: path in the format of violation messages, such as spec.templates[0].
format_path(path) := regex.replace(concat(".", [sprintf("%v", [segment]) | some segment in path]), `\.(\d+)`, "[$1]")

# METADATA
# description: value in the format of violation messages.
format_value(value) := "not set" if {
	value == null
} else := sprintf("%q", [value]) if {
	is_string(value)
} else := sprintf("%v", [value])

# METADATA
# description: |
#   Whether the whole pod is evaluated, as on CREATE, in audit, and on a workload update that changes the template. No
#   other update may be blocked by existing violations.
# scope: document
evaluates_whole_pod if request.operation in {"CREATE", "AUDIT"}

evaluates_whole_pod if {
	request.operation == "UPDATE"
	not workload.is_pod
	not _is_template_unchanged
}

# METADATA
# description: Whether toleration is evaluated, because the whole pod is or because the update adds it.
# scope: document
is_new_toleration(_) if evaluates_whole_pod

is_new_toleration(toleration) if {
	request.operation == "UPDATE"
	workload.is_pod
	not _get_toleration_key(toleration) in _old_tolerations
}

_old_tolerations contains _get_toleration_key(toleration) if some toleration in input.review.oldObject.spec.tolerations

# tolerationSeconds may be edited on a running pod, and adds nothing.
_get_toleration_key(toleration) := [object.get(toleration, field, "") |
	some field in ["key", "operator", "value", "effect"]
]

_is_template_unchanged if {
	not workload.is_custom
	workload.template == workload.read_template(input.review.oldObject)
}

# An operator updates the spec of its own objects, so only the placement fields are compared.
_is_template_unchanged if {
	workload.is_custom
	not _listener_changed
	every path in pod_spec_paths {
		every field in ["affinity", "nodeName", "nodeSelector", "tolerations"] {
			previous := object.get(input.review.oldObject, array.concat(path, [field]), null)
			read_field(path, [field]) == previous
		}
	}
}

# The mutators inject placement into a DaemonSet on every update, even one that only removes a finalizer.
_is_template_unchanged if {
	is_injected_kind
	pool
	_remove_placement(workload.template) == _remove_placement(workload.read_template(input.review.oldObject))
}

# Any change counts, since the listener pod is not evaluated as the tenant's when it is created.
_listener_changed if {
	listener_path
	previous := object.get(input.review.oldObject, ["spec", "listenerTemplate"], null)
	input.review.object.spec.listenerTemplate != previous
}

_remove_placement(template) := {
	"metadata": object.get(template, "metadata", {}),
	"otherFields": object.remove(template.spec, ["nodeSelector", "tolerations"]),
	"nodeSelector": object.remove(object.get(template, ["spec", "nodeSelector"], {}), [input.parameters.poolKey]),
	"tolerations": [toleration |
		some toleration in template.spec.tolerations
		not toleration in injected_tolerations
	],
}
