# METADATA
# title: Kyverno generate shape
# description: Denies a Kyverno generate rule that is malformed, or whose namespaces do not match its kinds' scope.
# custom:
#   kind: K8sKyvernoGenerateShape
#   constraint: kyverno-generate-shape
#   version: 1.1.0
#   parameters: [kinds]
#   match:
#     kinds: [{apiGroups: [kyverno.io], kinds: [ClusterPolicy, Policy]}]
package generate.shape

import data.lib.exception
import data.lib.generate
import data.lib.generate_rule
import data.lib.generate_scope
import data.lib.generate_types
import data.lib.resources

violation contains _new_violation(field, reason) if {
	some [field, reason] in generate_types.field_errors
	not exception.applies
}

violation contains _new_violation(field, reason) if {
	some [field, reason] in union({_field_errors, generate_rule.field_errors, generate_scope.field_errors})

	# A field of the wrong type also reads as empty, so only its type error is reported.
	not field in {mistyped | some [mistyped, _] in generate_types.field_errors}
	not exception.applies
}

_new_violation(field, reason) := {"msg": concat(" ", [field, reason]), "details": {"field": field}}

_field_errors contains [field, reason] if {
	some field, rule in object.union({field: pattern.spec | some field, pattern in generate.patterns}, generate.rules)
	sources := [source | some source in ["data", "clone", "cloneList", "foreach"]; _uses_source(rule, source)]
	count(sources) > 1

	reason := sprintf("has %s. Keep one of them.", [concat(" and ", sources)])
}

_field_errors contains [concat(".", [parent, "clone.name"]), "is empty. Name the object to copy."] if {
	some parent, pattern in generate.patterns
	_uses_source(pattern.spec, "clone")
	generate.read_string(pattern.spec, ["clone", "name"]) == ""
}

_field_errors contains [concat(".", [parent, field]), "is empty. Set it, or list kinds in cloneList.kinds."] if {
	some parent, pattern in generate.patterns
	generate.find_clone_kinds(pattern.spec) == []
	some field in ["name", "kind", "apiVersion"]
	generate.read_string(pattern.spec, [field]) == ""
}

_field_errors contains [concat(".", [parent, field]), "is set, but cloneList copies keep their own. Remove it."] if {
	some parent, pattern in generate.patterns
	generate.find_clone_kinds(pattern.spec) != []
	some field in ["name", "kind"]
	generate.read_string(pattern.spec, [field]) != ""
}

# The access policy skips a selector that it cannot parse, so this policy must deny it.
_field_errors contains [sprintf("%s.cloneList.kinds[%d]", [parent, i]), reason] if {
	some parent, pattern in generate.patterns
	some i, selector in generate.find_clone_kinds(pattern.spec)
	not generate.has_variable(selector)
	not resources.resolve_selector(selector)

	reason := sprintf("is %s. Write Kind, v1/Kind or group/version/Kind.", [json.marshal(selector)])
}

_field_errors contains [concat(".", [parent, "kind"]), reason] if {
	some parent, pattern in generate.patterns
	generate.find_clone_kinds(pattern.spec) == []
	names := [generate.read_string(pattern.spec, [field]) | some field in ["kind", "apiVersion"]]
	every name in names {
		name != ""
		not generate.has_variable(name)
	}
	not resources.resolve_kind(names[1], names[0])

	reason := sprintf("is %q in apiVersion %q. Write Kind or Kind/subresource, in v1 or group/version.", names)
}

_field_errors contains [_format_field(parent, array.concat(["cloneList", "selector"], path)), reason] if {
	some parent, pattern in generate.patterns
	walk(pattern.spec.cloneList.selector, [path, value])
	some text in [_get_last_segment(path), value]
	regex.match(`[*?]`, text)

	reason := sprintf("has a wildcard in %q, which a selector cannot match. Write the label out.", [text])
}

_field_errors contains [_format_field(parent, array.concat(["data"], path)), reason] if {
	some parent, pattern in generate.patterns
	walk(pattern.spec.data, [path, _])
	[[_, key]] := regex.find_all_string_submatch_n(`^[+<=X^]?\((.+)\)$`, trim_space(_get_last_segment(path)), 1)

	reason := sprintf("is an anchor, which only patterns take. Write the key as %q.", [key])
}

# These match Kyverno's checks of whether a source is set.
_uses_source(rule, source) if {
	source in {"data", "foreach"}
	rule[source] != null
}

_uses_source(rule, "clone") if {
	some value in rule.clone
	not value in {"", null}
}

_uses_source(rule, "cloneList") if rule.cloneList.kinds != null

default _get_last_segment(_) := ""

_get_last_segment(path) := path[count(path) - 1]

_format_field(parent, path) := concat("", array.concat([parent], [_format_segment(segment) | some segment in path]))

_format_segment(segment) := concat("", [".", segment]) if {
	regex.match(`^\w+$`, segment)
} else := sprintf("[%q]", [segment]) if {
	is_string(segment)
} else := sprintf("[%d]", [segment])
