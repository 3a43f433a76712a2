# METADATA
# description: The app that a new pod references, and the containers that receive its key.
package lib.credentials

import data.lib.request

app_label := "appconfigmgr.cft.dev/application"

_inventory := data.inventory.namespace[input.review.namespace]["appconfigmgr.cft.dev/v1alpha1"]

# METADATA
# description: The namespace's apps, by name, excluding those that are being deleted.
apps[name] := app if {
	some name, app in _inventory.AppEnvConfigTemplateV2
	not app.metadata.deletionTimestamp
}

# METADATA
# description: The name of the app. It is undefined for updates, since credentials cannot be added to a running pod.
requested_app := name if {
	name := input.review.object.metadata.labels[app_label]
	input.review.object.kind == "Pod"
	request.operation in {"CREATE", "AUDIT"}
}

access := apps[requested_app].spec.auth.gcpAccess

# METADATA
# description: The app's services that the pod belongs to. A valid app has at most one.
services contains service if {
	some service in apps[requested_app].spec.services
	service.deploymentApp == input.review.object.metadata.labels.app
}

# METADATA
# description: The names that the main container of a service may have, such as web and web-1 for web-1.
find_container_names(service) := {name |
	parts := split(service.deploymentApp, "-")
	some i, _ in parts
	name := concat("-", array.slice(parts, 0, i + 1))
}

container_names contains name if {
	some service in services
	some name in find_container_names(service)
}

main_containers := [container |
	some container in input.review.object.spec.containers
	container.name in container_names
]
