//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// Each subtest is a way in which a hand-written pin fails on a real cluster.
func TestPinOnALiveCluster(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{Scheduler: true, Controllers: true, GatekeeperFlags: []string{"--audit-interval=5"}})
	older := newMinimalPod("tenant-a", "older")
	older.Finalizers = []string{"example.com/cleanup"}
	older.Spec.NodeSelector = map[string]string{nodePoolKey: "pool-b"}
	older.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	requireNoError(t, c.Client.Create(t.Context(), older))

	passed := t.Run("the first kubectl apply succeeds", func(t *testing.T) {
		c.RunShell(t, readKubectlScript(t)).ExpectExitCode(t, 0)
		testcluster.WaitUntil(t, "only the older pod has a problem", func() error {
			status := c.RunTenantgate(t, "status", "--output=json")
			if problems := parseStatus(t, status).Problems; len(problems) != 1 || !strings.Contains(problems[0].Problem, "older on node-b") {
				return fmt.Errorf("%v", problems)
			}
			return nil
		})
		c.WaitForFallbackPolicies(t)
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))
	})
	if !passed {
		return
	}

	t.Run("audit reports the older pod and not a healthy one", func(t *testing.T) {
		requireNoError(t, c.Client.Create(t.Context(), newMinimalPod("tenant-a", "healthy")))
		waitForScheduling(t, c)
		field := func(path string) string {
			return c.RunKubectl(t, "get", "k8snodepoolpin", "node-pool-pin", "--output=jsonpath={.status."+path+"}").ExpectExitCode(t, 0).Stdout
		}
		// The second audit from now is the first that surely began after the pod was bound.
		for range 2 {
			last := field("auditTimestamp")
			testcluster.WaitUntil(t, "audit has run again", func() error {
				if field("auditTimestamp") == last {
					return fmt.Errorf("the last is still that of %q", last)
				}
				return nil
			})
		}
		if actual := field("violations[*].name"); actual != "older" {
			t.Errorf("audit reports %q, expected only the older pod", actual)
		}
		check := c.RunTenantgate(t, "check", "--cluster").ExpectExitCode(t, 1).ExpectOutput(t, "older", "predates the pin")
		if strings.Contains(check.Stdout, "healthy") {
			t.Errorf("check --cluster reports the healthy pod:\n%s", check.Stdout)
		}
	})

	t.Run("an older pod can be labelled and lose its finalizer", func(t *testing.T) {
		c.RunKubectl(t, "label", "pod", "older", "--namespace=tenant-a", "team=shop").ExpectExitCode(t, 0)
		c.RunKubectl(t, "patch", "pod", "older", "--namespace=tenant-a", "--type=merge", `--patch={"metadata": {"finalizers": null}}`).ExpectExitCode(t, 0)
	})

	t.Run("a Pod with a toleration of its own can be applied again", func(t *testing.T) {
		file := "--filename=" + c.WriteFile(t, `apiVersion: v1
kind: Pod
metadata: {name: again, namespace: tenant-a}
spec: {containers: [{name: app, image: app}], tolerations: [{key: gpu, operator: Exists}], nodeSelector: {`+nodePoolKey+`: pool-a}}`)
		for _, how := range [][]string{{"apply"}, {"apply"}, {"apply", "--server-side", "--force-conflicts"}} {
			c.RunKubectl(t, append(how, file)...).ExpectExitCode(t, 0)
		}
	})

	t.Run("the author of a selector that is overwritten hears of it", func(t *testing.T) {
		for _, kind := range []string{"Deployment", "DaemonSet"} {
			c.RunKubectl(t, "apply", "--dry-run=server", "--filename="+c.WriteFile(t, formatWorkload(kind, "tenant-a", "train", "nodeSelector: {"+nodePoolKey+": gpu}"))).
				ExpectExitCode(t, 0).ExpectOutput(t, `asks for pool "gpu", and is overwritten with "pool-a"`)
		}
	})

	t.Run("nodeName is denied", func(t *testing.T) {
		pod := newMinimalPod("tenant-a", "direct")
		pod.Spec.NodeName = "node-b"
		requireNoError(t, checkDenial(c.Client.Create(t.Context(), pod), "spec.nodeName"))
	})

	t.Run("a bad Deployment is denied when it is applied", func(t *testing.T) {
		c.RunKubectl(t, "apply", "--filename="+c.WriteFile(t, formatWorkload("Deployment", "tenant-a", "bad", blanketToleration))).
			ExpectExitCode(t, 1).ExpectOutput(t, "spec.template.spec.tolerations", "Name the taint key")
	})

	t.Run("a DaemonSet leaves no Pending pod, and applying it again changes nothing", func(t *testing.T) {
		file := "--filename=" + c.WriteFile(t, formatWorkload("DaemonSet", "tenant-b", "agent", "tolerations: [{key: gpu, operator: Exists}]"))
		c.RunKubectl(t, "apply", file).ExpectExitCode(t, 0)
		waitForPodsOn(t, c, "tenant-b", "node-b")
		for _, again := range [][]string{{"apply"}, {"apply", "--server-side", "--force-conflicts"}, {"replace"}} {
			c.RunKubectl(t, append(again, file)...).ExpectExitCode(t, 0)
			var set appsv1.DaemonSet
			requireNoError(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "tenant-b", Name: "agent"}, &set))
			if set.Generation != 1 || set.Status.DesiredNumberScheduled != 1 {
				t.Errorf("after kubectl %v it is at generation %d and wants %d pods", again, set.Generation, set.Status.DesiredNumberScheduled)
			}
		}
	})

	t.Run("beside the user's ExpansionTemplate and ModifySet", func(t *testing.T) {
		c.Apply(t, userExpansionPolicies)
		testcluster.WaitUntil(t, "the user's policies are enforced", func() error {
			deployment := testcluster.ParseObjects(t, formatWorkload("Deployment", "tenant-c", "forbidden", ""))[0]
			return checkDenial(c.Client.Create(t.Context(), deployment, client.DryRunAll), "[Implied by expand-deployments] the user's rule saw toleration spot")
		})
		applied := c.RunKubectl(t, "apply", "--filename="+c.WriteFile(t, formatWorkload("Deployment", "tenant-c", "web", ""))).ExpectExitCode(t, 0)
		if applied.Stderr != "" {
			t.Errorf("a good Deployment drew a warning: %s", applied.Stderr)
		}
		tolerations := waitForPodsOn(t, c, "tenant-c", "node-c")[0].Spec.Tolerations
		if !slices.Contains(tolerations, corev1.Toleration{Key: "spot", Operator: corev1.TolerationOpExists}) {
			t.Errorf("the user's toleration is not among %v", tolerations)
		}
	})

	t.Run("a pod made while Gatekeeper is down cannot take another pool", func(t *testing.T) {
		c.Gatekeeper.Kill()
		pod := newMinimalPod("tenant-a", "outage")
		pod.Spec.NodeSelector = map[string]string{nodePoolKey: "pool-b"}
		requireNoError(t, checkDenial(c.Client.Create(t.Context(), pod), `must be "pool-a"`))
		pod.Spec.NodeSelector[nodePoolKey] = "pool-a"
		requireNoError(t, checkDenial(c.Client.Create(t.Context(), pod), "must have {key: "+poolTaintKey+", operator: Exists}"))
		pod.Spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
		requireNoError(t, c.Client.Create(t.Context(), pod))
		if node := waitForScheduling(t, c, client.MatchingFields{"metadata.name": "outage"})[0].Spec.NodeName; node != "node-a" {
			t.Errorf("a pod that does as the message says is on %q", node)
		}
	})
}

// waitForPodsOn returns the namespace's pods once there is one, on this node, and no other.
func waitForPodsOn(t *testing.T, c *testcluster.Cluster, namespace, node string) (pods []corev1.Pod) {
	t.Helper()
	testcluster.WaitUntil(t, namespace+" has one pod, on "+node, func() error {
		if pods = waitForScheduling(t, c, client.InNamespace(namespace)); len(pods) != 1 || pods[0].Spec.NodeName != node {
			return fmt.Errorf("it has %d: %v", len(pods), pods)
		}
		return nil
	})
	return pods
}

const userExpansionPolicies = `
apiVersion: expansion.gatekeeper.sh/v1alpha1
kind: ExpansionTemplate
metadata: {name: expand-deployments}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment, ReplicaSet]}]
  templateSource: spec.template
  generatedGVK: {group: "", version: v1, kind: Pod}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: tolerate-spot}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {namespaces: [tenant-c]}
  location: spec.tolerations
  parameters: {values: {fromList: [{key: spot, operator: Exists}]}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: usersrule}
spec:
  crd: {spec: {names: {kind: UsersRule}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package usersrule
        violation[{"msg": "the user's rule saw toleration spot"}] { input.review.object.spec.tolerations[_].key == "spot" }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: UsersRule
metadata: {name: users-rule}
spec:
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}], labelSelector: {matchLabels: {app: forbidden}}}
`
