# METADATA
# description: The user that Kyverno's background controller runs as.
package lib.kyverno

_default_subject := "system:serviceaccount:kyverno:kyverno-background-controller"

# METADATA
# description: The subject setting or, if that has its default, the account that Kyverno's chart bound its role to.
subject := min(_bound_accounts) if {
	input.parameters.subject == _default_subject
	not _default_subject in _bound_accounts
} else := input.parameters.subject

# Only a ClusterRoleBinding is trusted, since a tenant can set any label on objects in its namespace.
_bound_accounts contains concat(":", ["system:serviceaccount", account.namespace, account.name]) if {
	some binding in data.inventory.cluster["rbac.authorization.k8s.io/v1"].ClusterRoleBinding
	binding.metadata.labels["app.kubernetes.io/component"] == "background-controller"
	endswith(binding.roleRef.name, ":background-controller")
	some account in binding.subjects
	account.kind == "ServiceAccount"
}
