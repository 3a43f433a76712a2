# METADATA
# description: The new or changed generate rules of a Kyverno policy, and their targets.
package lib.generate

import data.lib.request
import data.lib.resources

# METADATA
# description: The generate block of each rule, by field path. A block that an update does not change is skipped.
rules[field] := rule.generate if {
	some i, rule in request.read_list(input.review.object, ["spec", "rules"])
	not is_blank(rule.generate)
	not rule.generate in _old_rules

	field := sprintf("spec.rules[%d].generate", [i])
}

# METADATA
# description: The target specifications, by field path. Each is a generate block or an entry of its foreach.
# scope: document
patterns[field] := {"spec": rule, "synchronize": _is_synchronized(rule)} if {
	some field, rule in rules
	is_object(rule)
	not is_array(object.get(rule, "foreach", null))
}

patterns[field] := {"spec": entry, "synchronize": _is_synchronized(rule)} if {
	some parent, rule in rules
	some i, entry in request.read_list(rule, ["foreach"])
	is_object(entry)

	field := sprintf("%s.foreach[%d]", [parent, i])
}

# METADATA
# description: The kinds that pattern generates, by field path. A kind that contains a variable is skipped.
find_targets(pattern) := {sprintf("cloneList.kinds[%d]", [i]): resources.resolve_selector(selector) |
	some i, selector in find_clone_kinds(pattern)
	not has_variable(selector)
} if {
	find_clone_kinds(pattern) != []
} else := {"kind": resources.resolve_kind(pattern.apiVersion, pattern.kind) |
	pattern.apiVersion != ""
	not has_variable(pattern.apiVersion)
	not has_variable(pattern.kind)
}

find_clone_kinds(pattern) := request.read_list(pattern, ["cloneList", "kinds"])

# METADATA
# description: The string at a path, or "" where there is none.
read_string(pattern, path) := value if {
	value := object.get(pattern, path, "")
	is_string(value)
} else := ""

# A backslash escapes the braces.
has_variable(value) if regex.match(`(?s)(^|[^\\])\{\{.*\}\}`, value)

_old_rules contains rule.generate if some rule in input.review.oldObject.spec.rules

# METADATA
# description: Whether a generate block is empty.
# scope: document
is_blank(rule) if is_null(rule)

# Older Kyverno writes `generate: {clone: {}, cloneList: {}}` into rules of every other type.
is_blank(rule) if {
	is_object(rule)
	every field, value in rule {
		_is_unset(field, value)
	}
}

_is_unset(_, value) if value in {null, false, ""}

_is_unset(field, {}) if field in {"clone", "cloneList"}

default _is_synchronized(_) := false

_is_synchronized(rule) if rule.synchronize == true
