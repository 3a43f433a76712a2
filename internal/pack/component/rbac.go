package component

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// NewPolicyRule returns a rule for one resource, restricted to names if any are passed.
func NewPolicyRule(verbs []string, group, resource string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names}
}

func (c Component) buildRBAC() []runtime.Object {
	newTypeMeta := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	newRoleRef := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: c.ObjectName()}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: c.ObjectName()}}

	objects := []runtime.Object{
		&corev1.ServiceAccount{APIVersion: "v1", Kind: "ServiceAccount", ObjectMeta: c.buildMetadata(Namespace)},
		&rbacv1.ClusterRole{TypeMeta: newTypeMeta("ClusterRole"), ObjectMeta: c.buildMetadata(""), Rules: c.ClusterRules},
		&rbacv1.ClusterRoleBinding{TypeMeta: newTypeMeta("ClusterRoleBinding"), ObjectMeta: c.buildMetadata(""), RoleRef: newRoleRef("ClusterRole"), Subjects: subjects},
	}
	rules := map[string][]rbacv1.PolicyRule{}
	maps.Copy(rules, c.NamespaceRules)
	if internalRules := slices.Concat(rules[Namespace], c.buildInternalRules()); len(internalRules) > 0 {
		rules[Namespace] = internalRules
	}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		objects = append(objects,
			&rbacv1.Role{TypeMeta: newTypeMeta("Role"), ObjectMeta: c.buildMetadata(namespace), Rules: rules[namespace]},
			&rbacv1.RoleBinding{TypeMeta: newTypeMeta("RoleBinding"), ObjectMeta: c.buildMetadata(namespace), RoleRef: newRoleRef("Role"), Subjects: subjects},
		)
	}
	return objects
}

// buildInternalRules returns the rules that leader election and certificate renewal need in Namespace.
func (c Component) buildInternalRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	if c.LeaderElection {
		rules = append(rules,
			// RBAC cannot restrict create to a name.
			NewPolicyRule([]string{"create"}, "coordination.k8s.io", "leases"),
			NewPolicyRule([]string{"get", "update"}, "coordination.k8s.io", "leases", c.ObjectName()),
			NewPolicyRule([]string{"create", "patch"}, "", "events"),
		)
	}
	if c.ServesTLS {
		rules = append(rules, NewPolicyRule([]string{"list", "watch", "update"}, "", "secrets", c.ObjectName()))
	}
	return rules
}
