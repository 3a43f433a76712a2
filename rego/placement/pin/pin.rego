# METADATA
# title: Node pool pin
# description: >-
#   Denies a pod of a pinned namespace that does not select the namespace's node pool and tolerate its taint, and a
#   tenant's pod that names its node. A runner set's listener template must select the pool itself.
# custom:
#   kind: K8sNodePoolPin
#   constraint: node-pool-pin
#   version: 1.2.0
#   part: nodeName
#   parameters: [tenantLabel, tenantValue, poolLabel, poolKey, taintKey, formerTaintKeys, alsoAllowed, workloadPlaces]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: $workloadKinds
#     namespaceSelector: $tenants
package placement.pin

import data.lib.exception
import data.lib.placement
import data.lib.request
import data.lib.workload

violation contains result if {
	not _is_compliant_pod
	some result in _violations
}

# Nearly every request is a correctly mutated Pod, which violates no rule below. This fast path skips those rules.
_is_compliant_pod if {
	input.review.object.apiVersion == "v1"
	input.review.object.kind == "Pod"
	spec := input.review.object.spec
	spec.nodeSelector[input.parameters.poolKey] == placement.pool
	not "nodeName" in object.keys(spec)
	not input.parameters.formerTaintKeys[0]
	is_array(spec.tolerations)
	{"key": input.parameters.taintKey, "operator": "Exists"} in spec.tolerations
}

_violations contains {"msg": message, "details": {"field": field, "pool": placement.pool}} if {
	pools := placement.pools
	some path in placement.pod_spec_paths
	selected := placement.read_selected_pool(path)
	not selected in pools
	_is_effective_selector(path, selected)
	placement.evaluates_whole_pod
	not exception.applies

	field := sprintf("%s.nodeSelector[%q]", [placement.format_path(path), input.parameters.poolKey])
	remediation := _format_remediation(path, selected)
	message := sprintf(
		"%s is %s, but namespace %s is pinned to pool %q. %s",
		[field, placement.format_value(selected), input.review.namespace, placement.pool, remediation],
	)
}

# Without the toleration, the pod would select its pool but could not be scheduled there.
_violations contains {"msg": message, "details": {"field": field, "pool": placement.pool}} if {
	placement.is_injected_kind
	missing := [toleration.key | some toleration in placement.injected_tolerations; not toleration in _tolerations]
	missing != []
	request.operation != "AUDIT"
	some path in placement.pod_spec_paths
	placement.read_selected_pool(path) in placement.pools
	placement.evaluates_whole_pod
	not exception.applies

	field := sprintf("%s.tolerations", [placement.format_path(path)])
	message := sprintf(
		"%s lacks {key: %s, operator: Exists}, so the pod could not run on pool %q. %s",
		[field, missing[0], placement.pool, "The mutator that adds it did not run. Add it yourself, or try again."],
	)
}

# The mutator adds the toleration on every update, so that an unchanged Pod can be applied again.
_violations contains {"msg": message, "details": {"field": "spec.tolerations", "pool": placement.pool}} if {
	request.operation == "UPDATE"
	workload.is_pod
	not placement.read_selected_pool(["spec"]) in placement.pools
	placement.read_field(["spec"], ["nodeName"]) in {"", null}
	not workload.template.metadata.deletionTimestamp
	_adds_pool_toleration
	not exception.applies

	message := sprintf(
		"This pod is not scheduled yet and does not select pool %q, and an update lets it onto other pools. %s",
		[placement.pool, "It predates the pin or a relabel: delete it and create it again."],
	)
}

_violations contains {"msg": message, "details": {"field": field}} if {
	some path in placement.pod_spec_paths
	node := placement.read_field(path, ["nodeName"])
	not node in {"", null}
	placement.evaluates_whole_pod
	not _is_scheduled
	not _may_name_node

	field := sprintf("%s.nodeName", [placement.format_path(path)])
	message := sprintf(
		"%s is %s, which skips the scheduler and so every taint that reserves a pool. %s",
		[field, placement.format_value(node), "Remove it, and select the node by label."],
	)
}

_may_name_node if exception.applies_to("nodeName")

_adds_pool_toleration if {
	some toleration in _tolerations
	toleration.key in placement.taint_keys
	placement.is_new_toleration(toleration)
}

_is_effective_selector(_, _) if placement.is_injected_kind

_is_effective_selector(path, _) if path == placement.listener_path

_is_effective_selector(_, selected) if _is_author_selected(selected)

# With alsoAllowed pools, no mutator overwrites the author's selector.
_is_author_selected(selected) if {
	placement.alternate_pools != []
	selected != null
}

_tolerations := request.read_list(workload.template, ["spec", "tolerations"])

# Every running pod has a nodeName.
_is_scheduled if {
	workload.is_pod
	request.operation == "AUDIT"
}

_format_remediation(path, selected) := concat(" ", [
	"The listener runs in its controller's namespace, where no mutator sets it.",
	sprintf("Select %s, and tolerate %s.", [concat(" or ", placement.pools), concat(" and ", placement.taint_keys)]),
	"The controller's namespace must be in placement.exemptNamespaces.",
]) if {
	path == placement.listener_path
} else := sprintf("Leave it out, or select one of %s.", [concat(", ", placement.pools)]) if {
	_is_author_selected(selected)
} else := "It predates the pin or a relabel. Restart its workload, or delete and create it again." if {
	request.operation == "AUDIT"
} else := concat(" ", [
	"The mutator that sets it did not run. Try again; if the pool is new, add its mutator with",
	"`tenantgate install`, or with `tenantgate render` and `kubectl apply -R -f assign/`.",
])
