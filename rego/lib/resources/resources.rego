# METADATA
# description: |
#   The API resource of a kind, as {group, kind, resource, subresource}, with
#   `namespaced` where its scope is known and `guessed` where its name is not.
package lib.resources

import data.lib.kinds

# METADATA
# description: The resource of an apiVersion and a Kind or Kind/subresource.
resolve_kind(api_version, name) := _describe_resource(group, kind, subresource) if {
	[[_, group]] := regex.find_all_string_submatch_n(`^(?:([^/]+)/)?[^/]+$`, api_version, 1)
	[[_, kind, subresource]] := regex.find_all_string_submatch_n(`^([^/.]+)(?:[/.]([^/]+))?$`, name, 1)
}

# METADATA
# description: The resource of Kind, version/Kind or group/version/Kind, perhaps with a subresource.
resolve_selector(selector) := _describe_resource(_resolve_group(group, version, kind), kind, subresource) if {
	[[_, group, version, kind, subresource]] := regex.find_all_string_submatch_n(
		`^(?:(?:([^/]+)/)?([^/A-Z][^/]*)/)?([A-Z][^/.]*)(?:[/.]([^/]+))?$`,
		selector, 1,
	)
}

# A kind with no version is searched for in every group.
_resolve_group(group, version, kind) := _find_groups(kind)[0] if {
	group == ""
	version in {"", "*"}
} else := group

# No server still serves extensions.
_find_groups(kind) := array.concat(
	[entry.group | some entry in input.parameters.kinds; entry.kind == kind],
	[group |
		some key, _ in kinds.built_in
		[group, name] := split(key, "/")
		name == kind
		group != "extensions"
	],
)

_describe_resource(group, kind, subresource) := object.union(
	_find_resource(group, kind),
	{"group": group, "kind": kind, "subresource": subresource},
)

_find_resource(group, kind) := entry if {
	entry := [entry | some entry in input.parameters.kinds; [entry.group, entry.kind] == [group, kind]][0]
} else := entry if {
	entry := kinds.built_in[concat("/", [group, kind])]
} else := {"resource": _pluralize(lower(kind)), "guessed": true}

_pluralize(word) := concat("", [word, "es"]) if {
	regex.match(`(s|x|z|ch|sh)$`, word)
} else := concat("", [trim_suffix(word, "y"), "ies"]) if {
	regex.match(`[^aeiou]y$`, word)
} else := concat("", [word, "s"])
