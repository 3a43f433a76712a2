package mesh.principals_test

import data.mesh.principals

# Istio's CRD rejects these values, but `check` may read a file that it has not validated.
test_malformed_policy_is_not_treated_as_restrictive if {
	rules := [null, {"from": [{"source": {"principals": [7]}}]}]
	review := {
		"namespace": "web",
		"namespaceObject": {"metadata": {"labels": {"project": "shop"}}},
		"object": {"spec": {"rules": rules}},
	}
	actual := principals.violation with input as {"review": review, "parameters": {"projectLabel": "project"}}

	{violation.details | some violation in actual} == {
		{"field": "spec.rules[0]"},
		{"field": "spec.rules[1].from[0].source.principals[0]", "value": 7},
	}
}

# gator passes no Namespace unless the test's inventory has one.
test_project_applies_to_a_listed_namespace if {
	project := {"spec": {"template": {"namespaces": [{"metadata": {"name": "web"}}]}}}
	inventory := {"namespace": {"projects": {"clusters.verrazzano.io/v1alpha1": {"VerrazzanoProject": {"shop": project}}}}}
	review := {"namespace": "web", "object": {"spec": {"rules": [{}]}}}
	actual := principals.violation with data.inventory as inventory
		with input as {"review": review, "parameters": {"projectNamespace": "projects"}}

	{violation.details | some violation in actual} == {{"field": "spec.rules[0]"}}
}

test_existing_namespace_is_not_reported_missing if {
	remediation := principals._format_remediation("shop", "Ask.") with data.inventory.cluster.v1.Namespace.shop as {}
	remediation == "Ask."
}
