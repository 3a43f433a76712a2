# METADATA
# title: Kyverno generate access
# description: Denies a Kyverno generate rule that Kyverno's background controller lacks the RBAC permissions to apply.
# custom:
#   kind: K8sKyvernoGenerateAccess
#   constraint: kyverno-generate-access
#   version: 1.1.0
#   parameters: [subject, verbs, kinds]
#   sync:
#   - {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole}
#   - {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRoleBinding}
#   - {group: rbac.authorization.k8s.io, version: v1, kind: Role}
#   - {group: rbac.authorization.k8s.io, version: v1, kind: RoleBinding}
#   match:
#     kinds: [{apiGroups: [kyverno.io], kinds: [ClusterPolicy, Policy]}]
package generate.access

import data.lib.exception
import data.lib.generate
import data.lib.kyverno
import data.lib.rbac

violation contains {"msg": message, "details": details} if {
	some requirement in _requirements
	rbac.is_synced
	namespace := _get_namespace(requirement)
	granted := rbac.find_verbs(rbac.find_rules(_targets, namespace), requirement.target)
	not "*" in granted
	missing := [verb | some verb in requirement.verbs; not verb in granted]
	missing != []

	resource := _format_resource(requirement.target)
	details := {"field": requirement.field, "verbs": missing, "resource": resource, "namespace": namespace}
	message := sprintf("%s: %s may not %s %s %s. Grant that with %s.%s%s", [
		requirement.field, kyverno.subject, concat(", ", missing), resource,
		_describe_scope(requirement, namespace).location, _describe_scope(requirement, namespace).grant,
		_format_name_hint(requirement.target), _format_inventory_hint(namespace),
	])
	not exception.applies
}

violation contains {"msg": message, "details": {"field": "spec.rules"}} if {
	count(_requirements) > 0
	not rbac.is_synced

	message := sprintf(
		"The rights of %s were not judged, because the inventory has no RBAC objects. %s",
		[kyverno.subject, "Give the roles and bindings with --inventory; in a cluster, have Gatekeeper sync them."],
	)
	not exception.applies
}

_requirements contains requirement if {
	some parent, pattern in generate.patterns
	some field, target in generate.find_targets(pattern.spec)

	requirement := {
		"field": concat(".", [parent, field]),
		"target": target,
		"namespace": generate.read_string(pattern.spec, ["namespace"]),
		"verbs": _list_target_verbs(pattern.synchronize),
	}
}

_requirements contains requirement if {
	some parent, pattern in generate.patterns
	source := _get_source(pattern.spec)
	some target in generate.find_targets(pattern.spec)

	requirement := {
		"field": concat(".", [parent, source.field]),
		"target": target,
		"namespace": generate.read_string(pattern.spec, [source.field, "namespace"]),
		"verbs": [source.verb],
	}
}

_targets contains requirement.target if some requirement in _requirements

_list_target_verbs(synchronize) := ["get", "create"] if {
	not synchronize
	input.parameters.verbs == "synchronize"
} else := ["get", "create", "update", "delete"]

_get_source(pattern) := {"field": "cloneList", "verb": "list"} if {
	generate.find_clone_kinds(pattern) != []
} else := {"field": "clone", "verb": "get"} if {
	generate.read_string(pattern, ["clone", "name"]) != ""
}

# A RoleBinding covers neither a cluster-scoped kind nor every namespace that a variable may resolve to.
_get_namespace(requirement) := requirement.namespace if {
	not _is_cluster_scoped(requirement.target)
	not generate.has_variable(requirement.namespace)
} else := ""

_is_cluster_scoped(target) if target.namespaced == false

_format_resource(target) := concat("/", [part | some part in [name, target.subresource]; part != ""]) if {
	name := trim_suffix(concat(".", [target.resource, target.group]), ".")
}

_describe_scope(requirement, namespace) := {"location": location, "grant": "a RoleBinding there"} if {
	namespace != ""
	location := sprintf("in namespace %s", [namespace])
} else := {"location": location, "grant": "a ClusterRoleBinding"} if {
	generate.has_variable(requirement.namespace)
	location := sprintf("in every namespace, and %s may name any", [requirement.namespace])
} else := {"location": "across the cluster", "grant": "a ClusterRoleBinding"}

_format_name_hint(target) := hint if {
	target.guessed
	hint := sprintf(" Its name was guessed from %s; the kinds setting can give it.", [target.kind])
} else := ""

# Offline, the more likely cause is an inventory that lacks part of Kyverno's RBAC objects.
_format_inventory_hint(namespace) := hint if {
	not rbac.is_bound(namespace)
	hint := " No binding in the inventory names this subject, so its real rights were not judged."
} else := sprintf(" It is bound to %s, which the inventory lacks.", [concat(", ", missing_roles)]) if {
	missing_roles := array.slice(sort(rbac.find_missing_roles(namespace)), 0, 3)
	missing_roles != []
} else := ""
