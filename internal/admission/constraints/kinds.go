package constraints

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/core/templates"
	syncparser "github.com/open-policy-agent/gatekeeper/v3/pkg/cachemanager/parser"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// MatchesKind reports whether a constraint could match an object of kind.
func (s *Set) MatchesKind(kind schema.GroupVersionKind) bool {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return slices.ContainsFunc(s.constraints, func(c *constraint) bool {
		matches, err := match.Matches(&match.Match{Kinds: c.match.Kinds}, &match.Matchable{Object: object})
		return matches || err != nil
	})
}

// IsEnforcedAt reports whether the set has a constraint of this name with an action for point.
func (s *Set) IsEnforcedAt(name admission.Name, point admission.EnforcementPoint) bool {
	return slices.ContainsFunc(s.constraints, func(c *constraint) bool {
		return c.name == name && len(c.actions[enforcementPoints[point]]) > 0
	})
}

// ListSyncedKinds returns the kinds that the SyncSets and the Config among objects sync into the inventory.
func ListSyncedKinds(objects []*manifest.Object) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, object := range objects {
		var entries manifest.Document
		switch document := (manifest.Document{Value: object.Object}); {
		case object.Is("syncset.gatekeeper.sh", "SyncSet"):
			entries = document.Field("spec", "gvks")
		case object.Is("config.gatekeeper.sh", "Config"):
			entries = document.Field("spec", "sync", "syncOnly")
		}
		for _, entry := range entries.Items() {
			kinds = append(kinds, schema.GroupVersionKind{
				Group: entry.GetString("group"), Version: entry.GetString("version"), Kind: entry.GetString("kind"),
			})
		}
	}
	return kinds
}

// ListRequiredKinds returns the kinds in the requires-sync-data annotation of template, or nil if that is invalid.
func ListRequiredKinds(template *manifest.Object) []schema.GroupVersionKind {
	requirements, _ := syncparser.ReadSyncRequirements(&templates.ConstraintTemplate{Annotations: template.GetAnnotations()})
	var kinds []schema.GroupVersionKind
	for _, alternatives := range requirements {
		kinds = slices.AppendSeq(kinds, maps.Keys(alternatives))
	}
	return kinds
}
