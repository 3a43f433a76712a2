# METADATA
# title: Mesh project
# description: Denies a VerrazzanoProject that would be ignored, or that claims another project's namespace.
# custom:
#   kind: K8sMeshProject
#   constraint: mesh-project
#   version: 1.0.0
#   parameters: [projectLabel, projectNamespace]
#   lintIgnore: unsynced-inventory # projects are synced only where they are served
#   sync:
#     - {version: v1, kind: Namespace}
#     - {group: clusters.verrazzano.io, version: v1alpha1, kind: VerrazzanoProject}
#   match:
#     kinds: [{apiGroups: [clusters.verrazzano.io], kinds: [VerrazzanoProject]}]
package mesh.project

import data.lib.exception
import data.lib.mesh
import data.lib.request

violation contains {"msg": message, "details": {"field": "metadata.namespace"}} if {
	_is_new
	input.review.namespace != input.parameters.projectNamespace

	message := sprintf(
		"metadata.namespace is %s, where a project has no effect. Create it in %s.",
		[input.review.namespace, input.parameters.projectNamespace],
	)
	not exception.applies
}

violation contains {"msg": message, "details": {"field": "spec.template.namespaces"}} if {
	mesh.find_members(input.review.object) == set()
	_requires_members

	message := "spec.template.namespaces names no namespace. List at least one, or delete the project."
	not exception.applies
}

violation contains {"msg": message, "details": {"field": field, "project": other}} if {
	request.operation != "DELETE"
	some i, member in input.review.object.spec.template.namespaces
	not member.metadata.name in _old_members
	some other in mesh.read_claims(member.metadata.name)
	other != object.get(input.review.object.metadata, "name", "")

	field := sprintf("spec.template.namespaces[%v].metadata.name", [i])
	message := sprintf(
		"%s is %s, which belongs to project %s. Take it out of that project first.",
		[field, member.metadata.name, other],
	)
	not exception.applies
}

_is_new if request.operation in {"CREATE", "AUDIT"}

_requires_members if _is_new

_requires_members if _old_members != set()

default _old_members := set()

_old_members := mesh.find_members(input.review.oldObject) if request.operation == "UPDATE"
