package credentials.app_credentials_test

import data.credentials.app_credentials

_new_daemon_set(spec) := {"kind": "DaemonSet", "spec": {"template": {
	"metadata": {"annotations": {"appconfigmgr.cft.dev/application": "shop"}},
	"spec": spec,
}}}

test_injected_placement_is_not_a_template_change if {
	injected := _new_daemon_set({"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "pool", "operator": "Exists"}]})
	review := {"operation": "UPDATE", "oldObject": _new_daemon_set({}), "object": injected}

	app_credentials.violation == set() with input.review as review
}

# The API server rejects two mounts at one path before admission, so no table covers this.
test_a_second_mount_at_the_keys_path_is_named[name] if {
	key := {"name": "google-auth-token", "mountPath": "/var/run/secrets/google/token", "readOnly": true}
	app := {"spec": {"auth": {"gcpAccess": {"accessType": "secret"}}, "services": [{"deploymentApp": "web"}]}}
	some name in ["mine", "google-auth-token"]
	pod := {
		"kind": "Pod",
		"metadata": {"labels": {"appconfigmgr.cft.dev/application": "shop", "app": "web"}},
		"spec": {"containers": [{"name": "web", "volumeMounts": [key, object.union(key, {"name": name})]}]},
	}

	actual := app_credentials.violation with input.review as {"namespace": "shop", "object": pod}
		with data.inventory.namespace.shop["appconfigmgr.cft.dev/v1alpha1"].AppEnvConfigTemplateV2.shop as app

	{violation.details.field | some violation in actual} == {"spec.containers[0].volumeMounts[1]"}
}
