// Package status reports whether the library protects a cluster.
package status

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Reinstall is the remediation for a problem that the install command fixes.
const Reinstall = "Run `tenantgate install`."

// Inspection holds the inputs and the result of one call to Inspect.
type Inspection struct {
	result.Status
	*cluster.Snapshot
	Client          *cluster.Client
	WebhookCoverage *gatekeeper.WebhookCoverage
}

// Check is a pack's additional health check. It runs even if the pack is not enabled.
type Check func(context.Context, *Inspection) error

// Inspect returns the status of the cluster. checks is keyed by pack name. It stores no object and reads no Secret.
func Inspect(ctx context.Context, c *cluster.Client, catalog pack.Catalog, request pack.Request, checks map[string]Check) (*result.Status, error) {
	snapshot, err := c.ReadSnapshot(ctx, catalog, request, cluster.SecretKind)
	if err != nil {
		return nil, err
	}
	in := &Inspection{Packs: []string{}, Problems: []result.Finding{}, Notes: []result.Finding{},
		Snapshot: snapshot, Client: c}
	if err = c.BuildLibrary(ctx, snapshot); err == nil {
		err = in.runChecks(ctx, checks)
	}
	if finding, isFinding := errors.AsType[result.Finding](err); isFinding {
		in.Problems, err = append(in.Problems, finding), nil
	}
	in.Protected = len(in.Problems) == 0
	return &in.Status, err
}

func (in *Inspection) runChecks(ctx context.Context, checks map[string]Check) (err error) {
	if err := gatekeeper.CheckInstallation(ctx, in.Client, in.Library); err != nil {
		return err
	}
	if in.Previous == nil {
		return result.NewFinding("tenantgate", "It is not installed.", "Run `tenantgate install`, with --settings if you have your own.")
	}
	in.Packs = cluster.Filter(in.Settings.EnabledPacks().Names(), in.Request.Covers)
	in.Exceptions = in.Settings.ListExceptionStates(time.Now())
	if in.WebhookCoverage, err = gatekeeper.ReadWebhookCoverage(ctx, in.Client); err != nil {
		return err
	}
	if err := in.checkObjects(ctx); err != nil {
		return err
	}
	in.checkCoverage(ctx)
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if in.Request.Covers(name) {
			if err := checks[name](ctx, in); err != nil {
				return err
			}
		}
	}
	return nil
}
