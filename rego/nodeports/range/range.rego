# METADATA
# title: Node port range
# description: Denies a Service whose node ports are outside its namespace's ranges, or inside another's.
# custom:
#   kind: K8sNodePortRange
#   constraint: node-port-range
#   version: 1.1.0
#   parameters: [annotation, unannotated, serverRange]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: [{apiGroups: [""], kinds: [Service]}]
package nodeports.range

import data.lib.exception
import data.lib.portrange
import data.lib.request
import data.lib.service

violation contains _new_violation(field, sprintf("is %s", [json.marshal(port)])) if {
	some field, port in service.explicit_ports
	_is_denied(port)
	not exception.applies
}

# The allocated port is not checked, because the verdict for identical requests would then be nondeterministic.
violation contains _new_violation(field, _omitted_port_reason) if {
	some field in service.auto_allocated_fields
	not _is_unlimited
	not _uses_unallocated_ports
	not _allows_server_range
	not exception.applies
}

_omitted_port_reason := sprintf("is left out, so the API server would pick it from %s", [input.parameters.serverRange])

_is_denied(port) if {
	not _is_unlimited
	not _uses_unallocated_ports
	not _is_allowed(port)
}

_is_denied(port) if {
	_uses_unallocated_ports
	some [first, last, _] in _allocated_ranges
	first <= port
	port <= last
}

# The rule does not read the request, so `check` evaluates it once.
_allocated_ranges := portrange.parse_items({name: namespace.metadata.annotations[key] |
	key := input.parameters.annotation
	some name, namespace in data.inventory.cluster.v1.Namespace
})

_new_violation(field, reason) := {
	"msg": sprintf("%s of Service %s %s, but namespace %s %s%s", [
		field, _name, reason,
		object.get(input.review, "namespace", "default"), _limit_message, _suggest_alternative(field),
	]),
	# MagTape's users alert on errcode and severity.
	"details": {"field": field, "errcode": "MT2002", "severity": "MED"},
}

_name := input.review.object.metadata.name if {
	input.review.object.metadata.name != ""
} else := object.get(input.review.object, ["metadata", "generateName"], "")

_annotation := request.namespace.metadata.annotations[input.parameters.annotation]

_is_annotated if input.parameters.annotation in object.keys(request.namespace.metadata.annotations)

_is_unlimited if portrange.is_unlimited(_annotation)

_uses_unallocated_ports if {
	input.parameters.unannotated == "any"
	request.namespace
	not _is_annotated
}

_ranges := portrange.parse_ranges(_annotation) if not portrange.find_error(_annotation)

_is_allowed(port) if {
	port == floor(port)
	some [first, last] in _ranges
	first <= port
	port <= last
}

# A gap can start only at the start of the server's range, or directly after one of the namespace's ranges.
_allows_server_range if {
	some [lowest, highest] in portrange.parse_ranges(input.parameters.serverRange)
	_is_allowed(lowest)
	every range in _ranges {
		_is_allowed(min([max([lowest, range[1] + 1]), highest]))
	}
}

_limit_message := "is not known, so neither are its node ports. Supply the Namespace." if {
	not request.namespace
} else := "has no range, and that port is in another namespace's. Choose another, or leave it out." if {
	_uses_unallocated_ports
} else := sprintf("may use no node ports. Have it annotated with %s.", [input.parameters.annotation]) if {
	not _is_annotated
} else := sprintf("may use only %s. Set a port from there; one that is left out is picked at random.", [ranges]) if {
	ranges := concat(", ", [portrange.format_range(range) | some range in _ranges])
	ranges != ""
} else := sprintf(
	"may use no node ports until its annotation is mended: %s %s.",
	[input.parameters.annotation, portrange.find_error(_annotation)],
)

_suggest_alternative(field) := " With externalTrafficPolicy: Cluster, it needs no health-check port." if {
	field == service.health_check_field
} else := " With allocateLoadBalancerNodePorts: false, a LoadBalancer needs none." if {
	input.review.object.spec.type == "LoadBalancer"
} else := ""
