//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// assignForTenant is the usual hand-written pin. It is selected by name, which is Gatekeeper's cheapest match.
const assignForTenant = `
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: pin-tenant-%[1]d}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {namespaces: [tenant-%[1]d]}
  location: spec.nodeSelector."` + nodePoolKey + `"
  parameters: {assign: {value: pool-%[2]d}}
`

// BenchmarkMutate compares Gatekeeper's /v1/mutate under the library's mutators and under one Assign for each tenant.
func BenchmarkMutate(b *testing.B) {
	for _, size := range []struct {
		name, settings string
		tenants, pools int
	}{{"static", staticMode, 1000, 20}, {"lookup", lookupMode, 5000, 5000}} {
		b.Run(size.name, func(b *testing.B) {
			c := startWithoutAudit(b)
			addTenants(b, c, 0, size.tenants, size.pools)
			c.Install(b, size.settings)
			c.WaitForSync(b)
			checkPlacement := func(tenant int, response *admissionv1.AdmissionResponse) bool {
				return bytes.Contains(response.Patch, fmt.Appendf(nil, `"pool-%d"`, tenant%size.pools))
			}
			var tenantgateResult time.Duration
			b.Run("tenantgate", func(b *testing.B) {
				tenantgateResult = measureMedianReview(b, c, "/v1/mutate", size.tenants, checkPlacement)
			})

			c.RunTenantgate(b, "uninstall").ExpectExitCode(b, 0)
			createAll(b, c, 0, size.tenants, func(i int) client.Object {
				return testcluster.ParseObjects(b, fmt.Sprintf(assignForTenant, i, i%size.pools))[0]
			})
			waitForAssigns(b, c, size.tenants)
			b.Run("one-assign-each", func(b *testing.B) {
				b.ReportMetric(float64(measureMedianReview(b, c, "/v1/mutate", size.tenants, checkPlacement))/float64(tenantgateResult), "x-tenantgate")
			})
		})
	}
}

const admitPools = 10

// BenchmarkAdmit shows whether Gatekeeper's /v1/admit, with every pack installed, slows as namespaces are added.
func BenchmarkAdmit(b *testing.B) {
	const few, many = 10, 10000
	c := startWithoutAudit(b)
	isAllowed := func(_ int, response *admissionv1.AdmissionResponse) bool { return response.Allowed }
	addTenants(b, c, 0, few, admitPools)
	c.Install(b, "packs: [credentials, generate, mesh, nodeports, placement]")
	var withFew time.Duration
	b.Run(fmt.Sprint("namespaces=", few), func(b *testing.B) { withFew = measureMedianReview(b, c, "/v1/admit", few, isAllowed) })

	addTenants(b, c, few, many, admitPools)
	c.WaitForSync(b)
	b.Run(fmt.Sprint("namespaces=", many), func(b *testing.B) {
		b.ReportMetric(float64(measureMedianReview(b, c, "/v1/admit", many, isAllowed))/float64(withFew), "x-few")
	})
}

// BenchmarkCommands times whole runs in static mode, which has two mutators for each pool.
func BenchmarkCommands(b *testing.B) {
	for _, pools := range []int{10, 500, 5000} {
		b.Run(fmt.Sprint("pools=", pools), func(b *testing.B) {
			c := startWithoutAudit(b)
			addTenants(b, c, 0, pools, pools)
			createAll(b, c, 0, pools, func(i int) client.Object {
				return &corev1.Node{
					Name: fmt.Sprint("node-", i), Labels: map[string]string{nodePoolKey: fmt.Sprint("pool-", i)},
					Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: poolTaintKey, Effect: corev1.TaintEffectNoSchedule}}},
				}
			})
			testcluster.BuildTenantgate(b)
			for b.Loop() {
				for _, run := range [][2]string{{"install", "install"}, {"again", "install"}, {"status", "status"}, {"uninstall", "uninstall --force"}} {
					start := time.Now()
					c.RunTenantgate(b, strings.Fields(run[1])...).ExpectExitCode(b, 0)
					b.ReportMetric(time.Since(start).Seconds(), run[0]+"-s")
				}
			}
		})
	}
}

// startWithoutAudit disables audit, which would share a process with the measured webhooks.
func startWithoutAudit(b *testing.B) *testcluster.Cluster {
	b.Helper()
	return testcluster.Start(b, testcluster.Options{GatekeeperFlags: []string{"--audit-interval=0", "--log-level=ERROR"}})
}

func addTenants(b *testing.B, c *testcluster.Cluster, from, to, pools int) {
	b.Helper()
	createAll(b, c, from, to, func(i int) client.Object {
		return &corev1.Namespace{Name: fmt.Sprint("tenant-", i), Labels: newPinLabels(fmt.Sprint("pool-", i%pools))}
	})
}

func createAll(b *testing.B, c *testcluster.Cluster, from, to int, newObject func(int) client.Object) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := from; i < to; i++ {
		object := newObject(i)
		group.Go(func() error { return c.Client.Create(b.Context(), object) })
	}
	requireNoError(b, group.Wait())
}

// waitForAssigns returns once Gatekeeper has loaded every tenant's Assign and written its status.
func waitForAssigns(b *testing.B, c *testcluster.Cluster, tenants int) {
	b.Helper()
	for i := range tenants {
		assign := testcluster.ParseObjects(b, fmt.Sprintf(assignForTenant, i, 0))[0]
		testcluster.WaitUntil(b, assign.GetName()+" is loaded", func() error {
			requireNoError(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(assign), assign))
			if _, loaded, _ := unstructured.NestedSlice(assign.Object, "status", "byPod"); !loaded {
				return errors.New("it has no status")
			}
			return nil
		})
	}
}

// measureMedianReview sends Gatekeeper an AdmissionReview for each tenant in turn, and validates each response with
// isCorrect.
func measureMedianReview(b *testing.B, c *testcluster.Cluster, path string, tenants int, isCorrect func(int, *admissionv1.AdmissionResponse) bool) time.Duration {
	b.Helper()
	authority, err := os.ReadFile(filepath.Join(c.Gatekeeper.CertDir, "ca.crt"))
	requireNoError(b, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	webhook := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}

	var times []time.Duration
	for b.Loop() {
		// A stride that is prime to every count reaches all tenants early in the run.
		tenant := len(times) * 7919 % tenants
		pod := newMinimalPod(fmt.Sprint("tenant-", tenant), "web")
		pod.APIVersion, pod.Kind = "v1", "Pod"
		if path == "/v1/admit" {
			pod.Spec.NodeSelector = map[string]string{nodePoolKey: fmt.Sprint("pool-", tenant%admitPools)}
			pod.Spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
		}
		review := admissionv1.AdmissionReview{
			APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview",
			Request: &admissionv1.AdmissionRequest{
				Kind: metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}, Operation: admissionv1.Create,
				Namespace: pod.Namespace, Name: pod.Name, Object: runtime.RawExtension{Object: pod},
			},
		}
		body, err := json.Marshal(review)
		requireNoError(b, err)

		start := time.Now()
		response, err := webhook.Post(c.Gatekeeper.URL+path, "application/json", bytes.NewReader(body))
		requireNoError(b, err)
		body, err = io.ReadAll(response.Body)
		times = append(times, time.Since(start))

		requireNoError(b, err)
		requireNoError(b, response.Body.Close())
		requireNoError(b, json.Unmarshal(body, &review))
		if !isCorrect(tenant, review.Response) {
			b.Fatalf("wrong answer for %s: %s", pod.Namespace, body)
		}
	}
	slices.Sort(times)
	median := times[len(times)/2]
	b.ReportMetric(float64(median)/float64(time.Millisecond), "median-ms")
	// On a busy machine this one moves far less than the median.
	b.ReportMetric(float64(times[len(times)/10])/float64(time.Millisecond), "p10-ms")
	return median
}
