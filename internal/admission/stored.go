package admission

import (
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// ConvertToStored returns objects as a cluster stores them: each Namespace has its name label, and each aggregated
// ClusterRole has its rules.
func ConvertToStored(objects []*manifest.Object) ([]*manifest.Object, error) {
	stored := slices.Clone(objects)
	var roles []*clusterRole
	for i, object := range objects {
		switch {
		case match.IsNamespace(object):
			stored[i] = object.CloneMetadata()
			stored[i].SetLabels(labels.Merge(object.GetLabels(), labels.Set{corev1.LabelMetadataName: object.GetName()}))
		case object.Is(rbacv1.GroupName, "ClusterRole"):
			role, err := newClusterRole(i, object)
			if err != nil {
				return nil, err
			}
			roles = append(roles, role)
		}
	}
	for _, role := range roles {
		if role.isAggregated {
			stored[role.index] = objects[role.index].CloneMetadata()
			stored[role.index].Object["rules"] = role.collectRules(roles, map[*clusterRole]bool{})
		}
	}
	return stored, nil
}

type clusterRole struct {
	index        int
	labels       labels.Set
	rules        []any
	isAggregated bool
	selectors    []labels.Selector
}

func newClusterRole(index int, object *manifest.Object) (*clusterRole, error) {
	role := &clusterRole{index: index, labels: object.GetLabels(), isAggregated: object.Object["aggregationRule"] != nil}
	// The aggregation controller overwrites rules from a manifest. A role with a uid already has the controller's.
	if !role.isAggregated || object.GetUID() != "" {
		role.rules, _ = object.Object["rules"].([]any)
	}
	if !role.isAggregated {
		return role, nil
	}
	var typed rbacv1.ClusterRole
	if err := object.DecodeInto(&typed); err != nil {
		return nil, err
	}
	for _, labelSelector := range typed.AggregationRule.ClusterRoleSelectors {
		selector, err := ParseSelector(&labelSelector)
		if err != nil {
			return nil, object.Origin.At("aggregationRule").Errorf("%s: %w", object.Title(), err)
		}
		role.selectors = append(role.selectors, selector)
	}
	return role, nil
}

// collectRules returns the rules of r and of every role that it selects, transitively.
func (r *clusterRole) collectRules(roles []*clusterRole, visited map[*clusterRole]bool) []any {
	visited[r] = true
	rules := append([]any{}, r.rules...)
	for _, selector := range r.selectors {
		for _, other := range roles {
			if !visited[other] && selector.Matches(other.labels) {
				rules = append(rules, other.collectRules(roles, visited)...)
			}
		}
	}
	return rules
}
