//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// The tenants of the random walk have custom labels, so that default settings would unpin them.
const (
	customTenantKey = "example.com/tenant"
	customPoolKey   = "example.com/pool"
	otherPoolKey    = "example.com/node-pool"
	otherTaint      = "example.com/reserved"
)

// randomWalk applies random operator and tenant actions to one cluster.
type randomWalk struct {
	*testcluster.Cluster
	t      *testing.T
	random *rand.Rand
	// listed is the pool that the current settings allow to have no nodes.
	listed string
	down   bool
	names  int
}

func (w *randomWalk) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

func (w *randomWalk) generateName(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

// tryCommand runs a command that may fail, such as a namespace update while Gatekeeper is down.
func (w *randomWalk) tryCommand(format string, args ...any) string {
	script := fmt.Sprintf(format, args...)
	return fmt.Sprintf("%s (exit %d)", script, w.RunShell(w.t, script).ExitCode)
}

func (w *randomWalk) addNode(pool string) string {
	name := w.generateName("node-")
	w.AddNode(w.t, name, map[string]string{nodePoolKey: pool, otherPoolKey: pool}, corev1.Taint{Key: w.readTaintKey(), Value: pool, Effect: corev1.TaintEffectNoSchedule})
	return "add " + name + " to " + pool
}

func (w *randomWalk) readSettings() string { return w.RunTenantgate(w.t, "settings").Stdout }

func (w *randomWalk) readTaintKey() string {
	if strings.Contains(w.readSettings(), "taintKey: "+otherTaint) {
		return otherTaint
	}
	return poolTaintKey
}

// install runs command, and accepts exit code 0, or 1 for a blocked plan.
func (w *randomWalk) install(command string, flags ...string) testcluster.Result {
	result := w.RunTenantgate(w.t, append([]string{command, "--timeout=2m"}, flags...)...)
	if result.ExitCode != 1 {
		result.ExpectExitCode(w.t, 0)
	}
	return result
}

func (w *randomWalk) installCustomSettings(enforcement string, flags ...string) string {
	listed := w.pick("pool-c", "pool-d")
	settings := fmt.Sprintf("{packs: [placement, nodeports], enforcement: %s, serve: {image: tenantgate}, placement: "+
		"{tenantLabel: %s, poolLabel: %s, mode: %s, poolKey: %s, taintKey: %s, pools: [%s]}}", enforcement, customTenantKey, customPoolKey,
		w.pick("static", "static", "lookup"), w.pick(nodePoolKey, otherPoolKey), w.pick(poolTaintKey, poolTaintKey, otherTaint), listed)
	result := w.install("install", append(flags, "--settings="+w.WriteFile(w.t, settings))...)
	if result.ExitCode == 0 {
		w.listed = listed
	}
	return fmt.Sprintf("install %v %s (exit %d)", flags, settings, result.ExitCode)
}

// listInstallSteps returns steps that each return a description, or "" if the step does not apply.
func (w *randomWalk) listInstallSteps() []func() string {
	unchanged := func(what string, run func()) string {
		before := w.readSettings()
		run()
		if diff := cmp.Diff(before, w.readSettings()); diff != "" {
			w.t.Fatalf("%s changed the settings:\n%s", what, diff)
		}
		return what
	}
	return []func() string{
		func() string { return w.installCustomSettings(w.pick("deny", "deny", "warn", "dryrun")) },
		func() string { return w.installCustomSettings(w.pick("deny", "deny", "warn", "dryrun"), "--force") },
		func() string { return unchanged("a bare install", func() { w.install("install") }) },
		func() string {
			if !strings.Contains(w.readSettings(), "- placement") {
				return ""
			}
			return unchanged("an install with the default labels", func() {
				w.install("install", "--settings="+w.WriteFile(w.t, "serve: {image: tenantgate}")).ExpectExitCode(w.t, 1).ExpectOutput(w.t, "Namespace tenant-a: It would be unpinned")
			})
		},
		func() string {
			command, flags := w.pick("install", "uninstall"), []string{"--pack=" + w.pick("mesh", "placement"), "--force=" + w.pick("true", "false")}
			return fmt.Sprint(command, flags, " exit ", w.install(command, flags...).ExitCode)
		},
	}
}

const (
	mutating   = "mutatingwebhookconfiguration gatekeeper-mutating-webhook-configuration"
	validating = "validatingwebhookconfiguration gatekeeper-validating-webhook-configuration"
)

func (w *randomWalk) setWebhook(configuration, field, value string) string {
	return w.tryCommand(`kubectl patch %s --type=json -p '[{"op": "add", "path": "/webhooks/0/%s", "value": %s}]'`, configuration, field, value)
}

func (w *randomWalk) listOtherSteps() []func() string {
	pool := func() string { return w.pick("pool-a", "pool-b", "pool-c", "pool-d") }
	tenant := func() string { return w.pick("tenant-a", "tenant-b", "tenant-c") }
	return []func() string{
		func() string {
			return w.tryCommand("kubectl label --overwrite namespace %s %s=%s", tenant(), customPoolKey, pool())
		},
		func() string {
			return w.tryCommand("kubectl label namespace %s %s-", w.pick("tenant-b", "tenant-c"), customPoolKey)
		},
		func() string { return w.addNode(w.pick(pool(), w.generateName("unused-"))) },
		func() string {
			return w.tryCommand("kubectl %s -l %s=%s", w.pick("cordon", "delete nodes"), nodePoolKey, pool())
		},
		func() string {
			return w.tryCommand("kubectl taint nodes --overwrite -l %s=%s %s%s", nodePoolKey, pool(), w.pick(poolTaintKey, otherTaint, "maintenance"), w.pick("-", "=x:NoSchedule"))
		},
		func() string {
			// The first of each pair leaves tenant-a out, and the second no tenant.
			field, value, _ := strings.Cut(w.pick(
				`namespaceSelector {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["gatekeeper-system", "tenant-a"]}]}`,
				`namespaceSelector {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["gatekeeper-system", "default"]}]}`,
				`matchConditions [{"name": "a", "expression": "!has(request.namespace) || request.namespace != \"tenant-a\""}]`,
				`matchConditions [{"name": "a", "expression": "request.resource.resource != \"leases\""}]`,
				`rules [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["pods", "clusterroles"]}]`,
				`rules [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}]`,
			), " ")
			return w.setWebhook(w.pick(mutating, validating), field, value)
		},
		func() string {
			return w.tryCommand(`echo '{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: %s},
  spec: {match: [{excludedNamespaces: [tenant-a], processes: [%s]}]}}' | sed '1i ---' | kubectl apply -f -`, w.pick("gatekeeper-system", "default"), w.pick("webhook", "mutation-webhook"))
		},
		func() string {
			w.Gatekeeper.Kill()
			w.down = true
			return "kill Gatekeeper"
		},
		func() string {
			namespace := tenant()
			return w.tryCommand("kubectl apply --as=tenant -f %s # a DaemonSet in %s", w.WriteFile(w.t, formatWorkload("DaemonSet", namespace, "agent", "")), namespace)
		},
		func() string {
			pod, attemptIndex := newMinimalPod(tenant(), w.generateName("way-")), w.random.IntN(len(escapeAttempts))
			escapeAttempts[attemptIndex](&pod.Spec, "a", w.pick("a", "b"))
			if pod.Spec.NodeName != "" {
				pod.Spec.NodeName = "shared"
			}
			node, err := w.schedule(pod)
			if err == nil && node == "" {
				w.deletePod(pod)
			}
			return fmt.Sprintf("%s tries way %d: node %q, denied %t", pod.Namespace, attemptIndex, node, err != nil)
		},
		func() string {
			return w.tryCommand("kubectl annotate --overwrite --as=tenant namespace %s note=%s", tenant(), w.generateName("n"))
		},
	}
}

// repair reverts every kind of disruption, so that the cluster becomes protected again.
func (w *randomWalk) repair() string {
	if w.down {
		w.Gatekeeper.Start(w.t)
		w.down = false
		return "start Gatekeeper"
	}
	for _, configuration := range []string{mutating, validating} {
		w.tryCommand(`kubectl patch %s --type=json -p '[{"op": "add", "path": "/webhooks/0/matchConditions", "value": []},
  {"op": "add", "path": "/webhooks/0/namespaceSelector", "value": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["gatekeeper-system"]}]}},
  {"op": "add", "path": "/webhooks/0/rules", "value": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["*"]}]}]'`, configuration)
	}
	w.tryCommand("kubectl delete config config -n gatekeeper-system --ignore-not-found; kubectl delete nodes -l '%s in (pool-a, pool-b, pool-c, pool-d)'", nodePoolKey)
	for _, pool := range []string{"pool-a", "pool-b", "pool-c", "pool-d"} {
		if pool != w.listed {
			w.addNode(pool)
		}
	}
	for _, id := range tenantIDs {
		requireNoError(w.t, w.Client.DeleteAllOf(w.t.Context(), &corev1.Pod{}, client.InNamespace("tenant-"+id), client.GracePeriodSeconds(0)))
	}
	if status := w.RunTenantgate(w.t, "status").Stdout; strings.Contains(status, "tenantgate install") {
		w.install("install", "--pack=placement", "--pack=nodeports", "--pack=mesh", "--enforcement=deny", "--force").ExpectExitCode(w.t, 0)
	}
	w.tryCommand(`tenantgate status | sed -n 's/.*\(kubectl rollout restart [^%s]*\).*/\1/p' | sh`, "`")
	return "repair"
}

func TestStatusIsCorrectAfterEveryStep(t *testing.T) {
	const steps = 200
	seed := uint64(1)
	if text := os.Getenv("WALK_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		requireNoError(t, err)
	}
	w := &randomWalk{Cluster: testcluster.Start(t, testcluster.Options{Scheduler: true}), t: t, random: rand.New(rand.NewPCG(seed, 0))}
	w.AddNode(t, "shared", map[string]string{nodePoolKey: "shared", otherPoolKey: "shared"})
	w.AddNamespace(t, "guest", map[string]string{customTenantKey: "true"})
	for _, id := range tenantIDs {
		w.AddNamespace(t, "tenant-"+id, map[string]string{customTenantKey: "true", customPoolKey: "pool-" + id})
		w.tryCommand("kubectl create rolebinding owner -n tenant-%s --clusterrole=cluster-admin --user=tenant", id)
		w.addNode("pool-" + id)
	}
	w.installCustomSettings("deny")

	verdicts, violation := map[bool]int{}, error(nil)
	for stepCount := 0; stepCount < steps; {
		choices := w.listOtherSteps()
		switch roll := w.random.IntN(100); {
		case violation != nil && roll < 35:
			choices = []func() string{w.repair}
		case !w.down && roll >= 80:
			choices = w.listInstallSteps()
		}
		description := choices[w.random.IntN(len(choices))]()
		if description == "" {
			continue
		}
		stepCount++
		// The API server, the scheduler and Gatekeeper observe a change asynchronously.
		testcluster.WaitUntil(t, fmt.Sprintf("status is true after step %d: %s", stepCount, description), func() error {
			violation = w.findViolation()
			status := w.RunTenantgate(t, "status")
			if status.ExitCode > 1 || (status.ExitCode == 0) != (violation == nil) {
				return fmt.Errorf("the violation is: %v; status says:\n%s%s", fmt.Sprint(violation), status.Stdout, status.Stderr)
			}
			return nil
		})
		verdicts[violation == nil]++
		t.Logf("%d: %s: %.120v", stepCount, description, violation)
	}
	t.Logf("protected after %d steps, and not after %d", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < steps/5 {
		t.Error("one of the verdicts was too rare to be tested")
	}
}
