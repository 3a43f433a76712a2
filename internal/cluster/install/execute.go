package install

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Execute runs the steps of plan, and waits for each to take effect before the next. After an interruption the cluster
// still admits valid pods, and a new plan resumes the work.
func (c *Installer) Execute(ctx context.Context, plan *Plan) error {
	for _, step := range plan.Steps {
		var err error
		switch {
		case len(step.Objects) == 0:
		case step.Deletes:
			err = c.executeDeleteStep(ctx, step)
		default:
			err = c.executeApplyStep(ctx, plan, step)
		}
		if err == nil && step.AfterApply != nil {
			err = step.AfterApply(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	return nil
}

func (c *Installer) executeApplyStep(ctx context.Context, plan *Plan, step Step) error {
	changed := cluster.Filter(step.Objects, func(object *manifest.Object) bool { return !plan.isUpToDate(object) })
	c.Logf("%s: applying %d, %d unchanged", step.Name, len(changed), len(step.Objects)-len(changed))
	// Always apply non-policy objects: a comparison cannot distinguish a removed field from a server default.
	writes := cluster.Filter(step.Objects, func(object *manifest.Object) bool {
		return !cluster.IsPolicy(object) || !plan.isUpToDate(object)
	})
	if err := c.WriteAll(ctx, writes, c.Apply); err != nil {
		return err
	}
	if err := gatekeeper.WaitUntilEnforced(ctx, c.Client, step.Objects); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(changed, cluster.IsNativePolicy):
		return gatekeeper.WaitForNativePolicies(ctx, c.Client)
	case step.Stage == pack.StageSync && (len(changed) > 0 || plan.createsConstraints()):
		return c.waitForSync(ctx, step.Objects)
	case step.Stage == pack.StageServer:
		return gatekeeper.WaitUntilEnforced(ctx, c.Client, cluster.ListProviders(plan.Desired))
	}
	return nil
}

func (c *Installer) executeDeleteStep(ctx context.Context, step Step) error {
	c.Logf("%s: deleting %d", step.Name, len(step.Objects))
	if err := c.WriteAll(ctx, step.Objects, c.Delete); err != nil {
		return err
	}
	if loaded := cluster.Filter(step.Objects, func(object *manifest.Object) bool {
		return cluster.IsMutator(object) ||
			cluster.IsConstraint(object)
	}); len(loaded) > 0 {
		if err := gatekeeper.WaitUntilUnloaded(ctx, c.Client, loaded); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(step.Objects, cluster.IsNativePolicy) {
		return gatekeeper.WaitForNativePolicies(ctx, c.Client)
	}
	return nil
}
