package reconciler_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/controller/reconciler"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

const existingTenant = `
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: blue}}
`

const newTenant = `
apiVersion: v1
kind: Namespace
metadata: {name: lab, labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: green}}
`

// reconcileResult records the effects of one reconcile.
type reconcileResult struct {
	changes       []string
	reason        reconciler.Reason
	locks, writes int
}

// reconcileOnce runs one reconcile, and calls onLock before it acquires the lock.
func reconcileOnce(fake *fakecluster.APIServer, onLock func()) (outcome reconcileResult) {
	fake.T.Helper()
	fake.AfterWrite = func(*manifest.Object) error { outcome.writes++; return nil } // The fake cluster holds its mutex.
	r := reconciler.Reconciler{Installer: fake.NewInstaller(), Lock: func(ctx context.Context, work func(context.Context) error) error {
		outcome.locks++
		if onLock != nil {
			writeCount := outcome.writes
			onLock()
			outcome.writes = writeCount
		}
		return work(ctx)
	}}
	changes, err := r.ReconcileOnce(fake.T.Context())
	fake.AfterWrite = nil
	blocked, isBlocked := errors.AsType[reconciler.BlockedError](err)
	if !isBlocked {
		fake.RequireNoError(err)
	}
	outcome.changes, outcome.reason = changes, blocked.Reason
	return outcome
}

func TestReconcileAppliesClusterChanges(t *testing.T) {
	fake := fakecluster.New(t, existingTenant)
	fake.Install("packs: [placement, nodeports]")
	for _, step := range []struct {
		name     string
		change   func()
		expected []string
	}{
		{"a new pool", func() { fake.Add(newTenant) }, []string{"create Assign tenantgate-pin-daemonset-green", "create Assign tenantgate-pin-pod-green"}},
		{"a deleted fallback policy", func() { fake.Remove("ValidatingAdmissionPolicyBinding tenantgate-node-pool-pin") },
			[]string{"create ValidatingAdmissionPolicyBinding tenantgate-node-pool-pin"}},
		{"a new range", func() {
			fake.Add("{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {k8s.t-mobile.com/nodeportRange: 30000-30009}}}")
		}, []string{"update ValidatingAdmissionPolicy tenantgate-node-port-range"}},
		{"a tenant's Role with the library labels", func() {
			fake.Add(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mine
  namespace: shop
  labels: {app.kubernetes.io/managed-by: tenantgate, tenantgate.dev/pack: credentials}
  managedFields: [{manager: tenantgate}]`)
		}, nil},
	} {
		step.change()
		if outcome := reconcileOnce(fake, nil); !slices.Equal(outcome.changes, step.expected) || outcome.reason != "" {
			t.Errorf("%s: got %+v, expected %q", step.name, outcome, step.expected)
		}
		if second := reconcileOnce(fake, nil); second.locks+second.writes > 0 || second.reason != "" {
			t.Errorf("%s: a second reconcile did %+v", step.name, second)
		}
	}
}

func TestReconcileMakesNoWrites(t *testing.T) {
	const record = "ClusterRole " + pack.RecordName
	uninstall := func(fake *fakecluster.APIServer) {
		plan, err := fake.NewInstaller().PlanUninstall(fake.T.Context(), pack.Request{})
		fake.RequireNoError(err)
		fake.RequireNoError(fake.NewInstaller().Execute(fake.T.Context(), plan))
	}
	for name, test := range map[string]struct {
		before, onLock func(*fakecluster.APIServer)
		expected       reconciler.Reason
	}{
		"after an uninstall":              {before: uninstall, expected: reconciler.NoSettings},
		"when an uninstall had the Lease": {onLock: uninstall, expected: reconciler.NoSettings},
		"when an install had the Lease":   {onLock: func(fake *fakecluster.APIServer) { fake.Install("enforcement: warn") }},
		"with its settings deleted":       {before: func(fake *fakecluster.APIServer) { fake.Remove(record) }, expected: reconciler.NoSettings},
		"with its settings edited by hand": {expected: reconciler.NoSettings, before: func(fake *fakecluster.APIServer) {
			fake.Find(record).SetManagedFields([]metav1.ManagedFieldsEntry{
				{Manager: "tenantgate", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{}}}`)},
				{Manager: "kubectl-edit", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:tenantgate.dev/settings":{}}}}`)},
			})
		}},
		"when a live workload would be denied": {expected: reconciler.Stopped, before: func(fake *fakecluster.APIServer) {
			fake.Remove("K8sNoBlanketTolerations no-blanket-tolerations")
			fake.Add(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: crawler, namespace: shop}
spec: {template: {spec: {containers: [{name: app, image: app}], tolerations: [{operator: Exists}]}}}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fake := fakecluster.New(t, existingTenant)
			fake.Install("packs: [placement]")
			fake.Add(newTenant)
			if test.before != nil {
				test.before(fake)
			}
			outcome := reconcileOnce(fake, func() {
				if test.onLock != nil {
					test.onLock(fake)
				}
			})
			if outcome.reason != test.expected || outcome.writes > 0 {
				t.Errorf("got %+v, expected no write and the reason %q", outcome, test.expected)
			}
		})
	}
}
