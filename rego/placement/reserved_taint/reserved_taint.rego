# METADATA
# title: Reserved pool taint
# description: Denies a toleration of the pool taint in a namespace that is not pinned to a pool.
# custom:
#   kind: K8sReservedPoolTaint
#   constraint: reserved-pool-taint
#   version: 1.2.0
#   parameters: [tenantLabel, tenantValue, poolLabel, poolKey, taintKey, formerTaintKeys, alsoAllowed, workloadPlaces]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: $workloadKinds
#     excludedNamespaces: $exemptNamespaces
package placement.reserved_taint

import data.lib.exception
import data.lib.placement

violation contains {"msg": message, "details": {"field": field}} if {
	# "Not pinned" is an OR of two labels, which no namespaceSelector can express.
	not placement.pool

	some path in placement.pod_spec_paths
	some i, toleration in placement.read_field(path, ["tolerations"])
	toleration.key in placement.taint_keys
	placement.is_new_toleration(toleration)
	not exception.applies

	field := sprintf("%s.tolerations[%v]", [placement.format_path(path), i])
	message := sprintf(
		"%s tolerates %s, which reserves tenants' pools, and this namespace is not pinned to one. %s",
		[field, toleration.key, _remediation],
	)
}

_remediation := concat(" ", [
	"Remove it, or have the namespace pinned.",
	"`tenantgate install` removes it from the DaemonSets of a namespace that was pinned.",
])
