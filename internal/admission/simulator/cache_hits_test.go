package simulator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

const replicaCount = 20

func newReplica(t *testing.T, index int) *manifest.Object {
	t.Helper()
	return testutil.ParseObjects(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: app}]},
  metadata: {name: web-%02d, namespace: tenant-1, labels: {replica: r%[1]d}}}`, index))[0]
}

// countReplicaHits admits Pods that differ only in name and labels, after one that warms up the caches.
func countReplicaHits(t *testing.T, options simulator.Options, disableCache bool) (hitCount int) {
	t.Helper()
	options.Objects, options.Partial = newNamespaces(t), true
	sim := must(new(simulator.Loader).Load(options))
	warmUp(t, sim, newReplica(t, replicaCount))
	ctx := t.Context()
	if disableCache {
		ctx = simulator.WithoutCache(ctx)
	}
	for i := range replicaCount {
		request := must(admission.NewRequest(admission.Webhook, newReplica(t, i)))
		verdict := must(sim.Admit(ctx, request))
		for _, violation := range verdict.Violations {
			if !strings.Contains(violation.Message, request.Object.GetName()) {
				t.Errorf("%s got the violation %q", request.Object.GetName(), violation.Message)
			}
		}
		hitCount += verdict.CacheHits
	}
	return hitCount
}

func TestCacheHitCounts(t *testing.T) {
	t.Parallel()
	const pod = "input.review.object"
	newConditionPolicy := func(condition string) []*manifest.Object {
		return newRegoPolicy(t, `violation[{"msg": sprintf("%v", [`+pod+`.metadata.name])}] { `+condition+" }")
	}
	newNativePolicy := func(expression string) []*manifest.Object {
		return testutil.ParseObjects(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: probe}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: `+manifest.FormatJSON(expression)+`, messageExpression: '"" + object.metadata.name'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: probe}
spec: {policyName: probe, validationActions: [Deny]}
`)
	}
	const message, imageIsApp = `"" + object.metadata.name`, `object.spec.containers.all(c, c.image == "app")`
	for name, test := range map[string]struct {
		policies     []*manifest.Object
		expectedHits int
	}{
		"Rego that admits":       {newConditionPolicy(pod + `.spec.containers[_].image != "app"`), replicaCount},
		"Rego that names a Pod":  {newConditionPolicy(pod + `.spec.containers[_].image == "app"`), 0},
		"Rego that reads labels": {newConditionPolicy(pod + `.metadata.labels[_] == "other"`), 0},
		"Rego with a modifier":   {newConditionPolicy(pod + `.spec.hostPID with input.parameters as {}`), 0},
		"CEL that admits":        {newCELPolicy(t, imageIsApp, message), replicaCount},
		"CEL that names a Pod":   {newCELPolicy(t, "!"+imageIsApp, message), 0},
		"native that admits":     {newNativePolicy(imageIsApp), replicaCount},
		"native that names":      {newNativePolicy("!" + imageIsApp), 0},
		"native that authorizes": {newNativePolicy(`!authorizer.path("/").check("put").allowed()`), 0},
	} {
		t.Run(name, func(t *testing.T) {
			options := simulator.Options{Policies: test.policies, Server: true}
			if hitCount := countReplicaHits(t, options, false); hitCount != test.expectedHits {
				t.Errorf("expected %d hits, got %d", test.expectedHits, hitCount)
			}
			if hitCount := countReplicaHits(t, options, true); hitCount != 0 {
				t.Errorf("got %d hits with the cache disabled", hitCount)
			}
		})
	}
}

func TestEveryBuiltInPolicyIsCachedForReplicas(t *testing.T) {
	t.Parallel()
	policies := must(pack.Build(packs.Catalog().DefaultSettings(), newNamespaces(t))).Objects()
	sim := must(new(simulator.Loader).Load(simulator.Options{Policies: policies, Objects: newNamespaces(t), Server: true}))
	verdict := must(sim.Admit(t.Context(), must(admission.NewRequest(admission.Webhook, newReplica(t, 0)))))
	// All the mutators together are one hit.
	expectedHits := (len(verdict.Matched) + 1) * replicaCount
	if hitCount := countReplicaHits(t, simulator.Options{Policies: policies, Server: true}, false); hitCount != expectedHits {
		t.Errorf("expected %d hits, got %d", expectedHits, hitCount)
	}
}

// regoGenerator writes random Rego that moves parts of basePod through rules, functions and collections.
type regoGenerator struct {
	*sample.Source
	rules []string
}

func (g *regoGenerator) generateValue(depth int) string {
	if depth == 0 {
		return "input.review.object." + sample.OneOf(g.Source, "spec", "spec.containers", "spec.initContainers", "spec.volumes",
			"spec.containers[0]", "spec.containers[0].args", "spec.tolerations", "metadata.labels", "metadata.name")
	}
	a, b := g.generateValue(depth-1), g.generateValue(g.IntN(depth))
	name := fmt.Sprint("rule", len(g.rules))
	// Each form is a definition and its use. object.get hides a type from the compiler.
	form := sample.OneOf(g.Source,
		`N := A|N`, `N contains x if { some x in A }`+"\n"+`N contains B|N`, `N := [x | some x in A]|N`, `N := {x | some x in A}|N`,
		`N := {k: x | some k, x in A}|N`, `N[k] := x if { some k, x in A }|N`, `N := [x.name | some x in A]|N`, `N := [A, B]|N`,
		`N := {A, B}|N`, `N := {"name": A}|N`, `N := count(A)|N`, `N := sprintf("%v", [A])|N`, `N := object.keys(A)|N`,
		`N(x) := x.name if { x.name } else := B|N(A)`, `N(x) := y if { some y in x; is_array(y) }|N(A)`, `N := array.concat(A, B)|N`,
		`N := object.get(A, ["image"], B)|N`, `N := x if { x := A; x != B }|N`, `N := [k | some k, x in A; x == "a"]|N`,
		`N := B if { every x in A { x.name != "b" } } else := 1|N`, `N := [x | x := A[_]; not x.image]|N`,
	)
	separator := strings.LastIndex(form, "|")
	hideType := func(value string) string { return `object.get({"": ` + value + `}, "", 0)` }
	replacer := strings.NewReplacer("N", name, "A", hideType(a), "B", hideType(b))
	g.rules = append(g.rules, replacer.Replace(form[:separator]))
	return replacer.Replace(form[separator+1:])
}

func TestGeneratedRegoMatchesGatekeeperAfterEachEdit(t *testing.T) {
	t.Parallel()
	pods, sensitiveCount, hitCount := listEditedPods(t), 0, 0
	const policyCount = 60
	for seed := range uint64(policyCount) {
		g := &regoGenerator{Source: sample.New(seed, 1, 1)}
		value := g.generateValue(3)
		condition := sample.OneOf(g.Source, "x", "count(x) != 2", "is_array(x)", "x[_].name", `x[_] == "a"`)
		violation := fmt.Sprintf(`violation[{"msg": sprintf("%%v", [x])}] { x := object.get({"": %s}, "", 0); %s }`, value, condition)
		rules := strings.Join(slices.Concat(g.rules, []string{violation}), "\n")
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Log(rules)
			resultCount, hits := compareOnEditedPods(t, newRegoPolicy(t, rules), pods)
			sensitiveCount, hitCount = sensitiveCount+min(resultCount-1, 1), hitCount+hits
		})
	}
	if sensitiveCount < policyCount/5 || hitCount < policyCount*len(pods)/4 {
		t.Errorf("only %d policies are sensitive to an edit, with %d cache hits", sensitiveCount, hitCount)
	}
}
