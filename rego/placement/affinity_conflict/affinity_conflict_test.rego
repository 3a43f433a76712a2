package placement.affinity_conflict_test

import data.placement.affinity_conflict

_new_pod(operator, bound) := {"kind": "Pod", "spec": {"affinity": {"nodeAffinity": required}}} if {
	term := {"matchExpressions": [{"key": "pool", "operator": operator, "values": [bound]}]}
	required := {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
}

test_numbered_pools[name] if {
	some name, case in {
		"below Gt": {"pool": "7", "pod": _new_pod("Gt", "9"), "warned": {"7"}},
		"above Lt": {"pool": "7", "pod": _new_pod("Lt", "5"), "warned": {"7"}},
		"a fraction is no number to the scheduler": {"pool": "7.5", "pod": _new_pod("Gt", "5"), "warned": {"7.5"}},
		"numbers are not compared as text": {"pool": "10", "pod": _new_pod("Gt", "9"), "warned": set()},
	}
	actual := affinity_conflict.violation with input.review.object as case.pod
		with input.parameters.poolKey as "pool"
		with data.lib.placement.pool as case.pool

	{violation.details.pool | some violation in actual} == case.warned
}
