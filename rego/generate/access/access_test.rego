package generate.access_test

import data.generate.access

# A cluster always has RBAC objects, some of which apply to every user, so no table covers these cases.

test_no_rbac_is_not_a_missing_verb if {
	actual := access.violation with input as _request with data.inventory as {"cluster": {_rbac: {"ClusterRole": {}}}}

	actual == {{
		"msg": concat(" ", [
			"The rights of robot were not judged, because the inventory has no RBAC objects.",
			"Give the roles and bindings with --inventory; in a cluster, have Gatekeeper sync them.",
		]),
		"details": {"field": "spec.rules"},
	}}
}

test_a_policy_that_generates_nothing_needs_no_rbac if {
	actual := access.violation with input as _request with input.review.object.spec.rules as [{"validate": {}}]

	actual == set()
}

test_rbac_that_never_names_the_subject[kind] if {
	some kind, inventory in {
		"ClusterRole": {"cluster": {_rbac: {"ClusterRole": _unrelated_objects}}},
		"ClusterRoleBinding": {"cluster": {_rbac: {"ClusterRoleBinding": _unrelated_objects}}},
		"Role": {"namespace": {"shop": {_rbac: {"Role": _unrelated_objects}}}},
		"RoleBinding": {"namespace": {"shop": {_rbac: {"RoleBinding": _unrelated_objects}}}},
	}

	actual := access.violation with input as _request with data.inventory as inventory
	actual == {{
		"msg": concat(" ", [
			"spec.rules[0].generate.kind: robot may not get, create secrets in namespace shop.",
			"Grant that with a RoleBinding there.",
			"No binding in the inventory names this subject, so its real rights were not judged.",
		]),
		"details": {
			"field": "spec.rules[0].generate.kind",
			"verbs": ["get", "create"],
			"resource": "secrets",
			"namespace": "shop",
		},
	}}
}

_rbac := "rbac.authorization.k8s.io/v1"

_unrelated_objects := {"other": {"metadata": {"name": "other"}, "subjects": null, "rules": null}}

_request := {
	"parameters": {"subject": "robot", "verbs": "synchronize", "kinds": []},
	"review": {"object": {"spec": {"rules": [{"generate": {
		"apiVersion": "v1",
		"kind": "Secret",
		"name": "a",
		"namespace": "shop",
	}}]}}},
}
