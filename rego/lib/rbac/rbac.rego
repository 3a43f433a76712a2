# METADATA
# description: The RBAC permissions of Kyverno's background controller, computed from synced objects.
package lib.rbac

import data.lib.kyverno

# METADATA
# description: |
#   The subject's rules that name any of the targets, each a {group, resource, subresource}.
#   The namespace "" means cluster-wide. Each call scans every role, so pass all targets at once.
find_rules(targets, namespace) := _find_cluster_rules(names) | _find_namespace_rules(names, namespace) if {
	names := {name | some target in targets; some name in _list_resource_names(target)}
}

# METADATA
# description: The verbs that rules grant on every object of target.
find_verbs(rules, target) := {verb |
	some rule in rules
	some name in _list_resource_names(target)
	name in rule.resources
	some group in {target.group, "*"}
	group in rule.apiGroups
	object.get(rule, "resourceNames", []) in {[], null}
	some verb in rule.verbs
}

# METADATA
# description: The roles that the subject is bound to in namespace and that do not exist, as Kind/name.
find_missing_roles(namespace) := {concat("/", [kind, name]) |
	some [kind, name] in _list_roles(namespace)
	not _get_role(kind, name, namespace)
}

is_bound(namespace) if count(_list_roles(namespace)) > 0

is_synced if data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRole[_].metadata

is_synced if data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRoleBinding[_].metadata

is_synced if data.inventory.namespace[_]["rbac.authorization.k8s.io/v1"].Role[_].metadata

is_synced if data.inventory.namespace[_]["rbac.authorization.k8s.io/v1"].RoleBinding[_].metadata

_list_resource_names(target) := {"*", target.resource} if {
	target.subresource == ""
} else := {"*", concat("/", [target.resource, target.subresource]), concat("/", ["*", target.subresource])}

_find_cluster_rules(names) := {rule |
	some name in _cluster_roles
	some rule in data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRole[name].rules
	some resource in rule.resources
	names[resource]
}

_find_namespace_rules(names, namespace) := {rule |
	some [kind, name] in _list_namespace_roles(namespace)
	some rule in _get_role(kind, name, namespace).rules
	some resource in rule.resources
	names[resource]
}

_list_roles(namespace) := {["ClusterRole", name] | some name in _cluster_roles} | _list_namespace_roles(namespace)

_cluster_roles contains binding.roleRef.name if {
	some binding in data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRoleBinding
	some subject in binding.subjects

	# This check excludes most subjects before the more expensive function call.
	subject.name in _subject_names
	_is_subject(subject, "")
	binding.roleRef.kind == "ClusterRole"
}

_list_namespace_roles(namespace) := {[binding.roleRef.kind, binding.roleRef.name] |
	some binding in data.inventory.namespace[namespace]["rbac.authorization.k8s.io/v1"].RoleBinding
	some subject in binding.subjects
	subject.name in _subject_names
	_is_subject(subject, namespace)
}

_get_role("Role", name, namespace) := data.inventory.namespace[namespace]["rbac.authorization.k8s.io/v1"].Role[name]

_get_role("ClusterRole", name, _) := data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRole[name]

_is_subject(subject, _) if {
	subject.kind == "User"
	subject.name == kyverno.subject
}

_is_subject(subject, _) if {
	subject.kind == "Group"
	subject.name in _groups
}

_is_subject(subject, binding_namespace) if {
	subject.kind == "ServiceAccount"
	subject.name == _account.name
	_get_subject_namespace(subject, binding_namespace) == _account.namespace
}

_get_subject_namespace(subject, binding_namespace) := subject.namespace if {
	not subject.namespace in {"", null}
} else := binding_namespace

_account := {"namespace": namespace, "name": name} if {
	[[_, namespace, name]] := regex.find_all_string_submatch_n(
		`^system:serviceaccount:([^:]+):([^:]+)$`,
		kyverno.subject, 1,
	)
}

default _groups := {"system:authenticated"}

_groups := {
	"system:authenticated",
	"system:serviceaccounts",
	concat(":", ["system:serviceaccounts", _account.namespace]),
}

_subject_names contains kyverno.subject

_subject_names contains _account.name

_subject_names contains group if some group in _groups
