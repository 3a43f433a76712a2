package install

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Plan holds the steps from a cluster's current state to the desired state.
type Plan struct {
	result.InstallPlan
	*cluster.Snapshot
	Client  *cluster.Client
	Desired []*manifest.Object
	// Steps are ordered so that valid pods are admitted before, during and after each.
	Steps []Step
	// ListReplacementPods returns the next pod of each live workload. It caches its result.
	ListReplacementPods func() ([]ReplacementPod, error)
}

// Step is a set of writes that may take effect in any order.
type Step struct {
	Name    string
	Stage   pack.Stage
	Objects []*manifest.Object
	Deletes bool
	// AfterApply, if not nil, runs after Objects have taken effect.
	AfterApply func(context.Context) error
}

// buildPlan prunes only the packs that the request covers.
func (c *Installer) buildPlan(ctx context.Context, snapshot *cluster.Snapshot) (*Plan, error) {
	live := snapshot.Live
	desired, err := c.excludeUserObjects(ctx, snapshot.Library.Objects(), live)
	if err != nil {
		return nil, err
	}
	p := &Plan{Snapshot: snapshot, Client: c.Client, Desired: desired,
		ListReplacementPods: sync.OnceValues(func() ([]ReplacementPod, error) { return c.listReplacementPods(ctx) })}
	var prunable []*manifest.Object
	for _, object := range p.listObsoleteObjects() {
		switch reason, err := c.findRetentionReason(ctx, object); {
		case err != nil:
			return nil, err
		case reason == "":
			prunable = append(prunable, object)
		default:
			p.Kept = append(p.Kept, cluster.FormatName(object)+": "+reason)
		}
	}
	p.Steps = slices.Concat(buildApplySteps(p.Settings.Catalog, desired), buildDeleteSteps(p.Settings.Catalog, prunable))
	for _, step := range p.Steps {
		for _, object := range step.Objects {
			switch {
			case step.Deletes:
				p.Changes = append(p.Changes, "delete "+cluster.FormatName(object))
			case live.Find(object) == nil:
				p.Changes = append(p.Changes, "create "+cluster.FormatName(object))
			case !p.isUpToDate(object):
				p.Changes = append(p.Changes, "update "+cluster.FormatName(object))
			}
		}
	}
	for _, name := range c.Catalog.Names() {
		if arrange := c.Extensions[name].ArrangeSteps; arrange != nil && p.Request.Covers(name) {
			if err := arrange(ctx, p); err != nil {
				return nil, err
			}
		}
	}
	p.Steps = slices.Insert(p.Steps, 0, c.buildRelaxStep(p))
	return p, nil
}

func (p *Plan) listObsoleteObjects() []*manifest.Object {
	retained := cluster.ListIdentities(slices.Concat(p.Desired, cluster.ListProviders(p.Desired)))
	return p.Live.Select(func(object *manifest.Object) bool {
		return !retained[cluster.GetIdentity(object)] && p.Request.Covers(pack.GetPackName(object)) && object.GetDeletionTimestamp() == nil
	})
}

// isUpToDate reports whether object needs no write. An object that kubectl applied needs one to change its field
// manager.
func (p *Plan) isUpToDate(object *manifest.Object) bool {
	return p.Live.Matches(object) && cluster.IsManaged(p.Live.Find(object))
}

func (p *Plan) createsConstraints() bool {
	return slices.ContainsFunc(p.Desired, func(object *manifest.Object) bool {
		return cluster.IsConstraint(object) && p.Live.Find(object) == nil
	})
}

// buildApplySteps returns one step for each stage, with objects in the catalog's order of kinds.
func buildApplySteps(catalog pack.Catalog, objects []*manifest.Object) []Step {
	rank := map[schema.GroupKind]int{}
	for i, kind := range catalog.Kinds() {
		rank[kind.GroupKind()] = i
	}
	byStage := map[pack.Stage][]*manifest.Object{}
	for _, object := range objects {
		stage := catalog.GetStage(object)
		byStage[stage] = append(byStage[stage], object)
	}
	var steps []Step
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		slices.SortFunc(byStage[stage], func(a, b *manifest.Object) int {
			return cmp.Or(rank[cluster.GetIdentity(a).GroupKind]-rank[cluster.GetIdentity(b).GroupKind], cluster.CompareNames(a, b))
		})
		steps = append(steps, Step{Name: stage.String(), Stage: stage, Objects: byStage[stage]})
	}
	return steps
}

// buildDeleteSteps deletes controllers first, then the other stages in reverse order, so that no constraint outlives
// the mutator that satisfies it.
func buildDeleteSteps(catalog pack.Catalog, objects []*manifest.Object) []Step {
	var controllers, others []Step
	for _, step := range slices.Backward(buildApplySteps(catalog, objects)) {
		slices.Reverse(step.Objects)
		step.Deletes = true
		if step.Stage == pack.StageControllers {
			controllers = append(controllers, step)
		} else {
			others = append(others, step)
		}
	}
	return append(controllers, others...)
}
