//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// BenchmarkReconciler reports the latency from labeling a namespace to placement injection, the reconciler's CPU time
// including the plans and inspection that follow, and its peak memory.
func BenchmarkReconciler(b *testing.B) {
	const pools = 50
	for _, namespaces := range []int{500, 5000} {
		b.Run(fmt.Sprint("namespaces=", namespaces), func(b *testing.B) {
			c := startWithoutAudit(b)
			addTenants(b, c, 0, namespaces, pools)
			for pool := range pools {
				addPool(b, c, fmt.Sprint(pool))
			}
			upgradeRelease(b, c, "settings: {}").ExpectExitCode(b, 0)
			waitForReconcilerMetric(b, c, "tenantgate_protected", 1)
			reconciler := c.WaitForServer(b, "keeper")
			var waits []time.Duration
			before := waitUntilIdle(b, reconciler)
			for b.Loop() {
				waits = append(waits, addTenantWithNewPool(b, c, fmt.Sprint("new-", len(waits))))
				waitUntilIdle(b, reconciler)
			}
			slices.Sort(waits)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(waits[len(waits)/2].Seconds(), "median-s")
			b.ReportMetric(waits[len(waits)-1].Seconds(), "worst-s")
			b.ReportMetric((waitUntilIdle(b, reconciler)-before)/float64(len(waits)), "cpu-s/pool")
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", reconciler.Pid()))
			requireNoError(b, err)
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			var kibibytes float64
			_, err = fmt.Sscan(peak, &kibibytes)
			requireNoError(b, err)
			b.ReportMetric(kibibytes/1024, "peak-MiB")
		})
	}
}

// waitUntilIdle returns the reconciler's CPU seconds once they grow by at most 0.05 in three seconds.
func waitUntilIdle(b *testing.B, reconciler *testcluster.Server) (seconds float64) {
	b.Helper()
	for last := -1.0; seconds-last > 0.05; {
		time.Sleep(3 * time.Second)
		last, seconds = seconds, readMetric(b, reconciler.MetricsURL, "process_cpu_seconds_total")
	}
	return seconds
}
