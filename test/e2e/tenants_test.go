//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// The placement pack's defaults, repeated so that changing one fails a test.
const (
	tenantLabelKey = "actions-gateway.github.com/tenant"
	poolLabelKey   = "actions-gateway.com/node-pool"
	nodePoolKey    = "cloud.google.com/gke-nodepool"
	poolTaintKey   = "tenantgate.dev/pool"
)

const (
	staticMode = "packs: [placement]\n"
	lookupMode = staticMode + "serve: {image: tenantgate}\nplacement: {mode: lookup}\n"
)

// tenantIDs name the fixture: tenant-a is pinned to pool-a, whose one node is node-a.
var tenantIDs = []string{"a", "b", "c"}

// startWithTenants starts a cluster with three pinned tenants and an untainted shared pool.
func startWithTenants(tb testing.TB, options testcluster.Options) *testcluster.Cluster {
	tb.Helper()
	c := testcluster.Start(tb, options)
	c.AddNode(tb, "node-shared", map[string]string{nodePoolKey: "shared"})
	for _, id := range tenantIDs {
		addPool(tb, c, id)
		c.AddNamespace(tb, "tenant-"+id, newPinLabels("pool-"+id))
	}
	return c
}

func addPool(tb testing.TB, c *testcluster.Cluster, id string) {
	tb.Helper()
	taint := corev1.Taint{Key: poolTaintKey, Value: "pool-" + id, Effect: corev1.TaintEffectNoSchedule}
	c.AddNode(tb, "node-"+id, map[string]string{nodePoolKey: "pool-" + id}, taint)
}

func newPinLabels(pool string) map[string]string {
	return map[string]string{tenantLabelKey: "true", poolLabelKey: pool}
}

func newMinimalPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		Namespace: namespace, Name: name,
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

// formatWorkload is a Deployment or DaemonSet, with more fields for its pod's spec.
func formatWorkload(kind, namespace, name, podFields string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %s
metadata: {namespace: %s, name: %s}
spec:
  selector: {matchLabels: {app: %[3]s}}
  template:
    metadata: {labels: {app: %[3]s}}
    spec: {containers: [{name: app, image: app}], %s}
`, kind, namespace, name, podFields)
}

const blanketToleration = "tolerations: [{operator: Exists}]"

// checkInjectedPool returns nil if a new pod in namespace is admitted with a selector for pool, or with none if pool is
// "".
func checkInjectedPool(tb testing.TB, c *testcluster.Cluster, namespace, pool string) error {
	tb.Helper()
	pod := newMinimalPod(namespace, "next")
	if err := c.Client.Create(tb.Context(), pod, client.DryRunAll); err != nil {
		return err
	}
	if actual := pod.Spec.NodeSelector[nodePoolKey]; actual != pool {
		return fmt.Errorf("a pod of %s selects pool %q, expected %q", namespace, actual, pool)
	}
	return nil
}

// checkDenial returns nil if err is a denial that contains text.
func checkDenial(err error, text string) error {
	if err == nil {
		return fmt.Errorf("expected a denial with %q, but it was admitted", text)
	}
	if !strings.Contains(err.Error(), text) {
		return fmt.Errorf("expected a denial with %q, got: %w", text, err)
	}
	return nil
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// waitForScheduling waits until each pod that options select is bound or marked unschedulable, and returns them.
func waitForScheduling(tb testing.TB, c *testcluster.Cluster, options ...client.ListOption) []corev1.Pod {
	tb.Helper()
	var pods corev1.PodList
	testcluster.WaitUntil(tb, "the scheduler has seen every pod", func() error {
		pods = corev1.PodList{}
		requireNoError(tb, c.Client.List(tb.Context(), &pods, options...))
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == "" && len(pod.Status.Conditions) == 0 {
				return fmt.Errorf("%s/%s is waiting", pod.Namespace, pod.Name)
			}
		}
		return nil
	})
	return pods.Items
}
