package lib.placement_test

import data.lib.placement

_blanket_toleration := {"operator": "Exists"}

test_only_an_update_changes_a_template if {
	deployment := {"kind": "Deployment", "spec": {"template": {"spec": {}}}}
	not placement.evaluates_whole_pod with input.review as {"operation": "CONNECT", "object": deployment}
}

test_only_an_update_adds_a_toleration if {
	pod := {"kind": "Pod", "spec": {"tolerations": [_blanket_toleration]}}
	not placement.is_new_toleration(_blanket_toleration) with input.review as {"operation": "CONNECT", "object": pod}
}
