package lib.credentials_test

import data.lib.credentials

_new_inventory(apps) := {"namespace": {"shop": {"appconfigmgr.cft.dev/v1alpha1": {"AppEnvConfigTemplateV2": apps}}}}

test_terminating_app_is_excluded if {
	apps := {"live": {"metadata": {}}, "leaving": {"metadata": {"deletionTimestamp": "2024-01-01T00:00:00Z"}}}
	actual := credentials.apps with data.inventory as _new_inventory(apps) with input.review.namespace as "shop"

	actual == {"live": {"metadata": {}}}
}

test_container_names_end_at_a_dash if {
	apps := {"shop": {"spec": {"services": [{"deploymentApp": "web-eu-1"}, {"deploymentApp": "worker"}]}}}
	pod := {"kind": "Pod", "metadata": {"labels": {credentials.app_label: "shop", "app": "web-eu-1"}}}
	names := credentials.container_names with data.inventory as _new_inventory(apps)
		with input.review as {"namespace": "shop", "object": pod}

	names == {"web", "web-eu", "web-eu-1"}
}
