package status

import (
	"context"
	"fmt"
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// checkCoverage reports the tenants whose requests Gatekeeper does not validate, or whose objects it does not sync.
func (in *Inspection) checkCoverage(ctx context.Context) {
	var kinds []schema.GroupKind
	for _, constraint := range cluster.Filter(in.Library.Objects(), cluster.IsConstraint) {
		for _, entry := range (manifest.Document{Value: constraint.Object}).Field("spec", "match", "kinds").Items() {
			for _, group := range entry.Field("apiGroups").Items() {
				for _, name := range entry.Field("kinds").Items() {
					if kind := (schema.GroupKind{Group: fmt.Sprint(group.Value), Kind: fmt.Sprint(name.Value)}); !slices.Contains(kinds,
						kind) {
						kinds = append(kinds, kind)
					}
				}
			}
		}
	}
	// A tenant namespace has a key that a pack locks, or contains a custom resource that a pack reads.
	hasCustomResources := map[string]bool{}
	for _, object := range in.Inventory {
		hasCustomResources[object.GetNamespace()] = hasCustomResources[object.GetNamespace()] ||
			!scheme.Scheme.Recognizes(object.GroupVersionKind())
	}
	var locks []pack.Locks
	for _, enabledPack := range in.Settings.EnabledPacks() {
		if in.Request.Covers(enabledPack.Name) {
			locks = append(locks, in.Settings.GetLocks(enabledPack))
		}
	}
	tenants := cluster.Filter(in.All("Namespace"), func(namespace *manifest.Object) bool {
		return hasCustomResources[namespace.GetName()] || slices.ContainsFunc(locks, func(keys pack.Locks) bool {
			return keys.IsLockedOn(namespace)
		})
	})
	in.Problems = slices.Concat(in.Problems, in.WebhookCoverage.FindUncoveredNamespaces(ctx, process.Webhook, tenants, kinds),
		in.WebhookCoverage.FindUncoveredNamespaces(ctx, process.Sync, tenants, nil))
}
