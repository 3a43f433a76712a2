# METADATA
# description: The node ports that a request adds to a Service.
package lib.service

import data.lib.request

health_check_field := "spec.healthCheckNodePort"

# METADATA
# description: The ports that the request sets explicitly, by field path. A malformed value is included unchanged.
explicit_ports[field] := port if {
	some field, port in _new_ports
	not port in _server_allocated_ports
}

# METADATA
# description: |
#   The fields that the request omits and for which the API server allocates a port.
#   In a cluster it has done so already; in a file they are empty.
# scope: document
auto_allocated_fields contains field if {
	some field, port in _new_ports
	port in _server_allocated_ports
}

auto_allocated_fields contains _format_field(i) if {
	_allocates_node_ports(_spec)
	some i, entry in request.read_list(_spec, ["ports"])
	_is_omitted(_get_node_port(entry))
	not _inherits_node_port(entry)
}

auto_allocated_fields contains health_check_field if {
	_needs_health_check(_spec)
	_is_omitted(object.get(_spec, "healthCheckNodePort", 0))
	not _needs_health_check(_old_spec)
}

_spec := input.review.object.spec

default _old_spec := {}

# A DELETE has the stored object on both sides, and so adds nothing.
_old_spec := input.review.oldObject.spec

_new_ports[field] := port if {
	some field, port in _list_ports(_spec)
	not port in _old_ports
}

default _server_allocated_ports := set()

# The API server records the client's fields in managedFields before it allocates ports. If those entries are
# missing, or name a port that the Service does not have, every port counts as explicit.
_server_allocated_ports := {port | some port in _new_ports; not port in explicit} if {
	request.operation != "AUDIT"
	managed_specs := [entry.fieldsV1["f:spec"] | some entry in input.review.object.metadata.managedFields]
	managed_specs != []
	present_keys := {_format_key(entry) | some entry in _spec.ports}
	keys := {key |
		some managed_spec in managed_specs
		some key, fields in managed_spec["f:ports"]
		fields["f:nodePort"]
	}
	keys - present_keys == set()
	explicit := {entry.nodePort | some entry in _spec.ports; _format_key(entry) in keys} | {_spec.healthCheckNodePort |
		some managed_spec in managed_specs
		managed_spec["f:healthCheckNodePort"]
	}
}

_format_key(entry) := sprintf(`k:{"port":%v,"protocol":"%v"}`, [entry.port, entry.protocol])

_old_ports contains port if some port in _list_ports(_old_spec)

_list_ports(spec) := {field: port |
	some field, port in object.union_n([
		{_format_field(i): _get_node_port(entry) | some i, entry in request.read_list(spec, ["ports"])},
		{"spec.ports": spec.ports | not is_array(spec.ports)},
		{health_check_field: object.get(spec, "healthCheckNodePort", 0)},
	])
	not _is_omitted(port)
}

_format_field(i) := sprintf("spec.ports[%d].nodePort", [i])

_get_node_port(entry) := object.get(entry, "nodePort", 0) if {
	is_object(entry)
} else := entry

_get_name(entry) := object.get(entry, "name", "")

_is_omitted(port) if port in {0, null}

_allocates_node_ports(spec) if spec.type == "NodePort"

_allocates_node_ports(spec) if {
	spec.type == "LoadBalancer"
	object.get(spec, "allocateLoadBalancerNodePorts", true) != false
}

_needs_health_check(spec) if {
	spec.type == "LoadBalancer"
	spec.externalTrafficPolicy == "Local"
}

# A new Service's TCP and UDP entries of one port share a node port.
_inherits_node_port(entry) if {
	_old_spec == {}
	some other in _spec.ports
	other.port == entry.port
	not _is_omitted(_get_node_port(other))
}

# An update keeps the node port that an entry of this name had, unless another entry takes it.
_inherits_node_port(entry) if {
	_allocates_node_ports(_old_spec)
	some old in _old_spec.ports
	_get_name(old) == _get_name(entry)
	not _get_node_port(old) in {port | some port in _list_ports(_spec)}
}
