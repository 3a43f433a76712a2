# METADATA
# title: No blanket tolerations
# description: Denies a tenant's toleration that has no key, since it tolerates the taints of every pool.
# custom:
#   kind: K8sNoBlanketTolerations
#   constraint: no-blanket-tolerations
#   version: 1.2.0
#   parameters: [tenantLabel, tenantValue, poolLabel, poolKey, taintKey, formerTaintKeys, alsoAllowed, workloadPlaces]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: $workloadKinds
#     namespaceSelector: $tenants
package placement.blanket_tolerations

import data.lib.exception
import data.lib.placement

violation contains {"msg": message, "details": {"field": field}} if {
	some path in placement.pod_spec_paths
	some i, toleration in placement.read_field(path, ["tolerations"])
	toleration.operator == "Exists"
	object.get(toleration, "key", "") in {"", null}
	placement.is_new_toleration(toleration)
	not exception.applies

	field := sprintf("%s.tolerations[%v]", [placement.format_path(path), i])
	message := concat(" ", [
		field,
		"has operator Exists and no key, so it tolerates every taint, including those that reserve other tenants' pools.",
		"Name the taint key you need.",
	])
}
