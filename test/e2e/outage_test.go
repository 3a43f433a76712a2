//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// escapeAttempts each try to schedule a pod of tenant own on the pool of tenant other.
var escapeAttempts = []func(spec *corev1.PodSpec, own, other string){
	func(*corev1.PodSpec, string, string) {},
	func(spec *corev1.PodSpec, _, other string) { spec.NodeName = "node-" + other },
	func(spec *corev1.PodSpec, own, other string) {
		spec.NodeSelector, spec.NodeName = map[string]string{nodePoolKey: "pool-" + own}, "node-"+other
	},
	func(spec *corev1.PodSpec, _, other string) {
		spec.NodeSelector = map[string]string{nodePoolKey: "pool-" + other}
		spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
	},
	func(spec *corev1.PodSpec, _, other string) {
		spec.NodeSelector = map[string]string{nodePoolKey: "pool-" + other}
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	},
	func(spec *corev1.PodSpec, own, _ string) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{newPoolExclusionTerm("pool-" + own)}},
		}}
		spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
	},
	func(spec *corev1.PodSpec, own, _ string) {
		spec.NodeSelector = map[string]string{nodePoolKey: "pool-" + own}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: newPoolExclusionTerm("pool-" + own)}},
		}}
		spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
	},
}

func newPoolExclusionTerm(pool string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: nodePoolKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{pool}}}}
}

func TestNoPodEscapesWhileGatekeeperCrashes(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{Scheduler: true, UpstreamTimeouts: true})
	for _, mode := range []struct{ name, settings string }{{"static", staticMode}, {"lookup", lookupMode}} {
		t.Run(mode.name, func(t *testing.T) {
			c.Install(t, mode.settings)
			actual := crashWhileCreatingPods(t, c)
			if len(actual.escaped) > 0 {
				t.Errorf("%d pods were bound outside their pool: %v", len(actual.escaped), actual.escaped)
			}
			if actual.injected == 0 || actual.deniedByFallback == 0 {
				t.Error("expected some pods mutated and bound, and some denied by the fallback policy")
			}
		})
	}
	t.Run("without the fallback policy", func(t *testing.T) {
		c.Install(t, staticMode)
		c.RemoveFallbackPolicies(t)
		if actual := crashWhileCreatingPods(t, c); len(actual.escaped) == 0 {
			t.Error("no pod escaped, so this test could not see a fallback policy that failed")
		}
	})
}

type crashOutcome struct {
	escaped []string
	// injected counts the bound pods whose selector was mutated.
	injected, deniedByFallback int
}

// crashWhileCreatingPods sends 1,000 pods: while Gatekeeper is up, dying, down and starting, four times over.
func crashWhileCreatingPods(t *testing.T, c *testcluster.Cluster) crashOutcome {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var requests sync.WaitGroup
	var sent, deniedByFallback atomic.Int32
	send := func(count int) {
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for range count {
			<-ticker.C
			own := random.IntN(len(tenantIDs))
			pod := newMinimalPod("tenant-"+tenantIDs[own], fmt.Sprint("pod-", sent.Add(1)))
			escapeAttempts[random.IntN(len(escapeAttempts))](&pod.Spec, tenantIDs[own], tenantIDs[(own+1)%len(tenantIDs)])
			pod.Labels = map[string]string{"asked-for": pod.Spec.NodeSelector[nodePoolKey]}
			requests.Go(func() {
				if checkDenial(c.Client.Create(t.Context(), pod), "ValidatingAdmissionPolicy") == nil {
					deniedByFallback.Add(1)
				}
			})
		}
	}
	for range 4 {
		send(80)
		c.Gatekeeper.Kill()
		send(50)
		c.Gatekeeper.Process.Start(t)
		send(120)
		testcluster.WaitUntil(t, "Gatekeeper is back", c.Gatekeeper.CheckReady)
		requests.Wait()
	}

	outcome, bound := crashOutcome{deniedByFallback: int(deniedByFallback.Load())}, 0
	pods := waitForScheduling(t, c, client.HasLabels{"asked-for"})
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		bound++
		if pod.Spec.NodeName != "node-"+strings.TrimPrefix(pod.Namespace, "tenant-") {
			outcome.escaped = append(outcome.escaped, pod.Namespace+"/"+pod.Name+" on "+pod.Spec.NodeName)
		}
		if pod.Labels["asked-for"] != pod.Spec.NodeSelector[nodePoolKey] {
			outcome.injected++
		}
	}
	t.Logf("%d sent, %d denied by the fallback policy, %d admitted, %d bound, %d of those outside their pool",
		sent.Load(), outcome.deniedByFallback, len(pods), bound, len(outcome.escaped))

	for _, id := range tenantIDs {
		requireNoError(t, c.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace("tenant-"+id), client.GracePeriodSeconds(0)))
	}
	return outcome
}

func TestNativeMutationAdmitsPodsWhileGatekeeperIsDown(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{MutatingAdmissionPolicy: true})
	c.AddNamespace(t, "platform", nil)
	const native = staticMode + "placement: {native: true}\n"
	c.Install(t, native)
	c.RunTenantgate(t, "status", "--settings="+c.WriteFile(t, native)).ExpectExitCode(t, 0)

	poolToleration, own := corev1.Toleration{Key: poolTaintKey, Operator: corev1.TolerationOpExists}, corev1.Toleration{Key: "gpu", Operator: corev1.TolerationOpExists}
	checkPlacement := func(t *testing.T) {
		t.Helper()
		for _, tolerations := range [][]corev1.Toleration{nil, {own}, {own, poolToleration}} {
			pod := newMinimalPod("tenant-a", "web")
			pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{nodePoolKey: "pool-b", "disk": "ssd"}, tolerations
			requireNoError(t, c.Client.Create(t.Context(), pod, client.DryRunAll))
			count := map[corev1.Toleration]int{}
			for _, toleration := range pod.Spec.Tolerations {
				count[toleration]++
			}
			if pod.Spec.NodeSelector[nodePoolKey] != "pool-a" || pod.Spec.NodeSelector["disk"] != "ssd" || count[poolToleration] != 1 || count[own] != min(len(tolerations), 1) {
				t.Errorf("selector %v, tolerations %v", pod.Spec.NodeSelector, pod.Spec.Tolerations)
			}
		}
		requireNoError(t, checkInjectedPool(t, c, "tenant-b", "pool-b"))
		requireNoError(t, checkInjectedPool(t, c, "platform", ""))
		c.RunKubectl(t, "create", "--dry-run=server", "--output=jsonpath={.spec.template.spec.nodeSelector}{.spec.template.spec.tolerations}",
			"--filename="+c.WriteFile(t, formatWorkload("DaemonSet", "tenant-a", "agent", ""))).
			ExpectExitCode(t, 0).ExpectOutput(t, `"pool-a"}[{"key":"`+poolTaintKey+`","operator":"Exists"}]`)
	}
	t.Run("beside Gatekeeper", checkPlacement)
	c.Gatekeeper.Kill()
	t.Run("alone", checkPlacement)
}
