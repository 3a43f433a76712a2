package lib.resources_test

import data.lib.resources

test_selectors[selector] if {
	some selector, expected in {
		"Secret": ["", "secrets", ""],
		"Event": ["", "events", ""],
		"Deployment": ["apps", "deployments", ""],
		"*/Ingress": ["networking.k8s.io", "ingresses", ""],
		"v1/Endpoints": ["", "endpoints", ""],
		"Pod/status": ["", "pods", "status"],
		"Pod.status": ["", "pods", "status"],
		"v1/Pod/status": ["", "pods", "status"],
		"apps/v1/Deployment/scale": ["apps", "deployments", "scale"],
		"example.com/v1p1/Gateway": ["example.com", "gateways", ""],
		"example.com/v1/Class": ["example.com", "classes", ""],
		"example.com/v1/Patch": ["example.com", "patches", ""],
		"example.com/v1/Registry": ["example.com", "registries", ""],
	}

	actual := resources.resolve_selector(selector)
	[actual.group, actual.resource, actual.subresource] == expected
}

test_settings_take_precedence_over_built_in_kinds if {
	kind := {"group": "", "kind": "Secret", "resource": "vaults"}
	actual := resources.resolve_kind("v1", "Secret") with input.parameters.kinds as [kind]

	actual == {"group": "", "kind": "Secret", "resource": "vaults", "subresource": ""}
}
