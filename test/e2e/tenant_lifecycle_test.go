//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// A tenant is onboarded with an exception, is pinned, gets a second pool, and has an exception expire.
func TestATenantFromExceptedToEnforced(t *testing.T) {
	const label = "capsule.clastix.io/tenant"
	c := testcluster.Start(t, testcluster.Options{Scheduler: true, Controllers: true, MutatingAdmissionPolicy: true})
	reserved := corev1.Taint{Key: poolTaintKey, Effect: corev1.TaintEffectNoSchedule}
	// Two node groups carry one pool's label, and the scheduler picks between them.
	for node, pool := range map[string]string{"oil-small": "oil", "oil-large": "oil", "gpu": "gpu", "gas": "gas"} {
		c.AddNode(t, node, map[string]string{otherPoolKey: pool, nodePoolKey: node}, reserved)
	}
	c.AddNamespace(t, "oil-dev", map[string]string{label: "oil"})
	c.Apply(t, rolloutDefinition)
	install := func(placement, exceptions string) testcluster.Result {
		return c.RunTenantgate(t, "install", "--settings="+c.WriteFile(t, fmt.Sprintf(
			"{serve: {image: tenantgate}, placement: {tenantLabel: %s, poolLabel: %[1]s, poolKey: %s, %s}, exceptions: [%s]}", label, otherPoolKey, placement, exceptions)))
	}
	names := 0
	create := func(edit func(*corev1.Pod)) (node string, err error) {
		names++
		pod := newMinimalPod("oil-dev", fmt.Sprint("pod-", names))
		edit(pod)
		if err := c.Client.Create(t.Context(), pod); err != nil {
			return "", err
		}
		defer func() { requireNoError(t, c.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0))) }()
		return waitForScheduling(t, c, client.MatchingFields{metav1.ObjectNameField: pod.Name})[0].Spec.NodeName, nil
	}
	expectNode := func(prefix string, edit func(*corev1.Pod)) {
		t.Helper()
		if node, err := create(edit); err != nil || !strings.HasPrefix(node, prefix) {
			t.Errorf("the pod is on %q, expected %s: %v", node, prefix, err)
		}
	}
	denied := func(text string, edit func(*corev1.Pod)) error {
		_, err := create(edit)
		return checkDenial(err, text)
	}
	withSelector := func(key, value string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
	}
	exporter := func(pod *corev1.Pod) {
		pod.Labels, pod.Spec.Tolerations = map[string]string{"app": "exporter"}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	rollout := strings.Replace(formatWorkload("Rollout", "oil-dev", "web", blanketToleration), "apps/v1", "argoproj.io/v1alpha1", 1)

	c.Apply(t, rollout)
	install("", "").ExpectExitCode(t, 1).ExpectOutput(t, "Rollout oil-dev/web: Its next pod would be denied")
	install("", "{namespaces: [oil-*], reason: moving in}").ExpectExitCode(t, 0)
	expectNode("oil", exporter)
	c.RunTenantgate(t, "status").ExpectExitCode(t, 1).ExpectOutput(t, "Its pin is excepted (moving in)")
	c.RunTenantgate(t, "check", "--cluster").ExpectExitCode(t, 0).ExpectOutput(t, "excepted K8sNoBlanketTolerations")

	c.RunKubectl(t, "delete", "rollout/web", "--namespace=oil-dev").ExpectExitCode(t, 0)
	install("", "").ExpectExitCode(t, 0)
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
	requireNoError(t, denied("Name the taint key", exporter))
	c.RunKubectl(t, "apply", "--filename="+c.WriteFile(t, rollout)).ExpectExitCode(t, 1).ExpectOutput(t, "spec.template.spec.tolerations[0]")
	expectNode("oil-large", withSelector(nodePoolKey, "oil-large"))
	expectNode("oil-small", withSelector(nodePoolKey, "oil-small"))
	expectNode("oil", withSelector(otherPoolKey, "gpu"))

	const second = "alsoAllowed: {oil: [gpu]}"
	choices := func() {
		t.Helper()
		expectNode("gpu", withSelector(otherPoolKey, "gpu"))
		expectNode("oil", func(*corev1.Pod) {})
		requireNoError(t, denied("select one of oil, gpu", withSelector(otherPoolKey, "gas")))
	}
	for _, mode := range []string{"static", "lookup"} {
		install(second+", mode: "+mode, "").ExpectExitCode(t, 0)
		choices()
	}
	c.Apply(t, formatWorkload("DaemonSet", "oil-dev", "driver", "nodeSelector: {"+otherPoolKey+": gpu}"))
	waitForPodsOn(t, c, "oil-dev", "gpu")
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0)

	install(second+", native: true", "").ExpectExitCode(t, 0)
	until := time.Now().Add(45 * time.Second)
	install(second+", native: true", "{policies: [K8sNoBlanketTolerations], namespaces: [oil-dev], labels: {app: exporter}, reason: metrics, until: "+
		strconv.Quote(until.Format(time.RFC3339))+"}").ExpectExitCode(t, 0)
	expectNode("oil", exporter)
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0).ExpectOutput(t, "(metrics): expires soon")
	c.Gatekeeper.Kill()
	expectNode("oil", exporter)
	choices()
	time.Sleep(time.Until(until))
	requireNoError(t, denied("tenantgate-no-blanket-tolerations", exporter))
	c.Gatekeeper.Start(t)
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0).ExpectOutput(t, "(metrics): expired on")
	c.RemoveFallbackPolicies(t)
	requireNoError(t, denied("[no-blanket-tolerations]", exporter))
}

const rolloutDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`
