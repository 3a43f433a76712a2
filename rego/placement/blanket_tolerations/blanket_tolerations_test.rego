package placement.blanket_tolerations_test

import data.placement.blanket_tolerations

# The API server rejects or drops these values, so no table covers them. gator passes them to the policy.

_new_review(tolerations) := {"object": {"kind": "Pod", "spec": {"tolerations": tolerations}}}

test_null_key_is_treated_as_empty if {
	actual := blanket_tolerations.violation with input.review as _new_review([{"key": null, "operator": "Exists"}])
	{violation.details | some violation in actual} == {{"field": "spec.tolerations[0]"}}
}

test_equal_with_no_key_tolerates_nothing if {
	blanket_tolerations.violation == set() with input.review as _new_review([{"operator": "Equal"}])
}

test_null_tolerations_pass if {
	blanket_tolerations.violation == set() with input.review as _new_review(null)
}
