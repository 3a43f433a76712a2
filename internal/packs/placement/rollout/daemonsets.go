package rollout

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

func forEachDaemonSet(ctx context.Context, c *cluster.Client, visit func(*appsv1.DaemonSet)) error {
	var page appsv1.DaemonSetList
	return c.ListPages(ctx, &page, func() {
		for i := range page.Items {
			if page.Items[i].DeletionTimestamp == nil {
				visit(&page.Items[i])
			}
		}
		page.Items = nil
	})
}

func formatDaemonSetName(set *appsv1.DaemonSet) string {
	return "DaemonSet " + set.Namespace + "/" + set.Name
}

// addReinjectionSteps updates the placement of DaemonSets after the old mutators are deleted. It first annotates those
// that have injected placement and no annotation, while the previous settings are known.
func addReinjectionSteps(ctx context.Context, plan *install.Plan) error {
	if !slices.ContainsFunc(plan.Desired, isPlacementMutator) {
		return nil
	}
	t, err := newTopology(plan.Snapshot)
	if err != nil {
		return err
	}
	annotate := func(*appsv1.DaemonSet) bool { return false }
	if placement.InjectsPlacement(plan.Previous) {
		previous := placement.GetSettings(plan.Previous)
		annotate = func(set *appsv1.DaemonSet) bool {
			return previous.AdoptDaemonSet(set, previous.GetPool(t.labels[set.Namespace]))
		}
	}
	reinject := func(set *appsv1.DaemonSet) bool {
		_, hasNamespace := t.labels[set.Namespace]
		return hasNamespace && t.ReinjectPlacement(set, t.getNamespacePool(set.Namespace))
	}
	var unannotated, stale []client.ObjectKey
	err = forEachDaemonSet(ctx, plan.Client, func(set *appsv1.DaemonSet) {
		if annotate(set) {
			unannotated = append(unannotated, client.ObjectKeyFromObject(set))
			plan.Changes = append(plan.Changes, "annotate "+formatDaemonSetName(set))
		}
		if reinject(set) {
			stale = append(stale, client.ObjectKeyFromObject(set))
			plan.Changes = append(plan.Changes, "restamp "+formatDaemonSetName(set)+", which rolls its pods")
		}
	})
	plan.Steps = slices.Concat([]install.Step{buildEditStep(plan.Client, "annotate", unannotated, annotate)}, plan.Steps,
		[]install.Step{buildEditStep(plan.Client, "restamp", stale, reinject)})
	return err
}

// buildEditStep logs and skips a DaemonSet whose update fails, so that a tenant cannot block an install.
func buildEditStep(c *cluster.Client, name string, keys []client.ObjectKey, edit func(*appsv1.DaemonSet) bool) install.Step {
	return install.Step{Name: name, AfterApply: func(ctx context.Context) error {
		for _, key := range keys {
			err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				set := &appsv1.DaemonSet{}
				if err := c.Kube.Get(ctx, key, set); err != nil {
					return err
				}
				before := client.MergeFromWithOptions(set.DeepCopy(), client.MergeFromWithOptimisticLock{})
				if !edit(set) {
					return nil
				}
				return c.Kube.Patch(ctx, set, before)
			})
			if client.IgnoreNotFound(err) != nil {
				c.Logf("%s: DaemonSet %s is left as it is: %v", name, key, err)
			}
		}
		return context.Cause(ctx)
	}}
}
