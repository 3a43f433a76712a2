package nodeports.range_test

import data.nodeports.range

# A cluster never passes a missing port or a missing Namespace to the policy, so no table covers these cases.

test_a_missing_port_is_explained if {
	actual := range.violation with input as _new_request({"metadata": {"annotations": {"ports": "30100-30199"}}})

	actual == {_new_violation(concat(" ", [
		"spec.ports[0].nodePort of Service web- is left out, so the API server would pick it from 30000-32767,",
		"but namespace shop may use only 30100-30199. Set a port from there; one that is left out is picked at random.",
	]))}
}

test_missing_namespace_is_denied if {
	actual := range.violation with input as _new_request(null)

	actual == {_new_violation(concat(" ", [
		"spec.ports[0].nodePort of Service web- is left out, so the API server would pick it from 30000-32767,",
		"but namespace shop is not known, so neither are its node ports. Supply the Namespace.",
	]))}
}

test_a_missing_port_needs_the_whole_server_range[annotation] if {
	some annotation, expected in {
		"30000-32767": set(),
		"1-30500,30400-40000,50000": set(),
		"30001-32767": {"spec.ports[0].nodePort"},
		"30000-32766": {"spec.ports[0].nodePort"},
		"30000-30999,31001-32767": {"spec.ports[0].nodePort"},
	}

	actual := range.violation with input as _new_request({"metadata": {"annotations": {"ports": annotation}}})
	{violation.details.field | some violation in actual} == expected
}

# Only an API server writes managedFields.
test_server_allocated_port[name] if {
	allocated := {`k:{"port":80,"protocol":"TCP"}`: {"f:port": {}}}
	explicit := {`k:{"port":80,"protocol":"TCP"}`: {"f:nodePort": {}}}
	unmatched := {`k:{"port":80,"protocol":""}`: {"f:nodePort": {}}}
	some name, [annotations, operation, managed_specs, expected] in {
		"passes with no range": [{}, "CREATE", [{"f:ports": allocated}], set()],
		"passes with the server's whole range": [{"ports": "30000-32767"}, "CREATE", [{"f:ports": allocated}], set()],
		"is denied even inside the range": [{"ports": "30100"}, "CREATE", [{"f:ports": allocated}], {"left out"}],
		"is evaluated by its number in audit": [{}, "", [{"f:ports": allocated}], {"30100"}],
		"is not one that a client wrote": [{}, "CREATE", [{"f:ports": allocated}, {"f:ports": explicit}], {"30100"}],
		"is not assumed without managedFields": [{}, "UPDATE", [], {"30100"}],
		"is not assumed on a mismatch": [{}, "CREATE", [{"f:ports": allocated}, {"f:ports": unmatched}], {"30100"}],
	}

	managed_fields := [{"fieldsV1": {"f:spec": managed_spec}} | some managed_spec in managed_specs]
	actual := range.violation
		with input as _new_request({"metadata": {"annotations": annotations}})
		with input.review.operation as operation
		with input.review.object.metadata.managedFields as managed_fields
		with input.review.object.spec.ports as [{"port": 80, "protocol": "TCP", "nodePort": 30100}]
		with data.inventory.cluster.v1.Namespace.edge.metadata.annotations.ports as "30100"

	{regex.find_n(`left out|30100`, violation.msg, 1)[0] | some violation in actual} == expected
}

test_explicit_health_check_port_is_evaluated if {
	actual := range.violation
		with input as _new_request({"metadata": {"name": "shop"}})
		with input.review.object.metadata.managedFields as [{"fieldsV1": {"f:spec": {"f:healthCheckNodePort": {}}}}]
		with input.review.object.spec as {"healthCheckNodePort": 30100}
		with data.inventory.cluster.v1.Namespace.edge.metadata.annotations.ports as "30100"

	{violation.details.field | some violation in actual} == {"spec.healthCheckNodePort"}
}

_new_request(namespace) := {
	"parameters": {"annotation": "ports", "unannotated": "any", "serverRange": "30000-32767"},
	"review": {
		"operation": "CREATE",
		"namespace": "shop",
		"namespaceObject": namespace,
		"object": {"metadata": {"generateName": "web-"}, "spec": {"type": "NodePort", "ports": [{"nodePort": null}]}},
	},
}

_new_violation(message) := {
	"msg": message,
	"details": {"field": "spec.ports[0].nodePort", "errcode": "MT2002", "severity": "MED"},
}

test_na_is_unlimited if {
	range._is_unlimited with input.parameters.annotation as "ports"
		with input.review.namespaceObject.metadata.annotations.ports as " NA "
}
