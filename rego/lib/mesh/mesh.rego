# METADATA
# description: Which projects claim a namespace. A label and a VerrazzanoProject of one name are one project.
package lib.mesh

_inventory := data.inventory.namespace[input.parameters.projectNamespace]["clusters.verrazzano.io/v1alpha1"]

_projects_by_namespace[namespace] contains name if {
	some name, project in _inventory.VerrazzanoProject
	not project.metadata.deletionTimestamp
	some namespace in find_members(project)
}

# METADATA
# description: The names of the namespaces that a VerrazzanoProject lists.
find_members(project) := {member.metadata.name |
	some member in project.spec.template.namespaces
	not member.metadata.name in {"", null}
}

# METADATA
# description: The projects that claim the namespace of this name.
read_claims(name) := read_claims_with_namespace(name, _get_stored_namespace(name))

# METADATA
# description: Like read_claims, but reads the label from namespace, which may be newer than the inventory.
read_claims_with_namespace(name, namespace) := object.get(_projects_by_namespace, name, set()) | {project |
	project := namespace.metadata.labels[input.parameters.projectLabel]
	project != ""
}

default _get_stored_namespace(_) := {}

_get_stored_namespace(name) := data.inventory.cluster.v1.Namespace[name]
