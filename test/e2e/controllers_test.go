//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// requirePassed stops a test whose later subtests depend on this one.
func requirePassed(t *testing.T, passed bool) {
	t.Helper()
	if !passed {
		t.FailNow()
	}
}

// runningController is a controller of `tenantgate serve`, under its rendered account.
type runningController struct {
	*testcluster.Server
	cluster *testcluster.Cluster
	name    string
}

func waitForController(tb testing.TB, c *testcluster.Cluster, pack string) runningController {
	tb.Helper()
	return runningController{c.WaitForServer(tb, pack), c, component.Component{Name: pack}.ObjectName()}
}

// restart deletes the Lease of the killed leader instead of waiting for it to expire. It fails if there is no Lease.
func (r runningController) restart(tb testing.TB) {
	tb.Helper()
	r.Kill()
	r.cluster.RunKubectl(tb, "delete", "lease", r.name, "--namespace="+component.Namespace).ExpectExitCode(tb, 0)
	r.Start(tb)
}

// crashRepeatedly calls change, which must cause at least writes writes of kind, and kills the controller after a
// random number of them. It runs six rounds.
func (r runningController) crashRepeatedly(t *testing.T, kind schema.GroupVersionKind, writes int, change func(round int)) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 0))
	for round := range 6 {
		r.Kill()
		change(round)
		waitForWrites := watchWrites(t, r.cluster, kind)
		r.restart(t)
		waitForWrites(1 + random.IntN(writes-1))
	}
	r.restart(t)
}

// watchWrites returns a function that waits for count more changes to objects of kind.
func watchWrites(tb testing.TB, c *testcluster.Cluster, kind schema.GroupVersionKind) func(count int) {
	tb.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	requireNoError(tb, c.Client.List(tb.Context(), list, client.Limit(1)))
	since := &client.ListOptions{}
	since.Raw = since.AsListOptions()
	since.Raw.ResourceVersion = list.GetResourceVersion()
	watcher, err := c.Client.Watch(tb.Context(), list, since)
	requireNoError(tb, err)
	tb.Cleanup(watcher.Stop)
	return func(count int) {
		tb.Helper()
		for seen := range count {
			select {
			case _, open := <-watcher.ResultChan():
				if !open {
					tb.Fatalf("the watch ended after %d of %d writes", seen, count)
				}
			case <-time.After(3 * time.Minute):
				tb.Fatalf("timed out after %d of %d writes", seen, count)
			}
		}
	}
}

// expectNoWrites restarts the controller, waits for work reconciles, and fails if it wrote to resources.
func (r runningController) expectNoWrites(t *testing.T, work int, resources string) {
	t.Helper()
	r.Stop()
	before := countWrites(t, r.cluster, resources)
	if before == 0 {
		t.Fatalf("the API server counts no write to %s at all", resources)
	}
	r.restart(t)
	testcluster.WaitUntil(t, "the controller has been over everything", func() error {
		metrics, err := r.readMetrics()
		if err != nil {
			return err
		}
		done, busy := sumSamples(metrics, "controller_runtime_reconcile_total"), sumSamples(metrics, "workqueue_depth")+sumSamples(metrics, "controller_runtime_active_workers")
		if int(done) < work || busy > 0 {
			return fmt.Errorf("%v of %d done and %v in hand", done, work, busy)
		}
		return nil
	})
	if after := countWrites(t, r.cluster, resources); after != before {
		t.Errorf("%v more writes to %s", after-before, resources)
	}
}

func (r runningController) readMetrics() (string, error) {
	response, err := http.Get(r.MetricsURL)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// countWrites counts write requests for resources, including failed and no-op ones.
func countWrites(tb testing.TB, c *testcluster.Cluster, resources string) float64 {
	tb.Helper()
	return sumSamples(c.RunKubectl(tb, "get", "--raw=/metrics").ExpectExitCode(tb, 0).Stdout,
		`apiserver_request_total\{.*dry_run="",.*resource="(?:`+resources+`)",.*subresource="",verb="(?:POST|PUT|PATCH|APPLY|DELETE)"`)
}

// sumSamples sums the Prometheus samples whose line starts with pattern.
func sumSamples(metrics, pattern string) (sum float64) {
	for _, sample := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, _ := strconv.ParseFloat(sample[1], 64)
		sum += value
	}
	return sum
}

func waitForProtected(t *testing.T, c *testcluster.Cluster, settings string) {
	t.Helper()
	testcluster.WaitUntil(t, "status finds no problem", func() error {
		if status := c.RunTenantgate(t, "status", "--settings="+c.WriteFile(t, settings)); status.ExitCode != 0 {
			return errors.New(status.Stdout + status.Stderr)
		}
		return nil
	})
}

func waitForEvent(t *testing.T, c *testcluster.Cluster, namespace, regarding, reason, note string) {
	t.Helper()
	testcluster.WaitUntil(t, "an Event "+reason+" is on "+regarding, func() error {
		var events eventsv1.EventList
		requireNoError(t, c.Client.List(t.Context(), &events, client.InNamespace(namespace)))
		if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
			return e.Regarding.Kind+"/"+e.Regarding.Name == regarding && e.Reason == reason && strings.Contains(e.Note, note)
		}) {
			return fmt.Errorf("none of %d in %s says %q", len(events.Items), namespace, note)
		}
		return nil
	})
}
