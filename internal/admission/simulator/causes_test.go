package simulator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

func formatAssign(name, location, value string) string {
	return fmt.Sprintf(`{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign, metadata: {name: %s}, spec: {
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}], location: %q, parameters: {assign: {value: %s}}}}
---
`, name, location, value)
}

// Each case is repeated, because its messages come from upstream code that iterates over maps.
func TestCausesAreExactAndStable(t *testing.T) {
	const (
		container = "containers: [{name: app, image: app}]"
		limits    = `{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: shop},
  spec: {limits: [{type: Container, max: {cpu: 1, memory: 1Gi, ephemeral-storage: 1Gi}}]}}`
	)
	unrelated := formatAssign("unrelated", "spec.hostname", "web")
	for name, test := range map[string]struct {
		mutators, inventory, podSpec string
		// expectedCauses has one entry for each denial.
		expectedCauses []string
	}{
		"several exceeded limits": {
			inventory:      limits,
			podSpec:        "containers: [{name: app, image: app, resources: {limits: {cpu: 2, memory: 2Gi, ephemeral-storage: 2Gi}}}]",
			expectedCauses: []string{"[]"},
		},
		"a mutator exceeds a second limit": {
			mutators:       formatAssign("memory", "spec.containers[name:*].resources.limits.memory", "2Gi"),
			inventory:      limits,
			podSpec:        "containers: [{name: app, image: app, resources: {limits: {cpu: 2}}}]",
			expectedCauses: []string{"[]"},
		},
		"a mutator exceeds the only limit": {
			mutators:       formatAssign("memory", "spec.containers[name:*].resources.limits.memory", "2Gi"),
			inventory:      limits,
			podSpec:        container,
			expectedCauses: []string{"[Assign/memory]"},
		},
		"a mutator fixes one of several Pod Security violations": {
			mutators: formatAssign("non-root", "spec.securityContext.runAsNonRoot", "true"),
			inventory: `{apiVersion: v1, kind: Namespace,
  metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}`,
			podSpec:        container,
			expectedCauses: []string{"[]"},
		},
		"a mutator replaces one invalid value by another": {
			mutators:       formatAssign("dns", "spec.dnsPolicy", "Theirs"),
			podSpec:        "dnsPolicy: Mine, " + container,
			expectedCauses: []string{"[]"},
		},
		"either of two mutators is sufficient": {
			mutators:       formatAssign("a", "spec.dnsPolicy", "Mine") + formatAssign("b", "spec.dnsPolicy", "Theirs"),
			podSpec:        container,
			expectedCauses: []string{"[Assign/a Assign/b]"},
		},
		"two mutators are both necessary": {
			mutators:       formatAssign("a", "spec.hostPID", "true") + formatAssign("b", "spec.shareProcessNamespace", "true"),
			podSpec:        container,
			expectedCauses: []string{"[Assign/a Assign/b]"},
		},
		"several conflicts with a RuntimeClass": {
			inventory: `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm,
  scheduling: {nodeSelector: {a: x, b: x, c: x, d: x}}}`,
			podSpec:        "runtimeClassName: vm, nodeSelector: {b: z, c: z, d: z}, " + container,
			expectedCauses: []string{"[]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim := must(new(simulator.Loader).Load(simulator.Options{
				Policies: testutil.ParseObjects(t, test.mutators+unrelated), Objects: testutil.ParseObjects(t, test.inventory), Server: true,
			}))
			pod := testutil.ParseObjects(t, "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {"+test.podSpec+"}}")
			request := must(admission.NewRequest(admission.Webhook, pod[0]))
			var outputs, causes []string
			for range 30 {
				var messages []string
				causes = nil
				for _, violation := range must(sim.Admit(t.Context(), request)).Violations {
					messages = append(messages, violation.Message)
					causes = append(causes, fmt.Sprint(violation.Causes))
				}
				outputs = append(outputs, strings.Join(messages, "\n"))
			}
			if outputs = slices.Compact(outputs); len(outputs) != 1 {
				t.Errorf("the messages vary: %q", outputs)
			}
			if difference := cmp.Diff(test.expectedCauses, causes); difference != "" {
				t.Errorf("causes of %q (-expected +actual):\n%s", outputs[0], difference)
			}
		})
	}
}
