package lib.rbac_test

import data.lib.rbac

test_subject_groups[subject] if {
	some subject, expected in {
		"system:serviceaccount:kyverno:robot": {"get", "create"},
		"robot": {"get"},
		"system:serviceaccount:robot": {"get"},
	}

	rules := rbac.find_rules({_secrets}, "")
		with input.parameters.subject as subject
		with data.inventory.cluster["rbac.authorization.k8s.io/v1"] as {
			"ClusterRole": {"get": _new_role("get"), "create": _new_role("create")},
			"ClusterRoleBinding": {
				"get": _new_binding("get", "system:authenticated"),
				"create": _new_binding("create", "system:serviceaccounts"),
			},
		}

	rbac.find_verbs(rules, _secrets) == expected
}

_secrets := {"group": "", "resource": "secrets", "subresource": ""}

_new_role(verb) := {"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": [verb]}]}

_new_binding(role, group) := {
	"roleRef": {"kind": "ClusterRole", "name": role},
	"subjects": [{"kind": "Group", "name": group}],
}

test_one_object_of_any_kind_shows_that_rbac_is_synced[kind] if {
	stored := {"one": {"metadata": {"name": "one"}}}
	some kind, inventory in {
		"ClusterRole": {"cluster": {"rbac.authorization.k8s.io/v1": {"ClusterRole": stored}}},
		"ClusterRoleBinding": {"cluster": {"rbac.authorization.k8s.io/v1": {"ClusterRoleBinding": stored}}},
		"Role": {"namespace": {"shop": {"rbac.authorization.k8s.io/v1": {"Role": stored}}}},
		"RoleBinding": {"namespace": {"shop": {"rbac.authorization.k8s.io/v1": {"RoleBinding": stored}}}},
	}
	rbac.is_synced with data.inventory as inventory
}
