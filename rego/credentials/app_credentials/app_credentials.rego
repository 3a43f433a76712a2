# METADATA
# title: App credentials
# description: Denies a new pod that references an app but lacks its credentials, or uses the legacy annotation.
# custom:
#   kind: K8sAppCredentials
#   constraint: app-credentials
#   version: 1.1.0
#   parameters: [vaultImage]
#   sync: [{group: appconfigmgr.cft.dev, version: v1alpha1, kind: AppEnvConfigTemplateV2}]
#   match:
#     kinds: $podKinds
package credentials.app_credentials

import data.lib.credentials
import data.lib.exception
import data.lib.request
import data.lib.workload

_key_volume := "google-auth-token"

_key_directory := "/var/run/secrets/google/token"

_key_mount := {"name": _key_volume, "mountPath": _key_directory, "readOnly": true}

_key_variable := "GOOGLE_APPLICATION_CREDENTIALS"

_marker_annotation := "tenantgate.dev/credentials"

violation contains {"msg": message, "details": {"field": field}} if {
	name := workload.template.metadata.annotations[credentials.app_label]
	not workload.template.metadata.labels[credentials.app_label]
	_creates_pods

	field := sprintf("%smetadata.labels[%q]", [workload.prefix, credentials.app_label])
	message := sprintf(
		"%s is not set. Only the annotation is, which mutators cannot select on. Add the label with the value %s.",
		[field, json.marshal(name)],
	)
	not exception.applies
}

# Most pods reference no app, and skip the remaining rules.
violation contains result if {
	_app
	some result in _violations
}

_violations contains {"msg": message, "details": {"app": _app}} if {
	not credentials.apps[_app]

	message := sprintf(
		"metadata.labels[%q] is %q, but namespace %s has no AppEnvConfigTemplateV2 of that name. Create the app first.",
		[credentials.app_label, _app, input.review.namespace],
	)
	not exception.applies
}

_violations contains {"msg": message, "details": {"app": _app}} if {
	not object.get(credentials.access, "accessType", "") in {"secret", "vault"}

	message := sprintf(
		"App %s has an accessType other than secret and vault, so it gives no key. Correct the app.",
		[_app],
	)
	not exception.applies
}

_violations contains {"msg": message, "details": {"app": _app, "containers": names}} if {
	credentials.access.accessType == "secret"
	names := [container.name | some container in credentials.main_containers]
	count(names) > 1

	message := sprintf(
		"Containers %s each fit the service %s, and only one may get its key. Rename the others.",
		[concat(" and ", names), input.review.object.metadata.labels.app],
	)
	not exception.applies
}

_violations contains {"msg": message, "details": {"app": _app, "field": "spec.serviceAccountName"}} if {
	credentials.access.accessType == "vault"
	expected := credentials.access.vaultInfo.serviceAccount
	_account != expected

	message := sprintf(
		"spec.serviceAccountName is %q, but app %s logs in to Vault as %q. %s",
		[_account, _app, expected, "Set that account on the pod, or on its service in the app."],
	)
	not exception.applies
}

_violations contains {"msg": message, "details": {"app": _app, "field": field}} if {
	some i, container in _spec.containers
	container in _target_containers
	some j, mount in container.volumeMounts
	_shadows_key(mount.mountPath)
	[j] != array.slice(_find_key_mounts(container), 0, 1)

	field := sprintf("spec.containers[%v].volumeMounts[%v]", [i, j])
	message := sprintf(
		"%s mounts volume %s at %s, where app %s puts its key. Remove that mount, or give it another path.",
		[field, mount.name, mount.mountPath, _app],
	)
	not exception.applies
}

# The injected fields are checked, not only the marker annotation, which anyone can set.
_violations contains {"msg": message, "details": {"app": _app, "missing": sort(_missing_items)}} if {
	_missing_items != set()

	message := sprintf(
		"The pod lacks what app %s gives it: %s. %s",
		[_app, concat(", ", _missing_items), _remediation],
	)
	not exception.applies
}

_creates_pods if request.operation in {"CREATE", "AUDIT"}

_creates_pods if {
	request.operation == "UPDATE"
	not workload.is_pod
	_remove_placement(workload.template) != _remove_placement(workload.read_template(input.review.oldObject))
}

# The placement pack injects these into a DaemonSet even when an update only removes a finalizer.
_remove_placement(template) := json.remove(template, ["spec/nodeSelector", "spec/tolerations"])

_app := credentials.requested_app

_spec := input.review.object.spec

default _account := "default"

# serviceAccount is the field's older name, which the API server still reads.
_account := _spec.serviceAccountName if {
	not _spec.serviceAccountName in {"", null}
} else := _spec.serviceAccount if {
	not _spec.serviceAccount in {"", null}
}

_mode := "secret" if {
	credentials.access.accessType == "secret"
	credentials.services != set()
} else := "vault" if {
	credentials.access.accessType == "vault"
}

_missing_items contains sprintf("service account %s", [service.serviceAccount]) if {
	some service in credentials.services
	not service.serviceAccount in {"", null, _account}
}

_missing_items contains sprintf("annotation %s=%s", [_marker_annotation, _mode]) if {
	object.get(input.review.object.metadata, ["annotations", _marker_annotation], "") != _mode
}

_missing_items contains sprintf("volume %s", [volume.name]) if {
	some volume in _volumes[_mode]
	not _has_entry(object.get(_spec, "volumes", []), volume)
}

_missing_items contains sprintf("the key's mount in container %s", [container.name]) if {
	some container in _target_containers
	not _has_entry(object.get(container, "volumeMounts", []), _key_mount)
}

_missing_items contains sprintf("%s in container %s", [_key_variable, container.name]) if {
	some container in _target_containers
	not _has_env_value(container, _key_variable, sprintf("%s/key.json", [_key_directory]))
}

_missing_items contains sprintf("init container %s", [name]) if {
	_mode == "vault"
	some name, restart_policy in {"vault-gcp-auth": "", "vault-gcp-cycle": "Always"}
	not [name, restart_policy] in _vault_helpers
}

_volumes := {
	"secret": [{"name": _key_volume, "secret": {"secretName": "google-cloud-token"}}],
	"vault": [
		{"name": _key_volume, "emptyDir": {"medium": "Memory"}},
		{"name": "vault-ca-vol", "secret": {"secretName": "vault-ca"}},
		{"name": "vault-gcp-token", "projected": {}},
	],
}

_target_containers := credentials.main_containers if {
	_mode == "secret"
} else := _vault_target_containers if {
	_mode == "vault"
}

# One mutator adds the mount to every container, so if any has it, the others were added by a later webhook.
_vault_target_containers := containers if {
	containers := [container | some container in _spec.containers; _has_entry(container.volumeMounts, _key_mount)]
	containers != []
} else := _spec.containers

# The API server compares mount paths as strings, so it accepts equivalent forms of the key's path.
_shadows_key(path) if {
	cleaned := concat("/", [part | some part in split(path, "/"); not part in {"", "."}])
	concat("", ["/", cleaned]) in {_key_directory, concat("/", [_key_directory, "key.json"])}
}

_find_key_mounts(container) := [i |
	some i, mount in container.volumeMounts
	mount.name == _key_volume
	mount.mountPath == _key_directory
]

# The API server adds defaults to what the mutators wrote.
_has_entry(entries, expected) if {
	some entry in entries
	object.subset(entry, expected)
}

# A mutator replaces the first variable of a name, and the kubelet uses the last.
_has_env_value(container, name, value) if {
	{object.get(variable, "value", "") | some variable in container.env; variable.name == name} == {value}
}

_vault_helpers contains [container.name, object.get(container, "restartPolicy", "")] if {
	some container in _spec.initContainers
	container.image == input.parameters.vaultImage
	_has_env_value(container, "INIT_K8S_ROLE", credentials.access.vaultInfo.roleset)
	_has_entry(container.volumeMounts, {"name": _key_volume, "mountPath": _key_directory})
}

_remediation := "It predates the app or a change to it. Restart its workload." if {
	request.operation == "AUDIT"
} else := concat(" ", [
	"Its mutators did not run, or the pod sets one of these itself. Try again, then read the app's Events.",
	"Without the controller, write the mutators with `tenantgate install` or `render`;",
	"a vault app also needs the ConfigMap vault.",
])
