package reconciler

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/tools/events"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

func TestLoopCoalescesTriggersAndResyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trigger, calls := newSignal(), make(chan struct{}, 10)
		loop := newLoop(trigger, func(context.Context) time.Duration { calls <- struct{}{}; return 0 })
		go func() { _ = loop(t.Context()) }()
		for range 5 {
			time.Sleep(time.Millisecond)
			trigger.notify()
		}
		time.Sleep(time.Second)
		if len(calls) != 2 {
			t.Errorf("got %d calls after a burst, expected 2", len(calls))
		}
		time.Sleep(resyncPeriod)
		if len(calls) != 3 {
			t.Errorf("got %d calls after resyncPeriod, expected 3", len(calls))
		}
	})
}

func TestControllerReportsEachReconcile(t *testing.T) {
	fake, recorder := fakecluster.New(t, fakecluster.Tenant), events.NewFakeRecorder(10)
	c := &reconcileController{
		Installer: fake.NewInstaller(),
		Lock:      func(ctx context.Context, work func(context.Context) error) error { return work(ctx) },
		reporter:  controller.Reporter{Recorder: recorder},
		metrics:   newReconcileMetrics(prometheus.NewRegistry()),
		watches:   &watchSet{client: metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme()), mapper: fake.RESTMapper()},
	}
	c.reconcile(t.Context())
	if event := <-recorder.Events; !strings.HasPrefix(event, "Warning NoSettings") {
		t.Errorf("without settings the Event is %q", event)
	}

	fake.Install("{}")
	fake.Remove("Assign tenantgate-pin-pod-pool-a")
	c.reconcile(t.Context())
	if event := <-recorder.Events; event != "Normal Applied create Assign tenantgate-pin-pod-pool-a" {
		t.Errorf("after a deletion the Event is %q", event)
	}
	if changeCount := testutil.ToFloat64(c.metrics.changes); changeCount != 1 || len(c.watches.running) == 0 {
		t.Errorf("got %v changes and %d informers, expected 1 change and some informers", changeCount, len(c.watches.running))
	}
	c.inspect(t.Context())
	if latest := c.latest.Load(); latest == nil || !latest.Protected {
		t.Errorf("the inspection is %+v, expected a protected cluster", latest)
	}
}
