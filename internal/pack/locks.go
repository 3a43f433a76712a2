package pack

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

var (
	//go:embed lock.yaml
	packLock []byte
	//go:embed lock_shared.yaml
	sharedLock []byte
)

// IgnoreLabel exempts a namespace from Gatekeeper.
const IgnoreLabel = "admission.gatekeeper.sh/ignore"

// newLabelerRole returns the role with the permission that lock.yaml checks. Its resource is virtual.
func newLabelerRole() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: "tenantgate-namespace-labeler",
		Rules: []rbacv1.PolicyRule{component.NewPolicyRule([]string{"update"}, "tenantgate.dev", "namespacelabels")},
	}
}

// addLock adds a separate lock for pack, so that packs can be installed and removed independently.
func (b *Builder) addLock(pack *Pack) {
	if locks := b.Settings.GetLocks(pack); len(locks.Labels)+len(locks.Annotations) > 0 {
		b.AddNative(StageFallbackPolicies, packLock, map[string]any{
			"name": "tenantgate-label-lock-" + pack.Name, "strictestKind": b.Settings.findStrictestKind(pack.Policies),
			"labels": locks.Labels, "annotations": locks.Annotations,
		})
	}
}

// findStrictestKind returns the kind whose enforcement a lock follows, since a policy is only as strict as the lock on its labels.
func (s *Settings) findStrictestKind(policies []*Policy) string {
	return slices.MinFunc(policies, func(p, q *Policy) int { return s.GetEnforcement(p.Kind).Compare(s.GetEnforcement(q.Kind)) }).Kind
}

// IsLockedOn reports whether a Namespace has any of the keys.
func (l Locks) IsLockedOn(namespace *manifest.Object) bool {
	labels, annotations := namespace.GetLabels(), namespace.GetAnnotations()
	return slices.ContainsFunc(l.Labels, func(key string) bool { return labels[key] != "" }) ||
		slices.ContainsFunc(l.Annotations, func(key string) bool { return annotations[key] != "" })
}

func (l Locks) String() string { return strings.Join(slices.Concat(l.Labels, l.Annotations), " and ") }

// GetLocks returns the keys that pack locks, with its settings substituted.
func (s *Settings) GetLocks(pack *Pack) Locks {
	resolveKey := func(key string) string { return fmt.Sprint(substituteVariables(key, s.sections[pack.Name])) }
	return Locks{mapSlice(pack.Locks.Labels, resolveKey), mapSlice(pack.Locks.Annotations, resolveKey)}
}
