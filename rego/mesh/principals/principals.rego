# METADATA
# title: Mesh principals
# description: Denies an Istio ALLOW policy that allows a caller from outside the namespace's project.
# custom:
#   kind: K8sMeshPrincipals
#   constraint: mesh-principals
#   version: 1.1.0
#   parameters: [projectLabel, projectNamespace, trustDomain, trustDomainAliases, platformPrincipals, preset, guests]
#   lintIgnore: unsynced-inventory # projects are synced only where they are served
#   sync:
#     - {version: v1, kind: Namespace}
#     - {group: clusters.verrazzano.io, version: v1alpha1, kind: VerrazzanoProject}
#   match:
#     kinds: [{apiGroups: [security.istio.io], kinds: [AuthorizationPolicy]}]
package mesh.principals

import data.lib.exception
import data.lib.mesh
import data.lib.request

# Only these fields identify the calling workload. An IP address or a token can belong to any workload.
_identity_fields := ["principals", "namespaces", "serviceAccounts"]

violation contains {"msg": message, "details": {"field": grant.field}} if {
	some grant in _evaluated_grants
	_is_open(grant.source)
	not _was_open(grant)

	message := sprintf(
		"%s names no principals, namespaces or serviceAccounts, so it is open to callers outside %s. Name the callers.",
		[grant.field, _project_description],
	)
	not exception.applies
}

violation contains {"msg": message, "details": {"field": field, "value": value}} if {
	some grant in _evaluated_grants
	some list_name in _identity_fields
	some i, value in grant.source[list_name]
	_find_error(list_name, value)
	not _was_granted(grant, list_name, value)

	field := sprintf("%s.%s[%v]", [grant.field, list_name, i])
	message := sprintf("%s is %s, %s", [field, json.marshal(value), _find_error(list_name, value)])
	not exception.applies
}

default _namespace := {}

_namespace := request.namespace

_claims := mesh.read_claims_with_namespace(input.review.namespace, _namespace)

# A namespace that two projects claim is in neither.
_project := max(_claims) if count(_claims) == 1

_project_description := sprintf("project %s", [_project]) if {
	_project
} else := sprintf("this namespace, which projects %s each claim", [concat(" and ", _claims)])

_evaluated_grants := _list_grants(input.review.object) if {
	request.operation != "DELETE"
	_claims != set()
}

# A grant is one source of one rule.
_list_grants(policy) := [grant |
	object.get(policy.spec, "action", "ALLOW") in {"ALLOW", "", null}
	some i, rule in policy.spec.rules
	some grant in _list_rule_grants(sprintf("spec.rules[%v]", [i]), _remove_empty_fields(rule))
]

_list_rule_grants(field, rule) := [{"field": field, "rule": rule, "source": {}}] if {
	request.read_list(rule, "from") == []
} else := [{"field": sprintf("%s.from[%v].source", [field, i]), "rule": rule, "source": source} |
	some i, entry in rule.from
	source := _remove_empty_fields(object.get(_remove_empty_fields(entry), "source", {}))
]

# Istio reads null and an empty list as not set.
_remove_empty_fields(value) := {name: field | some name, field in value; not field in {null, []}}

_is_open(source) if {
	every list_name in _identity_fields {
		request.read_list(source, list_name) == []
	}
}

_find_error(_, value) := "which is not text." if not is_string(value)

_find_error(list_name, value) := _find_wildcard_error(list_name, value) if contains(value, "*")

_find_error(list_name, value) := _find_name_error(list_name, value) if indexof(value, "*") == -1

_find_name_error(list_name, value) := sprintf("which is outside %s. %s", [_project_description, remediation]) if {
	list_name == "namespaces"
	not _is_member(value)
	remediation := _format_remediation(value, "Name a guest by its principal.")
} else := _find_principal_error(list_name, _to_principal(list_name, value))

_find_wildcard_error(list_name, value) := sprintf("which is outside %s. %s", [_project_description, remediation]) if {
	namespace := _get_wildcard_namespace(list_name, value)
	not _is_member(namespace)
	remediation := _format_remediation(namespace, "Name a guest by its whole principal.")
} else := "a wildcard, which may match callers of any project. Name each caller." if {
	not _get_wildcard_namespace(list_name, value)
}

# Istio matches a principal that ends in * by prefix, and this prefix contains the whole namespace name.
_get_wildcard_namespace("principals", value) := namespace if {
	pattern := `^([^/]+)/ns/([-a-z0-9]+)/(?:sa/[-a-z0-9.]*)?\*$`
	[[_, domain, namespace]] := regex.find_all_string_submatch_n(pattern, _canonicalize_principal(value), 1)
	domain in _mesh_domains
}

_mesh_domains contains input.parameters.trustDomain

_mesh_domains contains alias if some alias in input.parameters.trustDomainAliases

# Istio reads cluster.local and each alias as the mesh's own domain, but only in a principal of five parts.
_canonicalize_principal(principal) := concat("/", [input.parameters.trustDomain, ns, namespace, sa, account]) if {
	[domain, ns, namespace, sa, account] := split(principal, "/")
	domain in (_mesh_domains | {"cluster.local"})
} else := principal

_to_principal("principals", value) := _canonicalize_principal(value)

_to_principal("serviceAccounts", value) := _format_principal(value) if {
	contains(value, "/")
} else := _format_principal(concat("/", [input.review.namespace, value]))

_format_principal(account) := sprintf("%s/ns/%s", [input.parameters.trustDomain, replace(account, "/", "/sa/")])

_find_principal_error(list_name, principal) := sprintf("which is not of the form %s.", [_formats[list_name]]) if {
	not regex.match(`^[-a-z0-9._]+/ns/[-a-z0-9]+/sa/[-a-z0-9.]+$`, principal)
} else := sprintf("which is outside %s. %s", [_project_description, remediation]) if {
	not principal in _external_principals
	parts := split(principal, "/")
	not _is_member_principal(parts)
	remediation := _format_remediation(parts[2], "A platform administrator can add it to mesh.guests.")
}

_format_remediation(namespace, suggestion) := suggestion if {
	data.inventory.cluster.v1.Namespace[namespace]
} else := sprintf("%s Namespace %s does not exist.", [suggestion, namespace])

_formats := {
	"principals": sprintf("%s/ns/NAMESPACE/sa/ACCOUNT", [input.parameters.trustDomain]),
	"serviceAccounts": "NAMESPACE/ACCOUNT",
}

_is_member_principal([domain, _, namespace, _, _]) if {
	domain == input.parameters.trustDomain
	_is_member(namespace)
}

_is_member(name) if name == input.review.namespace

_is_member(name) if mesh.read_claims(name) == {_project}

_external_principals contains _qualify_principal(caller) if some caller in input.parameters.platformPrincipals

_external_principals contains _qualify_principal(caller) if some caller in input.parameters.guests[_project]

_external_principals contains _format_principal(account) if {
	input.parameters.preset == "verrazzano"
	some account in [
		"verrazzano-system/verrazzano-monitoring-operator",
		"verrazzano-monitoring/prometheus-operator-kube-p-prometheus",
	]
}

_qualify_principal(caller) := _format_principal(caller) if {
	count(split(caller, "/")) == 2
} else := _canonicalize_principal(caller)

# A grant of the old policy does not count if it selected other workloads or was a dry run.
_old_grants := _list_grants(input.review.oldObject) if {
	request.operation == "UPDATE"
	_get_target(input.review.oldObject) == _get_target(input.review.object)
}

_get_target(policy) := [
	object.filter(policy.spec, ["selector", "targetRef", "targetRefs"]),
	object.get(policy.metadata, ["annotations", "istio.io/dry-run"], "false"),
]

_was_open(grant) if {
	some old in _old_grants
	_covers_grant(old, grant.rule, grant.source)
}

_was_granted(grant, list_name, value) if {
	some old in _old_grants
	value in old.source[list_name]
	_covers_grant(old, grant.rule, object.union(grant.source, {list_name: [value]}))
}

# Dropping a path narrows a grant, but dropping the last one, or a condition, widens it.
_covers_grant(old, rule, source) if {
	_is_narrower(source, old.source)
	every condition in request.read_list(old.rule, "when") {
		condition in rule.when
	}
	every operation in _list_operations(rule) {
		some old_operation in _list_operations(old.rule)
		_is_narrower(operation, old_operation)
	}
}

_list_operations(rule) := [_remove_empty_fields(object.get(_remove_empty_fields(entry), "operation", {})) |
	some entry in rule.to
] if {
	rule.to
} else := [{}]

_is_narrower(new, old) if {
	every name, values in old {
		_is_field_narrower(name, {value | some value in new[name]}, {value | some value in values})
	}
}

_is_field_narrower(name, new, old) if {
	startswith(name, "not")
	old - new == set()
} else if {
	not startswith(name, "not")
	new != set()
	new - old == set()
}
