package packs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// The Go that builds mutators and the Rego that validates apps and pods must agree. Gatekeeper must also accept every
// mutator, for any text in the app.
func TestAdmittedAppInjectsOnlyItsMainContainer(t *testing.T) {
	names := []string{"web", "web-1", "web-1-a", "w", "007", "true", "Web_1.x", "a--b", strings.Repeat("a-", 31) + "a"}
	invalidNames := []string{"", "*", `a"]`, "a b", "$(X)", strings.Repeat("a", 64)}
	var deniedAppCount, injectedPodCount int
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		pickName := func() string {
			if random.IntN(12) == 0 {
				return invalidNames[random.IntN(len(invalidNames))]
			}
			return names[random.IntN(len(names))]
		}
		service, namespace := pickName(), []string{"shop", strings.Repeat("n", 63)}[random.IntN(2)]
		fixture := newPackFixture(t, "{}", fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata: {name: app, namespace: %[1]s}
spec:
  auth: {gcpAccess: {accessType: secret, secretInfo: {name: key}}}
  services: [{deploymentApp: %[2]q}, {deploymentApp: %[3]q, serviceAccount: %[4]q}]
`, namespace, service, pickName(), pickName()))

		mutators := fixture.listStageObjects(pack.StageMutators, "credentials")
		for _, mutator := range mutators {
			if name := mutator.GetName(); len(name) > 63 || len(content.IsDNS1123Subdomain(name)) > 0 {
				t.Fatalf("seed %d: a mutator is named %q", seed, name)
			}
		}
		if verdict := fixture.admit(t, fixture.objects[1]); verdict.Allowed() != (len(mutators) > 0) {
			t.Fatalf("seed %d: the app has %d mutators and the violations %v", seed, len(mutators), verdict.Violations)
		}
		if len(mutators) == 0 {
			deniedAppCount++
			continue
		}
		for _, container := range slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(content.IsDNS1123Label(name)) > 0 }) {
			verdict := fixture.admit(t, parseObjects(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: pod, namespace: %s, labels: {appconfigmgr.cft.dev/application: app, app: %q}}
spec: {containers: [{name: %q}, {name: sidecar}]}
`, namespace, service, container))[0])
			var pod corev1.Pod
			if err := verdict.Object.DecodeInto(&pod); err != nil {
				t.Fatal(err)
			}
			matchesService, actual := strings.HasPrefix(service+"-", container+"-"), pod.Spec.Containers
			if !verdict.Allowed() || len(actual) != 2 || actual[1].Env != nil || (actual[0].Env != nil) != matchesService || (len(verdict.Violations) == 0) != matchesService {
				t.Fatalf("seed %d: service %q, container %q: got %v and %v", seed, service, container, actual, verdict.Violations)
			}
			if matchesService {
				injectedPodCount++
			}
		}
	}
	if deniedAppCount == 0 || injectedPodCount == 0 {
		t.Errorf("%d apps were denied and %d pods injected, expected some of each", deniedAppCount, injectedPodCount)
	}
}

func TestAppHasAtMost102Mutators(t *testing.T) {
	for parts, expected := range map[int]int{1: 62, 2: 102, 3: 0, 31: 0} {
		var services strings.Builder
		for i := range 20 {
			fmt.Fprintf(&services, "{deploymentApp: s%[1]d%[2]s, serviceAccount: s%[1]d},", i, strings.Repeat("-a", parts-1))
		}
		fixture := newPackFixture(t, "{}", "{apiVersion: appconfigmgr.cft.dev/v1alpha1, kind: AppEnvConfigTemplateV2, metadata: {name: app, namespace: shop}, "+
			"spec: {auth: {gcpAccess: {accessType: secret, secretInfo: {name: key}}}, services: ["+services.String()+"]}}")
		actual, verdict := len(fixture.listStageObjects(pack.StageMutators, "credentials")), fixture.admit(t, fixture.objects[0])
		if actual != expected || verdict.Allowed() != (expected > 0) {
			t.Errorf("names of %d parts: %d mutators, expected %d; violations %v", parts, actual, expected, verdict.Violations)
		}
	}
}

func TestControllersRunOnlyWhenSelected(t *testing.T) {
	for settings, expected := range map[string][]string{
		"{}":                           nil,
		"{packs: [placement]}":         nil,
		"{packs: [mesh, credentials]}": nil,
		"{packs: [mesh], serve: {image: i, controllers: []}}": nil,
		"{packs: [mesh], serve: {image: i}}":                  {"tenantgate-mesh"},
		"{packs: [credentials], serve: {image: i}}":           {"tenantgate-confine-credentials-mutators", "tenantgate-confine-credentials-secrets", "tenantgate-credentials"},
	} {
		var actual []string
		for _, object := range newPackFixture(t, settings, "").library.Objects() {
			if object.GetKind() == "Deployment" || object.GetKind() == "ValidatingAdmissionPolicy" && strings.Contains(object.GetName(), "confine") {
				actual = append(actual, object.GetName())
			}
		}
		slices.Sort(actual)
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: got %v, expected %v", settings, actual, expected)
		}
	}
}

func TestAMistypedAppIsAnErrorAtItsLine(t *testing.T) {
	app := parseObjects(t, "apiVersion: appconfigmgr.cft.dev/v1alpha1\nkind: AppEnvConfigTemplateV2\nmetadata: {name: app}\nspec:\n  services: web\n")
	_, err := pack.Build(packs.Catalog().DefaultSettings(), []*manifest.Object{app[0]})
	if err == nil || !strings.Contains(err.Error(), ":5: ") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkOrdinaryPod measures the overhead of the two packs for a pod that uses neither.
func BenchmarkOrdinaryPod(b *testing.B) {
	for _, pack := range []string{"credentials", "mesh"} {
		b.Run(pack, func(b *testing.B) {
			fixture := newPackFixture(b, "{packs: ["+pack+"]}", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n"+
				"{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: web, image: web}]}}")
			for b.Loop() {
				if verdict := fixture.admit(b, fixture.objects[1]); len(verdict.Violations)+len(verdict.Patch) > 0 {
					b.Fatalf("the pod was mutated or has violations: %+v", verdict)
				}
			}
		})
	}
}
