package lib.request_test

import data.lib.request

_namespace := {"metadata": {"name": "shop"}}

test_webhook_namespace_takes_precedence if {
	request.namespace == _namespace with input.review as {"namespace": "shop", "namespaceObject": _namespace}
		with data.inventory.cluster.v1.Namespace.shop as {"metadata": {"name": "stale"}}
}

test_gators_namespace_comes_from_the_inventory if {
	request.namespace == _namespace with input.review as {"namespace": "shop", "namespaceObject": {}}
		with data.inventory.cluster.v1.Namespace.shop as _namespace
}

test_the_operation_is_the_webhooks if {
	request.operation == "UPDATE" with input.review as {"operation": "UPDATE", "namespaceObject": _namespace}
}

test_no_operation_with_a_namespace_is_audit if {
	request.operation == "AUDIT" with input.review as {"operation": "", "namespaceObject": _namespace}
}

test_no_operation_with_a_uid_is_audit if {
	request.operation == "AUDIT" with input.review as {"operation": "", "object": {"metadata": {"uid": "1"}}}
}

test_a_plain_manifest_under_gator_is_a_create if {
	request.operation == "CREATE" with input.review as {"operation": "", "namespaceObject": {}, "object": {}}
}

test_get_list_returns_the_items if request.read_list({"a": {"b": [1]}}, ["a", "b"]) == [1]

test_get_list_is_empty_for_null if request.read_list({"a": null}, "a") == []
