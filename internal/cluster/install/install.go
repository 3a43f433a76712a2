// Package install plans and executes the changes from a cluster's current state to the desired state.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Installer installs and uninstalls the packs of Catalog.
type Installer struct {
	*cluster.Client
	Catalog pack.Catalog
	// Extensions is keyed by pack name.
	Extensions map[string]Extension
}

// Extension holds a pack's planning hooks. Each may be nil.
type Extension struct {
	// ArrangeSteps rewrites the plan's steps, for objects that cannot simply be applied stage by stage.
	ArrangeSteps func(context.Context, *Plan) error
	// ListReplacementPods lists the workloads of custom kinds.
	ListReplacementPods func(context.Context, *Plan) ([]ReplacementPod, error)
	// Preflight adds blockers to a plan that installs the pack.
	Preflight func(context.Context, *Plan) error
}

// PlanInstall returns the plan that installs request, with its blockers. It does not write to the cluster.
func (c *Installer) PlanInstall(ctx context.Context, request pack.Request) (*Plan, error) {
	snapshot, err := c.ReadSnapshot(ctx, c.Catalog, request)
	if err == nil {
		err = c.BuildLibrary(ctx, snapshot)
	}
	if err == nil {
		err = gatekeeper.CheckInstallation(ctx, c.Client, snapshot.Library)
	}
	if err == nil {
		err = errors.Join(snapshot.Library.Problems...)
	}
	if err != nil {
		return nil, err
	}
	plan, err := c.buildPlan(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	// Objects that kubectl applied are never deleted, so they cause no breaking change.
	managed := snapshot.Live.Select(func(object *manifest.Object) bool {
		return cluster.IsManaged(object) && request.Covers(pack.GetPackName(object))
	})
	plan.Blockers = snapshot.Settings.FindBreakingChanges(snapshot.Previous, managed, snapshot.Inventory)
	if err := c.checkConflicts(ctx, plan.Desired); err != nil {
		return nil, err
	}
	return plan, c.runPreflight(ctx, plan)
}

// PlanUninstall plans the removal of the packs that the request or its file names, or else of all.
func (c *Installer) PlanUninstall(ctx context.Context, request pack.Request) (*Plan, error) {
	if len(request.Only) == 0 && request.File != nil {
		request.Only = request.File.Packs
	}
	snapshot, err := c.ReadSnapshot(ctx, c.Catalog, pack.Request{Only: request.Only})
	if err != nil {
		return nil, err
	}
	var remaining *pack.Settings
	if snapshot.Previous != nil {
		remaining = snapshot.Previous.WithoutPacks(request.Covers)
	}
	snapshot.Settings = cmp.Or(remaining, snapshot.Settings)
	if err := c.BuildLibrary(ctx, snapshot); err != nil {
		return nil, err
	}
	if remaining == nil {
		snapshot.Library.Items = nil
	}
	plan, err := c.buildPlan(ctx, snapshot)
	if err == nil && snapshot.Previous != nil {
		plan.Blockers = snapshot.Previous.FindUninstallBreakingChanges(remaining, snapshot.Inventory)
	}
	return plan, err
}

// excludeUserObjects omits from desired each Namespace or CRD that the user already created. Any other user object with
// the name of a desired object is an error.
func (c *Installer) excludeUserObjects(ctx context.Context, desired []*manifest.Object, live cluster.Installed) ([]*manifest.Object, error) {
	missing := cluster.Filter(desired, func(object *manifest.Object) bool { return live.Find(object) == nil })
	slices.SortFunc(missing, cluster.CompareNames)
	isUserObject := map[cluster.Identity]bool{}
	for _, chunk := range cluster.ChunkBy(missing,
		func(object *manifest.Object) string { return object.GetKind() + "/" + object.GetNamespace() }) {
		kind := chunk[0].GroupVersionKind()
		items, err := c.ListMetadata(ctx, kind, client.InNamespace(chunk[0].GetNamespace()))
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			isUserObject[cluster.Identity{GroupKind: kind.GroupKind(), Namespace: item.Namespace,
				Name: item.Name}] = item.Labels[pack.ManagedByLabel] != pack.ManagedBy
		}
	}
	for _, object := range missing {
		if isUserObject[cluster.GetIdentity(object)] && !cluster.HasKind(object, cluster.NamespaceKind) &&
			!cluster.HasKind(object, cluster.CRDKind) {
			return nil, fmt.Errorf("%s is on the cluster and is not tenantgate's. Delete it, or label it %s=%s to have it replaced",
				cluster.FormatName(object), pack.ManagedByLabel, pack.ManagedBy)
		}
	}
	return cluster.Filter(desired, func(object *manifest.Object) bool { return !isUserObject[cluster.GetIdentity(object)] }), nil
}
