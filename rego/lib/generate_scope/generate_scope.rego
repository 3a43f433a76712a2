# METADATA
# description: Namespaces of a generate rule that do not match the scope of its kinds, or of its Policy.
package lib.generate_scope

import data.lib.generate

# METADATA
# description: Pairs of field path and reason.
# scope: document
field_errors contains [concat(".", array.concat([parent], path)), reason] if {
	some parent, pattern in generate.patterns
	some path in _list_namespace_fields(pattern.spec)
	reason := _find_namespace_error(pattern.spec, generate.read_string(pattern.spec, path))
}

field_errors contains [concat(".", [parent, "cloneList.kinds"]), reason] if {
	reason := "mixes namespaced and cluster-scoped kinds. Give each scope a rule of its own."
	some parent, pattern in generate.patterns
	_list_scopes(pattern.spec) == {true, false}
}

field_errors contains [concat(".", [parent, field]), reason] if {
	_policy_namespace
	some parent, pattern in generate.patterns
	some field, target in generate.find_targets(pattern.spec)
	target.namespaced == false

	reason := sprintf("is %s, which is cluster-scoped, so a Policy cannot make it. Use a ClusterPolicy.", [target.kind])
}

# Offline a Policy may have no namespace, and kubectl would put it in default.
_policy_namespace := [name | some name in [object.get(input.review, "namespace", ""), "default"]; name != ""][0] if {
	input.review.object.kind == "Policy"
}

_list_scopes(pattern) := {target.namespaced | some target in generate.find_targets(pattern)}

# Kyverno lets a cloneList of cluster-scoped kinds name a target namespace.
_list_namespace_fields(pattern) := [["cloneList", "namespace"]] if {
	generate.find_clone_kinds(pattern) != []
	_list_scopes(pattern) == {false}
} else := [["namespace"], ["cloneList", "namespace"]] if {
	generate.find_clone_kinds(pattern) != []
} else := [["namespace"], ["clone", "namespace"]] if {
	_policy_namespace
	generate.read_string(pattern, ["clone", "name"]) != ""
} else := [["namespace"]]

_find_namespace_error(pattern, namespace) := reason if {
	namespace != _policy_namespace
	_list_scopes(pattern) != {false}

	reason := sprintf(
		"is %q, but a Policy reaches only its own namespace. Write %q, or use a ClusterPolicy.",
		[namespace, _policy_namespace],
	)
}

_find_namespace_error(pattern, "") := sprintf("is empty, but %s is namespaced. Name a namespace.", [kind]) if {
	not _policy_namespace
	_list_scopes(pattern) == {true}
	kind := _find_kind_by_scope(pattern, true)
}

_find_namespace_error(pattern, namespace) := sprintf("is set, but %s is cluster-scoped. Remove it.", [kind]) if {
	namespace != ""
	not _policy_namespace
	_list_scopes(pattern) == {false}
	kind := _find_kind_by_scope(pattern, false)
}

_find_kind_by_scope(pattern, namespaced) := min({target.kind |
	some target in generate.find_targets(pattern)
	target.namespaced == namespaced
})
