package install

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// buildRelaxStep lowers enforcement actions before any step that waits for Gatekeeper, because an unhealthy Gatekeeper
// may be the reason for a rollback.
func (c *Installer) buildRelaxStep(plan *Plan) Step {
	relaxed := cluster.Filter(plan.Desired, func(desired *manifest.Object) bool {
		live := plan.Live.Find(desired)
		return live != nil && hasDenyAction(live) && !hasDenyAction(desired)
	})
	// Fallback policies come first: they are evaluated first, and no webhook can block their update.
	slices.Reverse(relaxed)
	return Step{Name: "relax", AfterApply: func(ctx context.Context) error {
		if len(relaxed) == 0 {
			return nil
		}
		err := c.WriteAll(ctx, relaxed, func(ctx context.Context, desired *manifest.Object) error {
			field := getActionField(desired)
			patch, err := json.Marshal(map[string]any{"spec": map[string]any{field: manifest.Document{Value: desired.Object}.Field("spec", field).Value}})
			if err != nil {
				return err
			}
			return c.Kube.Patch(ctx, desired.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
		})
		if err == nil {
			err = gatekeeper.WaitForNativePolicies(ctx, c.Client)
		}
		if err == nil {
			c.Logf("relax: %d constraints and fallback policies no longer deny", len(relaxed))
		}
		return err
	}}
}

func getActionField(object *manifest.Object) string {
	if cluster.IsConstraint(object) {
		return "enforcementAction"
	}
	return "validationActions"
}

func hasDenyAction(object *manifest.Object) bool {
	action := manifest.Document{Value: object.Object}.Field("spec", getActionField(object))
	return action.Value == string(pack.Deny) || slices.ContainsFunc(action.Items(), func(item manifest.Document) bool {
		return item.Value == "Deny"
	})
}
