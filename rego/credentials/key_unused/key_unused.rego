# METADATA
# title: App key unused
# description: Warns of a pod of a secret app in which no container receives the key.
# custom:
#   kind: K8sAppKeyUnused
#   constraint: app-key-unused
#   version: 1.0.0
#   warnOnly: true
#   sync: [{group: appconfigmgr.cft.dev, version: v1alpha1, kind: AppEnvConfigTemplateV2}]
#   match:
#     kinds: [{apiGroups: [""], kinds: [Pod]}]
#     labelSelector:
#       matchExpressions: [{key: appconfigmgr.cft.dev/application, operator: Exists}]
package credentials.key_unused

import data.lib.credentials
import data.lib.exception

violation contains {"msg": message, "details": {"app": credentials.requested_app, "expected": expected}} if {
	credentials.access.accessType == "secret"
	credentials.services == set()

	expected := [service.deploymentApp | some service in credentials.apps[credentials.requested_app].spec.services]
	message := sprintf(
		"No container gets the key of app %s, because metadata.labels.app is not one of its services: %s.",
		[credentials.requested_app, json.marshal(expected)],
	)
	not exception.applies
}

violation contains {"msg": message, "details": {"app": credentials.requested_app, "expected": expected}} if {
	credentials.access.accessType == "secret"
	credentials.services != set()
	credentials.main_containers == []

	expected := sort(credentials.container_names)
	message := sprintf(
		"No container gets the key of app %s, because none is named %s.",
		[credentials.requested_app, concat(" or ", expected)],
	)
	not exception.applies
}
