// Package reconciler reconciles the managed AuthorizationPolicies in a cluster.
package reconciler

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/packs/mesh"
)

type reconciler struct {
	settings mesh.Settings
	policies dynamic.NamespaceableResourceInterface
	events   controller.Reporter

	mutex sync.RWMutex
	state *mesh.State
}

func (r *reconciler) observeObject(object metav1.Object, exists bool) []mesh.Scope {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.state.Observe(object, exists)
}

func (r *reconciler) buildPlan(scope mesh.Scope) mesh.Plan {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.state.BuildPlan(scope)
}

// Reconcile writes every policy of scope. A failed write does not block the others.
func (r *reconciler) Reconcile(ctx context.Context, scope mesh.Scope) (reconcile.Result, error) {
	plan := r.buildPlan(scope)
	for _, problem := range plan.Problems {
		if problem.Reason != mesh.NameTaken || r.settings.CreatePolicies {
			// Setting Namespace creates the Event in the tenant's namespace.
			regarding := &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: problem.Namespace, Namespace: problem.Namespace}
			r.events.RecordWarning(regarding, problem.Reason, problem.Message)
		}
	}
	var errs []error
	for _, policy := range plan.Policies {
		errs = append(errs, r.events.RecordFailure(policy.Desired, r.writePolicy(ctx, policy)))
	}
	return controller.NewResult(errs)
}

func (r *reconciler) writePolicy(ctx context.Context, policy mesh.Policy) error {
	var err error
	policies := r.policies.Namespace(policy.Desired.GetNamespace())
	switch {
	case policy.Current == nil && r.settings.CreatePolicies:
		_, err = policies.Create(ctx, policy.Desired, metav1.CreateOptions{})
	case policy.Current != nil && policy.Current != policy.Desired:
		_, err = policies.Update(ctx, policy.Desired, metav1.UpdateOptions{})
	}
	if err == nil && len(policy.Revoked) > 0 {
		r.events.RecordNormal(policy.Current, "AccessRevoked", "Removed callers from outside the project: "+strings.Join(policy.Revoked, ", "))
	}
	return err
}
