// Package rollout holds the placement pack's extensions to install and status.
package rollout

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// Extension keeps pods admitted and schedulable during an install.
var Extension = install.Extension{
	ArrangeSteps: func(ctx context.Context, plan *install.Plan) error {
		if err := addTransitionSteps(plan); err != nil {
			return err
		}
		return addReinjectionSteps(ctx, plan)
	},
	Preflight:           runPreflight,
	ListReplacementPods: listCustomWorkloads,
}

// listCustomWorkloads returns the live workloads of custom kinds, whose pod templates the policies evaluate directly.
func listCustomWorkloads(ctx context.Context, plan *install.Plan) (replacementPods []install.ReplacementPod, err error) {
	seen := map[schema.GroupKind]bool{}
	for _, workload := range placement.GetSettings(plan.Settings).AllWorkloads() {
		kind := schema.GroupKind{Group: workload.Group, Kind: workload.Kind}
		if workload.RunsOnce || seen[kind] {
			continue
		}
		seen[kind] = true
		mapping, err := plan.Client.Kube.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			continue
		}
		if err == nil {
			err = plan.Client.ForEachObject(ctx, mapping.GroupVersionKind, func(object *manifest.Object) {
				if object.GetDeletionTimestamp() == nil {
					replacementPods = append(replacementPods, install.ReplacementPod{Workload: cluster.FormatName(object), Pod: object})
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return replacementPods, nil
}
