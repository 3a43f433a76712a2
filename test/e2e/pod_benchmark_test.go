//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// BenchmarkPodCreation measures a dry-run pod creation with 1,000 tenants on 20 pools. It alternates between two
// clusters, so that load on the machine affects both equally.
func BenchmarkPodCreation(b *testing.B) {
	const tenants = 1000
	clusters := []*testcluster.Cluster{startWithoutAudit(b), startWithoutAudit(b)}
	for _, c := range clusters {
		addTenants(b, c, 0, tenants, 20)
	}
	compare := func(name string, tolerations ...corev1.Toleration) {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for i := 0; b.Loop(); i++ {
				for clusterIndex, c := range clusters {
					pod := newMinimalPod(fmt.Sprint("tenant-", i%tenants), "web")
					pod.Labels, pod.Spec.Tolerations = map[string]string{"app": "exporter"}, tolerations
					start := time.Now()
					requireNoError(b, c.Client.Create(b.Context(), pod, client.DryRunAll))
					times[clusterIndex] = append(times[clusterIndex], time.Since(start))
				}
			}
			median := func(clusterIndex int) float64 {
				return float64(slices.Sorted(slices.Values(times[clusterIndex]))[len(times[clusterIndex])/2].Microseconds())
			}
			b.ReportMetric(median(0), "first-µs")
			b.ReportMetric(median(1), "second-µs")
			b.ReportMetric(median(1)/median(0), "x-first")
		})
	}
	clusters[1].Install(b, staticMode)
	clusters[1].WaitForSync(b)
	compare("no policy and placement")

	const exception = "- {namespaces: [tenant-%v], labels: {app: exporter}, until: 2999-01-01, reason: metrics}\n"
	var each strings.Builder
	for i := range tenants {
		fmt.Fprintf(&each, exception, i)
	}
	clusters[0].Install(b, staticMode+"exceptions:\n"+fmt.Sprintf(exception, "*"))
	clusters[0].WaitForSync(b)
	clusters[1].Install(b, staticMode+"exceptions:\n"+each.String())
	compare("one exception and 1000/plain pod")
	compare("one exception and 1000/excepted pod", corev1.Toleration{Operator: corev1.TolerationOpExists})
}
