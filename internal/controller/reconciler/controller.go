package reconciler

import (
	"context"
	"errors"
	"hash/crc32"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Component identifies the reconciler. The chart defines its Deployment and permissions.
var Component = component.Component{Name: "keeper", LeaderElection: true}

const (
	// resyncPeriod bounds the delay for inputs that have no watch: workloads, taints and the clock.
	resyncPeriod = 2 * time.Minute
	// debounceDelay coalesces a burst of changes into one reconcile.
	debounceDelay = 250 * time.Millisecond
	// maxIdleDelay bounds the delay after a reconcile that changed nothing.
	maxIdleDelay = 2 * time.Second
	// retryDelay follows a failed reconcile. It is long enough for a waiting install to acquire the Lease.
	retryDelay = 10 * time.Second
	// waitTimeout is shorter than the install command's, which may be waiting for the Lease to roll back.
	waitTimeout = time.Minute
)

// NewComponent returns the factory of the reconciler's component.
func NewComponent(extensions map[string]install.Extension, checks map[string]status.Check) controller.ComponentFactory {
	return func(settings *pack.Settings, _ controller.Options) *controller.Component {
		return &controller.Component{Component: Component, Configure: func(*manager.Options) {},
			Setup: func(_ context.Context, mgr manager.Manager) error {
				target, err := cluster.Connect(mgr.GetConfig())
				if err != nil {
					return err
				}
				target.Timeout, target.Progress = waitTimeout, func(line string) { log.Log.Info(line) }
				reader, err := metadata.NewForConfig(mgr.GetConfig())
				if err != nil {
					return err
				}
				c := &reconcileController{
					Installer: &install.Installer{Client: target, Catalog: settings.Catalog, Extensions: extensions},
					Lock:      target.RunWithLease,
					checks:    checks,
					reporter:  controller.Reporter{Recorder: mgr.GetEventRecorder(Component.ObjectName())},
					changed:   newSignal(), stale: newSignal(),
				}
				c.metrics = newReconcileMetrics(metrics.Registry)
				c.onPlan = c.metrics.plans.Inc
				c.watches = &watchSet{client: reader, mapper: target.Kube.RESTMapper(), changed: c.changed}
				// Separate loops, so that listing every pod does not delay a new pool.
				return errors.Join(metrics.Registry.Register(&c.latest), mgr.Add(newLoop(c.changed, c.reconcile)),
					mgr.Add(newLoop(c.stale, c.inspect)))
			}}
	}
}

// signal coalesces notifications: at most one is pending.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// newLoop runs work on the leader: immediately, after each trigger, and every resyncPeriod. work returns the minimum
// delay before its next call.
func newLoop(trigger signal, work func(context.Context) (minDelay time.Duration)) manager.RunnableFunc {
	return func(ctx context.Context) error {
		for ctx.Err() == nil {
			sleep(ctx, work(ctx), nil)
			sleep(ctx, resyncPeriod, trigger)
			sleep(ctx, debounceDelay, nil)
			sleep(ctx, 0, trigger)
		}
		return nil
	}
}

func sleep(ctx context.Context, timeout time.Duration, trigger signal) {
	select {
	case <-trigger:
		return
	default:
	}
	select {
	case <-ctx.Done():
	case <-trigger:
	case <-time.After(timeout):
	}
}

type reconcileController struct {
	Reconciler
	checks   map[string]status.Check
	reporter controller.Reporter
	watches  *watchSet
	// changed triggers a reconcile, and stale triggers an inspection.
	changed, stale signal
	// stored and blocked are the results of the last reconcile.
	stored  *pack.Settings
	blocked BlockedError
	latest  statusCollector
	metrics reconcileMetrics
}

func (c *reconcileController) reconcile(ctx context.Context) (minDelay time.Duration) {
	// ReconcileOnce reports any error in the settings.
	settings, _ := c.ReadSettings(ctx)
	watchErr := c.watches.update(ctx, listWatches(settings))
	start := time.Now()
	changes, err := c.ReconcileOnce(ctx)
	if ctx.Err() != nil {
		return 0
	}
	c.metrics.duration.Observe(time.Since(start).Seconds())
	blocked, isBlocked := errors.AsType[BlockedError](err)
	err = errors.Join(err, watchErr)
	if err != nil && !isBlocked {
		blocked, minDelay = BlockedError{Failed, err.Error()}, retryDelay
		c.changed.notify()
	}
	c.record(changes, blocked)
	if len(changes) > 0 || blocked != c.blocked || formatSettings(settings) != formatSettings(c.stored) {
		c.stale.notify()
	}
	c.stored, c.blocked = settings, blocked
	if len(changes) == 0 && blocked.Reason == "" {
		// Rate-limit reconciles that change nothing.
		minDelay = min(time.Since(start), maxIdleDelay)
	}
	return minDelay
}

func formatSettings(settings *pack.Settings) string {
	if settings == nil {
		return ""
	}
	text, _ := settings.FormatYAML() // The settings were parsed from YAML.
	return string(text)
}

func (c *reconcileController) record(changes []string, blocked BlockedError) {
	c.metrics.setBlocked(blocked.Reason)
	if len(changes) > 0 {
		c.metrics.changes.Add(float64(len(changes)))
		log.Log.Info("applied", "changes", changes)
		c.reporter.RecordNormal(newEventReference(cluster.FormatTruncatedList(changes)), "Applied", cluster.FormatTruncatedList(changes))
	}
	if blocked.Reason != "" {
		log.Log.Error(blocked, "blocked", "reason", blocked.Reason)
		c.reporter.RecordWarning(newEventReference(blocked.Message), string(blocked.Reason), blocked.Message)
	}
}

// newEventReference refers to the reconciler's Deployment. The recorder deduplicates Events by reference and ignores
// their text, so the reference includes a checksum of message.
func newEventReference(message string) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "apps/v1", Kind: "Deployment", Namespace: component.Namespace, Name: Component.ObjectName(),
		ResourceVersion: strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(message))), 10),
	}
}

func (c *reconcileController) inspect(ctx context.Context) (minDelay time.Duration) {
	start := time.Now()
	clusterStatus, err := status.Inspect(ctx, c.Client, c.Catalog, pack.Request{}, c.checks)
	if err != nil {
		log.Log.Error(err, "inspecting the cluster")
		c.stale.notify()
		return retryDelay
	}
	c.latest.Store(&inspection{clusterStatus, time.Now()})
	if !clusterStatus.Protected {
		log.Log.Info("not protected", "problems", len(clusterStatus.Problems), "first",
			clusterStatus.Problems[:min(len(clusterStatus.Problems), 10)])
	}
	return min(4*time.Since(start), resyncPeriod)
}
