package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fakeclientset "k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestPollCountTimesOutOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, count := &Client{Progress: func(string) {}, Timeout: time.Second}, 100
		if err := c.PollCount(t.Context(), func() (int, string, error) { count--; return count, "pending", nil }); err != nil {
			t.Errorf("a decreasing count returned %v", err)
		}
		if err := c.Poll(t.Context(), func() (string, error) { return "pending", nil }); fmt.Sprint(err) != "timed out after 1s: pending" {
			t.Errorf("a constant count returned %v", err)
		}
	})
}

func TestRunWithLeaseExcludesOthersAndReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{Progress: func(string) {}, Timeout: 5 * time.Second, leases: fakeclientset.NewClientset().CoordinationV1()}
		err := c.RunWithLease(t.Context(), func(ctx context.Context) error {
			return c.RunWithLease(ctx, func(context.Context) error { return nil })
		})
		if !strings.Contains(fmt.Sprint(err), "another install holds the Lease") {
			t.Errorf("the nested call returned %v", err)
		}
		if _, err := c.leases.Leases("kube-system").Get(t.Context(), InstallLease, metav1.GetOptions{}); !isAbsent(err) {
			t.Errorf("reading the Lease returned %v, expected NotFound", err)
		}
	})
}

func TestSimulateApplyMergesThreeWays(t *testing.T) {
	for _, kind := range []string{"apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: Widget"} {
		live := parseObject(t, "{"+kind+`, data: {removed: a, foreign: b}, metadata: {name: a, namespace: a,
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"data": {"removed": "a"}}'}}}`)
		c := &Client{Kube: fake.NewClientBuilder().WithScheme(runtime.NewScheme()).WithObjects(&live.Unstructured).Build()}
		proposed := parseObject(t, "{"+kind+", data: {added: c}, metadata: {name: a, namespace: a}}")
		merged, _, err := c.SimulateApply(t.Context(), proposed)
		if err != nil {
			t.Fatal(err)
		}
		if data := fmt.Sprint(merged.Object["data"]); data != "map[added:c foreign:b]" {
			t.Errorf("%s: merged data is %s", kind, data)
		}
		proposed.SetName("absent")
		if merged, _, err := c.SimulateApply(t.Context(), proposed); merged != nil || err != nil {
			t.Errorf("%s: an absent object returned %v, %v", kind, merged, err)
		}
	}
}
