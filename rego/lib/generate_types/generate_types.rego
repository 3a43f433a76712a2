# METADATA
# description: |
#   Fields of a Kyverno policy that have the wrong type. A cluster's CRD rejects
#   them first; offline they would hide a rule from every other check.
package lib.generate_types

import data.lib.generate
import data.lib.request

# METADATA
# description: Pairs of field path and reason.
field_errors contains [field, reason] if {
	some [field, value, expected] in _fields
	actual := type_name(value)
	actual != expected

	reason := sprintf("is %s, not %s.", [_type_descriptions[actual], _type_descriptions[expected]])
}

_type_descriptions := {
	"array": "a list",
	"boolean": "a boolean",
	"null": "null",
	"number": "a number",
	"object": "a map",
	"string": "a string",
}

_pattern_types := {
	"apiVersion": "string",
	"kind": "string",
	"name": "string",
	"namespace": "string",
	"clone": "object",
	"clone.name": "string",
	"clone.namespace": "string",
	"cloneList": "object",
	"cloneList.kinds": "array",
	"cloneList.namespace": "string",
	"cloneList.selector": "object",
}

_fields contains field if {
	not _is_unchanged
	some field in _list_present_fields(input.review.object, [], {"spec": "object", "spec.rules": "array"})
}

_fields contains [sprintf("spec.rules[%d]", [i]), rule, "object"] if {
	not _is_unchanged
	some i, rule in request.read_list(input.review.object, ["spec", "rules"])
}

_fields contains [field, rule, "object"] if some field, rule in generate.rules

_fields contains field if {
	some parent, rule in generate.rules
	some field in _list_present_fields(rule, [parent], {"foreach": "array", "synchronize": "boolean"})
}

_fields contains [sprintf("%s.foreach[%d]", [parent, i]), entry, "object"] if {
	some parent, rule in generate.rules
	some i, entry in request.read_list(rule, ["foreach"])
}

_fields contains field if {
	some parent, pattern in generate.patterns
	some field in _list_present_fields(pattern.spec, [parent], _pattern_types)
}

# The API server drops a field that is null.
_list_present_fields(parent, prefix, types) := {[concat(".", array.concat(prefix, [name])), value, expected] |
	some name, expected in types
	value := object.get(parent, split(name, "."), null)
	value != null
}

_is_unchanged if input.review.object.spec == input.review.oldObject.spec
