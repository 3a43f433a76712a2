package packs_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/command/render"
	"github.com/tenantgate/tenantgate/internal/pack"
)

const meshNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {tenantgate.dev/project: %q}}}\n---\n"

const meshAccount = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: %q, labels: {verrazzano.io/istio: %q}}}\n---\n"

// The controller could never write a planned policy that the constraint denies.
func TestEveryPlannedPolicyIsAdmitted(t *testing.T) {
	const settings = "{packs: [mesh], mesh: {preset: verrazzano, trustDomain: corp, trustDomainAliases: [old], guests: {p: [z/guest, old/ns/z/sa/y, other/ns/z/sa/z]}}}"
	rules := []string{
		"{}", "{from: [{source: {principals: ['*', corp/ns/a/sa/x, corp/ns/z/sa/guest]}}]}", "{from: [{source: {namespaces: [a, b, z]}}]}",
		"{from: [{source: {principals: [cluster.local/ns/a/sa/*, cluster.local/ns/b/*, old/ns/c/*, old/ns/b/sa/x, cluster.local/ns/z/sa/y, corp/ns/a*]}}]}",
		"{from: [{source: {serviceAccounts: [x, a/*, b/x, c/x/y]}}, {source: {ipBlocks: [10.0.0.0/8]}}]}",
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		pickRandom := func(values ...string) string { return values[random.IntN(len(values))] }
		var cluster strings.Builder
		for _, namespace := range []string{"a", "b", "c"} {
			fmt.Fprintf(&cluster, meshNamespace+meshAccount, namespace, pickRandom("p", "p", "q", ""), namespace, pickRandom("x", "y"), pickRandom("web", "Web_2"))
			fmt.Fprintf(&cluster, "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: web, namespace: %s, labels: "+
				"{app.kubernetes.io/managed-by: tenantgate}}, spec: {selector: {matchLabels: {verrazzano.io/istio: web}}, rules: [%s, %s]}}\n---\n",
				namespace, pickRandom(rules...), pickRandom(rules...))
		}
		fmt.Fprintf(&cluster, "{apiVersion: clusters.verrazzano.io/v1alpha1, kind: VerrazzanoProject, metadata: {name: q, namespace: verrazzano-mc}, "+
			"spec: {template: {namespaces: [{metadata: {name: %s}}]}}}", pickRandom("a", "b", "z"))

		fixture := newPackFixture(t, settings, cluster.String())
		policies := fixture.listStageObjects(pack.StageRendered, "mesh")
		if len(policies) < 3 {
			t.Fatalf("seed %d: %d policies for three apps", seed, len(policies))
		}
		for _, policy := range policies {
			if verdict := fixture.admit(t, policy); !verdict.Allowed() {
				t.Fatalf("seed %d: %v: %v", seed, policy.Object, verdict.Violations)
			}
		}
	}
}

func TestMeshFiles(t *testing.T) {
	app := fmt.Sprintf(meshAccount, "a", "web", "web")
	files, err := render.EncodeFiles(newPackFixture(t, "{}", fmt.Sprintf(meshNamespace, "a", "p")+app).library.Items)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(render.Header+`apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: tenantgate
    tenantgate.dev/pack: mesh
  name: tenantgate-web
  namespace: a
spec:
  action: ALLOW
  rules:
  - from:
    - source:
        principals:
        - cluster.local/ns/a/sa/web
        - cluster.local/ns/istio-system/sa/istio-ingressgateway-service-account
  selector:
    matchLabels:
      verrazzano.io/istio: web
`, string(files["mesh/a/tenantgate-web.yaml"])); diff != "" {
		t.Error(diff)
	}
	for settings, expected := range map[string]int{"{}": 0, "{packs: [mesh]}": 1} {
		if actual := len(newPackFixture(t, settings, app).listStageObjects(pack.StageRendered, "mesh")); actual != expected {
			t.Errorf("%s: %d policies with no project, expected %d", settings, actual, expected)
		}
	}
}

func TestInvalidNamesInFilesProduceNoPolicy(t *testing.T) {
	for _, object := range []string{
		fmt.Sprintf(meshAccount, "a", "*", "web"),
		fmt.Sprintf(meshAccount, "../a", "web", "web"),
		fmt.Sprintf(meshAccount, "a", "web", "we*"),
		"{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: ../../web, namespace: a, " +
			"labels: {app.kubernetes.io/managed-by: tenantgate}}, spec: {selector: {matchLabels: {verrazzano.io/istio: web}}}}",
	} {
		fixture := newPackFixture(t, "{}", fmt.Sprintf(meshNamespace, "a", "p")+object)
		if policies := fixture.listStageObjects(pack.StageRendered, "mesh"); len(policies) > 0 || errors.Join(fixture.library.Problems...) == nil {
			t.Errorf("%s gave the policies %v and the problems %v", object, policies, fixture.library.Problems)
		}
	}
}
