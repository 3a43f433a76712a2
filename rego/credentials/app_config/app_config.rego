# METADATA
# title: App config
# description: Denies an AppEnvConfigTemplateV2 from which no valid credentials can be injected.
# custom:
#   kind: K8sAppConfig
#   constraint: app-config
#   version: 1.1.0
#   parameters: [systemNamespace, protectedNamespaces, vaultImage, maxServices]
#   sync: [{group: appconfigmgr.cft.dev, version: v1alpha1, kind: AppEnvConfigTemplateV2}]
#   match:
#     kinds: [{apiGroups: [appconfigmgr.cft.dev], kinds: [AppEnvConfigTemplateV2]}]
package credentials.app_config

import data.lib.credentials
import data.lib.exception
import data.lib.request

violation contains _new_violation(field, reason) if {
	_is_new
	some [field, reason] in _identity_errors
	not exception.applies
}

violation contains _new_violation(field, reason) if {
	_evaluates_spec
	some [field, reason] in _spec_errors
	not exception.applies
}

_new_violation(field, reason) := {"msg": concat(" ", [field, reason]), "details": {"field": field}}

_is_new if request.operation in {"CREATE", "AUDIT"}

_evaluates_spec if _is_new

_evaluates_spec if {
	request.operation == "UPDATE"
	_get_evaluated_fields(input.review.object) != _get_evaluated_fields(input.review.oldObject)
}

_get_evaluated_fields(app) := {
	"access": object.get(app, ["spec", "auth", "gcpAccess"], null),
	"services": [object.filter(service, ["deploymentApp", "serviceAccount"]) | some service in app.spec.services],
}

_identity_errors contains ["metadata.name", reason] if {
	some other, _ in credentials.apps
	other != object.get(input.review.object.metadata, "name", "")

	reason := sprintf(
		"makes a second app in namespace %s, which has one Secret for a key. Add the services to app %s.",
		[input.review.namespace, other],
	)
}

_identity_errors contains ["metadata.name", "is longer than 63 characters, so no pod's label can name it."] if {
	count(input.review.object.metadata.name) > 63
}

_identity_errors contains ["metadata.namespace", reason] if {
	input.review.namespace in array.concat(input.parameters.protectedNamespaces, [input.parameters.systemNamespace])

	reason := sprintf("is %s, whose pods no app may change. Use a tenant's namespace.", [input.review.namespace])
}

_access := input.review.object.spec.auth.gcpAccess

_services := request.read_list(input.review.object, ["spec", "services"])

_spec_errors contains ["spec.auth.gcpAccess.accessType", reason] if {
	access_type := object.get(_access, "accessType", "")
	not access_type in object.keys(_required_fields)

	reason := sprintf("is %s. Use secret or vault.", [json.marshal(access_type)])
}

_spec_errors contains ["spec.auth.gcpAccess.accessType", reason] if {
	_access.accessType == "vault"
	not input.parameters.vaultImage

	reason := "is vault, but the setting credentials.vaultImage names no image to fetch the key with."
}

_spec_errors contains [sprintf("spec.auth.gcpAccess.%s", [block]), reason] if {
	reason := sprintf("is missing, and accessType %s needs it.", [_access.accessType])
	some block, _ in _required_fields[_access.accessType]
	not is_object(object.get(_access, block, null))
}

_spec_errors contains [sprintf("spec.auth.gcpAccess.%s.%s", [block, field]), reason] if {
	some block, fields in _required_fields[_access.accessType]
	some field, format in fields
	reason := _find_format_error(object.get(_access[block], field, ""), format)
}

_spec_errors contains ["spec.services", reason] if {
	count(_services) > input.parameters.maxServices

	reason := sprintf(
		"has %v services, and each adds mutators to the whole cluster. The most allowed is %v.",
		[count(_services), input.parameters.maxServices],
	)
}

_spec_errors contains ["spec.services", reason] if {
	_access.accessType == "secret"
	count(_services) <= input.parameters.maxServices
	names := {name |
		some service in _services
		_matches_format(service.deploymentApp, _label_value)
		some name in credentials.find_container_names(service)
		regex.match(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`, name)
	}
	max_names := max([40, 2 * input.parameters.maxServices])
	count(names) > max_names

	reason := sprintf(
		"allows %v container names, and each adds mutators to the whole cluster. The most allowed is %v. %s",
		[count(names), max_names, "Each dash in a deploymentApp adds a name, so use fewer, or start the services alike."],
	)
}

_spec_errors contains [sprintf("spec.services[%v].deploymentApp", [i]), reason] if {
	some i, service in _services
	reason := _find_format_error(object.get(service, "deploymentApp", ""), _label_value)
}

_spec_errors contains [sprintf("spec.services[%v].deploymentApp", [i]), reason] if {
	some i, service in _services
	service.deploymentApp != ""
	_first_index[service.deploymentApp] < i

	reason := sprintf("repeats %q. List each service once.", [service.deploymentApp])
}

_spec_errors contains [sprintf("spec.services[%v].serviceAccount", [i]), reason] if {
	some i, account in _accounts
	reason := _find_format_error(account, _object_name)
}

_spec_errors contains [sprintf("spec.services[%v].serviceAccount", [i]), reason] if {
	_access.accessType == "vault"
	expected := _access.vaultInfo.serviceAccount
	some i, account in _accounts
	not expected in {"", account}

	reason := sprintf("is %q, but the app logs in to Vault as %q. Use that account, or none.", [account, expected])
}

_accounts[i] := service.serviceAccount if {
	some i, service in _services
	not service.serviceAccount in {"", null}
}

_first_index[name] := min([i | some i, other in _services; other.deploymentApp == name]) if {
	some service in _services
	name := service.deploymentApp
}

_required_fields := {
	"secret": {"secretInfo": {"name": _object_name}},
	"vault": {"vaultInfo": {"serviceAccount": _object_name, "path": _any_text, "roleset": _vault_name}},
}

_object_name := {
	"pattern": `^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`,
	"length": 253,
	"description": "the name of a Kubernetes object",
}

_label_value := {
	"pattern": `^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$`,
	"length": 63,
	"description": "the value of the pods' app label",
}

# The name is used in a Vault path and an environment variable, where "/" and "$(" are special.
_vault_name := {"pattern": `^\w([-\w.]*\w)?$`, "length": 253, "description": "the name of a Vault roleset"}

_any_text := {"pattern": ``, "length": 4096, "description": "the path of Vault's Google Cloud secrets engine"}

_find_format_error(value, format) := sprintf("is empty. Give %s.", [format.description]) if {
	value in {"", null}
} else := sprintf("is %s, which cannot be %s.", [json.marshal(value), format.description]) if {
	not _matches_format(value, format)
}

_matches_format(value, format) if {
	count(value) <= format.length
	regex.match(format.pattern, value)
}
