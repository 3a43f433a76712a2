// Package reconciler reconciles a cluster with the settings that are stored on it. It applies the same plan as
// `tenantgate install` without flags.
package reconciler

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Reconciler reconciles one cluster.
type Reconciler struct {
	*install.Installer
	// Lock excludes other installs while work runs.
	Lock   func(ctx context.Context, work func(context.Context) error) error
	onPlan func()
}

// Reason explains why a reconcile did not change the cluster.
type Reason string

// The values of Reason, which are also Event reasons and metric labels.
const (
	// NoSettings means that no install has stored settings.
	NoSettings Reason = "NoSettings"
	// Stopped means that the plan has blockers.
	Stopped Reason = "Stopped"
	// Failed means that planning or execution returned an error.
	Failed Reason = "Failed"
)

// BlockedError reports that a reconcile deliberately made no change.
type BlockedError struct {
	Reason  Reason
	Message string
}

func (b BlockedError) Error() string { return b.Message }

// ReconcileOnce applies the stored settings and returns the changes. If there are none, it does not acquire the Lease.
func (r *Reconciler) ReconcileOnce(ctx context.Context) (changes []string, err error) {
	if plan, err := r.buildPlan(ctx); err != nil || len(plan.Changes) == 0 {
		return nil, err
	}
	err = r.Lock(ctx, func(ctx context.Context) error {
		// The first plan may have observed a concurrent install or uninstall.
		plan, err := r.buildPlan(ctx)
		if err != nil || len(plan.Changes) == 0 {
			return err
		}
		if len(plan.Blockers) > 0 {
			return BlockedError{Stopped, fmt.Sprintf("It will not %s. `tenantgate install --dry-run` lists every reason (%d); the first is %s",
				cluster.FormatTruncatedList(plan.Changes), len(plan.Blockers), plan.Blockers[0].Error())}
		}
		err = r.Execute(ctx, plan)
		if err == nil {
			changes = plan.Changes
		}
		return err
	})
	return changes, err
}

func (r *Reconciler) buildPlan(ctx context.Context) (*install.Plan, error) {
	// Without stored settings, a plan would install the defaults and revert an uninstall.
	if _, err := r.ReadSettings(ctx); err != nil {
		return nil, err
	}
	if r.onPlan != nil {
		r.onPlan()
	}
	return r.PlanInstall(ctx, pack.Request{})
}

var recordKind = cluster.NewKind("rbac.authorization.k8s.io/v1", "ClusterRole")

// ReadSettings returns the stored settings. It rejects settings that another client wrote, because they have not passed
// the preflight checks.
func (r *Reconciler) ReadSettings(ctx context.Context) (*pack.Settings, error) {
	records, err := r.List(ctx, recordKind, client.MatchingFields{metav1.ObjectNameField: pack.RecordName})
	const remediation = " Store them with `helm upgrade`, or with `tenantgate install --settings FILE`."
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, BlockedError{NoSettings, "No settings are stored on the cluster." + remediation}
	case hasForeignManager(records[0]):
		return nil, BlockedError{NoSettings, "The settings on ClusterRole " + pack.RecordName + " were not written by tenantgate." + remediation}
	}
	return r.Catalog.ParseStoredSettings(records)
}

// hasForeignManager reports whether another field manager owns the settings annotation. A manager that changes a field
// becomes its only owner.
func hasForeignManager(record *manifest.Object) bool {
	owners := &metav1.ObjectMeta{ManagedFields: slices.DeleteFunc(record.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+pack.RecordAnnotation+`"`))
	})}
	return !cluster.IsManaged(owners) || record.GetLabels()[pack.ManagedByLabel] != pack.ManagedBy
}
