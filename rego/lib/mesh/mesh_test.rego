package lib.mesh_test

import data.lib.mesh

_new_project_inventory(projects) := {"clusters.verrazzano.io/v1alpha1": {"VerrazzanoProject": projects}}

_web_project_spec := {"template": {"namespaces": [{"metadata": {"name": "web"}}]}}

test_only_live_projects_in_their_namespace_and_labels_with_a_value_claim if {
	inventory := {
		"cluster": {"v1": {"Namespace": {"web": {"metadata": {"labels": {"project": ""}}}}}},
		"namespace": {
			"tenant": _new_project_inventory({"misplaced": {"spec": _web_project_spec}}),
			"projects": _new_project_inventory({
				"live": {"spec": _web_project_spec},
				"leaving": {"metadata": {"deletionTimestamp": "2024-01-01T00:00:00Z"}, "spec": _web_project_spec},
			}),
		},
	}
	claims := mesh.read_claims("web") with data.inventory as inventory
		with input.parameters as {"projectLabel": "project", "projectNamespace": "projects"}

	claims == {"live"}
}
