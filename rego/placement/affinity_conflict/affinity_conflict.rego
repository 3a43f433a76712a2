# METADATA
# title: Pool affinity conflict
# description: >-
#   Warns of a pod that requests a pool other than its namespace's, by a selector that is overwritten or by required
#   node affinity that would keep it Pending.
# custom:
#   kind: K8sPoolAffinityConflict
#   constraint: pool-affinity-conflict
#   version: 1.2.0
#   warnOnly: true
#   parameters: [tenantLabel, tenantValue, poolLabel, poolKey, taintKey, formerTaintKeys, alsoAllowed, workloadPlaces]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: $workloadKinds
#     namespaceSelector: $pinned
package placement.affinity_conflict

import data.lib.exception
import data.lib.placement

_required_affinity_path := ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"]

violation contains {"msg": message, "details": {"field": field, "pool": pool}} if {
	some path in placement.pod_spec_paths
	terms := placement.read_field(path, _required_affinity_path).nodeSelectorTerms
	pool := _get_effective_pool(path)
	every term in terms {
		_excludes_pool(term, pool)
	}
	placement.evaluates_whole_pod
	not exception.applies

	field := concat(".", array.concat([placement.format_path(path)], _required_affinity_path))
	message := sprintf(
		"%s has no term that allows pool %q, to which this namespace is pinned, so the pod would stay Pending. %s",
		[field, pool, "Allow that pool, or drop the requirement."],
	)
}

violation contains {"msg": message, "details": {"field": field, "pool": placement.pool}} if {
	placement.alternate_pools == []
	some path in placement.pod_spec_paths
	not _is_listener(path)
	requested_pool := _get_requested_pool(path)
	not requested_pool in {placement.pool, null}
	placement.evaluates_whole_pod
	not exception.applies

	field := sprintf("%s.nodeSelector[%q]", [placement.format_path(path), input.parameters.poolKey])
	message := sprintf(
		"%s asks for pool %s, and is overwritten with %q, to which this namespace is pinned. %s",
		[field, placement.format_value(requested_pool), placement.pool, _remediation],
	)
}

# No mutator overwrites a listener's selector. The pin policy denies an invalid one.
_is_listener(path) if path == placement.listener_path

_remediation := "A pod that needs that pool's nodes stays Pending. Remove it, or have the pool allowed."

_get_effective_pool(path) := placement.read_selected_pool(path) if {
	placement.read_selected_pool(path) in placement.alternate_pools
} else := placement.pool

_get_requested_pool(path) := placement.read_selected_pool(path) if not placement.is_injected_kind

# A Pod or DaemonSet is mutated before validation, so only kubectl's annotation has the author's selector.
_get_requested_pool(path) := object.get(applied, selector_path, null) if {
	placement.is_injected_kind
	selector_path := array.concat(path, ["nodeSelector", input.parameters.poolKey])
	applied := json.unmarshal(input.review.object.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"])
}

_excludes_pool(term, pool) if {
	some requirement in term.matchExpressions
	requirement.key == input.parameters.poolKey
	not _allows_pool(requirement, pool)
}

# The scheduler matches no node with an empty term.
_excludes_pool(term, _) if {
	not term.matchExpressions[0]
	not term.matchFields[0]
}

_allows_pool(requirement, _) if requirement.operator == "Exists"

_allows_pool(requirement, pool) if {
	requirement.operator == "In"
	pool in requirement.values
}

_allows_pool(requirement, pool) if {
	requirement.operator == "NotIn"
	not pool in object.get(requirement, "values", [])
}

_allows_pool(requirement, pool) if {
	requirement.operator == "Gt"
	_parse_integer(pool) > _parse_integer(requirement.values[0])
}

_allows_pool(requirement, pool) if {
	requirement.operator == "Lt"
	_parse_integer(pool) < _parse_integer(requirement.values[0])
}

# to_number alone would take 1.5 and 1e3, which the scheduler does not.
_parse_integer(text) := to_number(regex.find_all_string_submatch_n(`^0*([0-9]+)$`, text, 1)[0][1])
