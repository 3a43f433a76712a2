package controller

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// NewControllerOptions caps the retry delay at 30 seconds. The default grows to over 15 minutes, which is too long for
// a failed write that revokes access.
func NewControllerOptions[Request comparable](reconciler reconcile.TypedReconciler[Request]) controller.TypedOptions[Request] {
	return controller.TypedOptions[Request]{
		Reconciler:              reconciler,
		MaxConcurrentReconciles: 4,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[Request](50*time.Millisecond, 30*time.Second),
	}
}

// isStale reports whether a write failed only because the cached state is outdated.
func isStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// NewResult joins errs. A stale write is not an error and requeues after 10 seconds, usually after a watch event has
// already done so.
func NewResult(errs []error) (reconcile.Result, error) {
	stale := slices.ContainsFunc(errs, isStale)
	if err := errors.Join(slices.DeleteFunc(errs, isStale)...); err != nil || !stale {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: 10 * time.Second}, nil
}

// Reporter writes Events.
type Reporter struct{ Recorder events.EventRecorder }

// RecordNormal records a Normal Event for a completed action.
func (r Reporter) RecordNormal(regarding runtime.Object, reason, message string) {
	r.record(regarding, corev1.EventTypeNormal, reason, message)
}

// RecordWarning records a Warning Event for a problem that needs manual action.
func (r Reporter) RecordWarning(regarding runtime.Object, reason, message string) {
	r.record(regarding, corev1.EventTypeWarning, reason, message)
}

// RecordFailure records a WriteFailed Event unless err is nil or a stale write. It returns err.
func (r Reporter) RecordFailure(regarding runtime.Object, err error) error {
	if err != nil && !isStale(err) {
		r.RecordWarning(regarding, "WriteFailed", err.Error())
	}
	return err
}

func (r Reporter) record(regarding runtime.Object, eventType, reason, message string) {
	const maxLength = 1000 // the API server rejects a note of more than 1 KiB
	r.Recorder.Eventf(regarding, nil, eventType, reason, "Reconcile", "%s", message[:min(len(message), maxLength)])
}

// NewLabelExistsSelector selects the objects that have the label key. It panics if key is invalid.
func NewLabelExistsSelector(key string) labels.Selector {
	requirement, err := labels.NewRequirement(key, selection.Exists, nil)
	utilruntime.Must(err)
	return labels.NewSelector().Add(*requirement)
}
