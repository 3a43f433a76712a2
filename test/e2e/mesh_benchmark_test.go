//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenantgate/tenantgate/internal/packs/mesh"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// BenchmarkMeshController starts the controller on a cluster with no policy, and
// then, as its operation, adds or deletes one account. Gatekeeper validates each write.
//
//	test/e2e/run -run '^$' -bench MeshController -benchtime 40x
func BenchmarkMeshController(b *testing.B) {
	const appsPerProject = 10
	for _, projects := range []int{100, 1000} {
		b.Run(fmt.Sprintf("projects=%d", projects), func(b *testing.B) {
			c := testcluster.Start(b, testcluster.Options{GatekeeperFlags: []string{"--audit-interval=0"}})
			addMeshDefinitions(b, c)
			c.Install(b, meshSettings)
			controller := waitForController(b, c, mesh.Pack)
			controller.Stop()
			names := make([]string, projects)
			for i := range names {
				names[i] = fmt.Sprint("project-", i)
				c.AddNamespace(b, names[i], newProjectLabels(names[i]))
			}
			_, err := parallel.Map(names, func(namespace string) (done struct{}, err error) {
				for app := 0; app < appsPerProject && err == nil; app++ {
					err = c.Client.Create(b.Context(), newMeshAccount(namespace, fmt.Sprint("app-", app), fmt.Sprint("app-", app)))
				}
				return done, err
			})
			requireNoError(b, err)
			measure := func(name string) float64 {
				metrics, err := controller.readMetrics()
				requireNoError(b, err)
				return sumSamples(metrics, name)
			}

			waitForWrites, start := watchWrites(b, c, mesh.PolicyKind), time.Now()
			controller.Start(b)
			waitForWrites(projects * appsPerProject)
			converged, writes, cpu := time.Since(start), countWrites(b, c, "authorizationpolicies"), measure("process_cpu_seconds_total")

			extra := newMeshAccount(names[0], "extra", "app-0")
			for add := true; b.Loop(); add = !add {
				if add {
					requireNoError(b, c.Client.Create(b.Context(), extra.DeepCopy()))
				} else {
					requireNoError(b, c.Client.Delete(b.Context(), extra))
				}
				waitForWrites(appsPerProject)
			}
			b.ReportMetric(converged.Seconds(), "s-to-converge")
			b.ReportMetric(writes, "writes-to-converge")
			b.ReportMetric(cpu, "cpu-s-to-converge")
			b.ReportMetric(1000*(measure("process_cpu_seconds_total")-cpu)/float64(b.N), "cpu-ms/op")
			b.ReportMetric((countWrites(b, c, "authorizationpolicies")-writes)/float64(b.N), "writes/op")
			b.ReportMetric(measure("process_resident_memory_bytes")/(1<<20), "resident-MiB")
		})
	}
}
