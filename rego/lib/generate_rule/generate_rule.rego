# METADATA
# description: Fields of a rule or policy that Kyverno does not allow in combination with generate.
package lib.generate_rule

import data.lib.generate
import data.lib.request

# METADATA
# description: Pairs of field path and reason. An update is not denied for errors that it leaves unchanged.
# scope: document
field_errors contains [sprintf("spec.rules[%d].%s", [i, field]), reason] if {
	some i, rule in _list_generate_rules(input.review.object)
	some [field, reason] in _find_errors(rule)
	not [rule.generate, field] in _old_errors
}

field_errors contains ["spec.admission", "is false, which only a policy that validates may have. Remove it."] if {
	_generates_without_admission(input.review.object)
	not _generated_without_admission
}

_old_errors contains [rule.generate, field] if {
	some rule in _list_generate_rules(input.review.oldObject)
	some [field, _] in _find_errors(rule)
}

_generated_without_admission if _generates_without_admission(input.review.oldObject)

_generates_without_admission(policy) if {
	policy.spec.admission == false
	count(_list_generate_rules(policy)) > 0
}

_list_generate_rules(policy) := {i: rule |
	some i, rule in request.read_list(policy, ["spec", "rules"])
	not generate.is_blank(rule.generate)
}

_find_errors(rule) := union({_check_preconditions(rule), _check_self_trigger(rule), _check_other_operations(rule)})

_check_preconditions(rule) := {["celPreconditions", "is only for validate.cel. Use preconditions."] |
	rule.celPreconditions != null
}

# Kyverno checks only match.resources. Under match.any and match.all, a rule may generate its trigger kind.
_check_self_trigger(rule) := {[sprintf("match.resources.kinds[%d]", [i]), reason] |
	some i, kind in request.read_list(rule, ["match", "resources", "kinds"])
	kind == rule.generate.kind

	reason := sprintf("is %v, which the rule also generates, so it could trigger itself. Match another kind.", [kind])
}

# Older Kyverno writes an empty mutate and validate into every rule.
_check_other_operations(rule) := {[operation, "is set beside generate. Give each a rule of its own."] |
	some operation in ["mutate", "validate", "verifyImages"]
	some value in rule[operation]
	not value in {null, ""}
}
