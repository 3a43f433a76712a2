package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/command/check"
	"github.com/tenantgate/tenantgate/internal/command/diff"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// readClusterForCheck configures job for the cluster, and returns its inventory and, with no paths, its objects.
func (in *input) readClusterForCheck(cmd *cobra.Command, job *check.Job) (live gatekeeper.Audit, err error) {
	ctx, hasUser := cmd.Context(), job.User.Username != ""
	if job.Policies == nil && !cmd.Flags().Changed("settings") {
		stored, err := in.client.ReadStoredSettings(ctx, packs.Catalog())
		if err != nil {
			return live, err
		}
		// If nothing is installed, the default settings apply, which enable every pack.
		job.Settings = cmp.Or(stored, job.Settings)
	}
	policySets := []gatekeeper.PolicySet{newPolicySet(*job)}
	if job.WithLibrary {
		policySets = append(policySets, gatekeeper.PolicySet{Settings: job.Settings})
	}
	job.WholeCluster = true
	if len(in.paths) > 0 {
		job.SimulateApply = in.client.SimulateApply
		live.Inventory, err = gatekeeper.ReadAdmissionDependencies(ctx, in.client, hasUser, policySets...)
		return live, err
	}
	if hasUser {
		return live, errors.New("--as requires paths, because an audit of the cluster's objects has no user")
	}
	job.Point = admission.Audit
	return gatekeeper.ReadAudit(ctx, in.client, in.flags.namespace, policySets...)
}

func newPolicySet(job check.Job) gatekeeper.PolicySet {
	return gatekeeper.PolicySet{Policies: job.Policies, Settings: job.Settings}
}

// readClusterForDiff configures both sides of job for the cluster, and returns its inventory and, with no paths, its objects.
func (in *input) readClusterForDiff(ctx context.Context, job *diff.Job) (live gatekeeper.Audit, err error) {
	stored, err := resolveSides(ctx, in.client, job)
	if err != nil {
		return live, err
	}
	from, to, hasUser := newPolicySet(job.From), newPolicySet(job.To), job.To.User.Username != ""
	if len(in.paths) > 0 {
		live.Inventory, err = gatekeeper.ReadAdmissionDependencies(ctx, in.client, hasUser, from, to)
	} else {
		live, err = gatekeeper.ReadAdmissionAudit(ctx, in.client, in.flags.namespace, hasUser, from, to)
	}
	for _, side := range []*check.Job{&job.From, &job.To} {
		side.WholeCluster = true
		if side.Settings != nil && side.Settings != stored {
			side.Settings.MigrateFrom(stored, slices.Concat(live.Inventory, live.Objects))
		}
	}
	return live, err
}

// resolveSides resolves the settings of both sides as install would, and defaults job.From to what is installed.
func resolveSides(ctx context.Context, client *cluster.Client, job *diff.Job) (stored *pack.Settings, err error) {
	if job.From.Settings != nil || job.To.Settings != nil {
		stored, err = client.ReadStoredSettings(ctx, packs.Catalog())
		if err != nil {
			return nil, err
		}
	}
	for _, side := range []*check.Job{&job.From, &job.To} {
		if side.Settings != nil {
			side.Settings = pack.Request{File: side.Settings}.ResolveSettings(packs.Catalog(), stored)
		}
	}
	switch {
	case job.From.Settings != nil || job.From.Policies != nil:
	case stored != nil:
		job.From.Settings = stored
	case job.To.Settings != nil:
		job.From.Policies = []*manifest.Object{}
	default:
		job.From.Policies, job.To.Policies, err = gatekeeper.ReplacePolicies(ctx, client, job.To.Policies)
	}
	return stored, err
}
