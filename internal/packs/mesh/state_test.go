package mesh

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

func pickRandom[Value any](random *rand.Rand, values ...Value) Value {
	return values[random.IntN(len(values))]
}

// simulation is a cluster whose controller plans only the scopes that Observe returns.
type simulation struct {
	state       *State
	objects     map[string]metav1.Object
	policies    map[string]*unstructured.Unstructured
	dirtyScopes []Scope
}

func (s *simulation) applyRandomChange(random *rand.Rand) {
	namespace, name, app := pickRandom(random, "a", "b", "c", "d"), pickRandom(random, "x", "y"), pickRandom(random, "web", "db", "")
	var object metav1.Object
	switch random.IntN(5) {
	case 0:
		object = newNamespace(namespace, pickRandom(random, "p", "q", ""))
	case 1:
		object = newProject(pickRandom(random, "projects", "projects", namespace), pickRandom(random, "p", "q"), namespace, pickRandom(random, "a", "b"))
	case 2:
		object = newAccount(namespace, name, app)
	case 3:
		object = newPod(namespace, name, app, pickRandom(random, "x", "z"), pickRandom(random, corev1.PodRunning, corev1.PodRunning, corev1.PodFailed))
	default:
		if len(s.policies) > 0 {
			tampered := s.policies[pickRandom(random, slices.Sorted(maps.Keys(s.policies))...)].DeepCopy()
			rule := pickRandom(random, map[string]any{}, map[string]any{"from": []any{map[string]any{"source": map[string]any{principals: []any{"*", "td/ns/e/sa/x"}}}}})
			spec := tampered.Object["spec"].(map[string]any)
			spec["rules"] = slices.Insert(spec["rules"].([]any), random.IntN(2), any(rule))
			s.storePolicy(tampered)
		}
		return
	}
	key, exists := fmt.Sprintf("%T %s/%s", object, object.GetNamespace(), object.GetName()), random.IntN(4) > 0
	s.objects[key] = object
	if !exists {
		delete(s.objects, key)
	}
	s.dirtyScopes = append(s.dirtyScopes, s.state.Observe(object, exists)...)
}

func (s *simulation) storePolicy(policy *unstructured.Unstructured) {
	s.policies[policy.GetNamespace()+"/"+policy.GetName()] = policy
	s.dirtyScopes = append(s.dirtyScopes, s.state.Observe(policy, true)...)
}

func (s *simulation) reconcileOne(random *rand.Rand) {
	i := random.IntN(len(s.dirtyScopes))
	scope := s.dirtyScopes[i]
	s.dirtyScopes = slices.DeleteFunc(s.dirtyScopes, func(other Scope) bool { return other == scope })
	for _, planned := range s.state.BuildPlan(scope).Policies {
		if planned.Desired != planned.Current {
			s.storePolicy(planned.Desired)
		}
	}
}

// findProject and listExpectedCallers are a reference implementation that uses no index.
func (s *simulation) findProject(name string) string {
	projects := sets.New[string]()
	for _, object := range s.objects {
		if namespace, ok := object.(*corev1.Namespace); ok && namespace.Name == name {
			projects.Insert(namespace.Labels["project"])
		}
		if project, ok := object.(*unstructured.Unstructured); ok && project.GetNamespace() == "projects" {
			for _, member := range getNestedMaps(project.Object, "spec", "template", "namespaces") {
				if member["metadata"].(map[string]any)["name"] == name {
					projects.Insert(project.GetName())
				}
			}
		}
	}
	if projects.Delete("").Len() != 1 {
		return ""
	}
	return sets.List(projects)[0]
}

func (s *simulation) listExpectedCallers(namespace, app string) []string {
	expected, projectName := sets.New(gateway), s.findProject(namespace)
	if projectName == "p" {
		expected.Insert("partner/ns/feed/sa/feed")
	}
	for _, object := range s.objects {
		name, label := object.GetName(), object.GetLabels()["app"]
		if pod, ok := object.(*corev1.Pod); ok {
			name = pod.Spec.ServiceAccountName
			if pod.Status.Phase == corev1.PodFailed {
				continue
			}
		}
		sameApp := object.GetNamespace() == namespace && label == app
		if label != "" && (sameApp || projectName != "" && s.findProject(object.GetNamespace()) == projectName) {
			expected.Insert("td/ns/" + object.GetNamespace() + "/sa/" + name)
		}
	}
	return sets.List(expected)
}

func TestRandomChangesConvergeToExpectedPrincipals(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &simulation{state: NewState(newTestSettings()), objects: map[string]metav1.Object{}, policies: map[string]*unstructured.Unstructured{}}
		for range 60 {
			s.applyRandomChange(random)
			for len(s.dirtyScopes) > 0 && random.IntN(4) > 0 {
				s.reconcileOne(random)
			}
		}
		for steps := 0; len(s.dirtyScopes) > 0; steps++ {
			s.reconcileOne(random)
			if steps > 100 {
				t.Fatalf("seed %d: the writes do not end", seed)
			}
		}

		all := slices.Collect(maps.Values(s.objects))
		for key, stored := range s.policies {
			all = append(all, stored)
			app, _ := newTestSettings().GetManagedApp(stored)
			// Former first rules may remain at later indexes, but only with callers that the project allows.
			if diff := cmp.Diff(s.listExpectedCallers(stored.GetNamespace(), app), getListedPrincipals(stored)); diff != "" {
				t.Fatalf("seed %d: %s: %s", seed, key, diff)
			}
			s.assertNoDisallowedCaller(t, seed, stored)
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		for _, planned := range planAllScopes(newStateWith(newTestSettings(), all...)).Policies {
			if planned.Desired != planned.Current {
				t.Fatalf("seed %d: after a restart there is more to write: %v", seed, planned.Desired)
			}
		}
	}
}

func (s *simulation) assertNoDisallowedCaller(t *testing.T, seed uint64, stored *unstructured.Unstructured) {
	t.Helper()
	namespace := stored.GetNamespace()
	for _, rule := range getNestedMaps(stored.Object, "spec", "rules") {
		from := getNestedMaps(rule, "from")
		if len(from) != 1 || len(getValues(getSource(from[0]), principals)) == 0 {
			t.Fatalf("seed %d: open rule in %v", seed, stored)
		}
		for _, principal := range getValues(getSource(from[0]), principals) {
			parts, projectName := principalPattern.FindStringSubmatch(principal.(string)), s.findProject(namespace)
			externalPrincipals := principal == gateway || projectName == "p" && principal == "partner/ns/feed/sa/feed"
			if !externalPrincipals && (parts == nil || parts[2] != namespace && (projectName == "" || s.findProject(parts[2]) != projectName)) {
				t.Fatalf("seed %d: disallowed caller %s in %v", seed, principal, stored)
			}
		}
	}
}

func TestPolicyNamesAreValidAndDistinct(t *testing.T) {
	random, apps := rand.New(rand.NewPCG(1, 0)), map[string]string{}
	for range 5000 {
		parts := []string{pickRandom(random, "a", "A", "0")}
		for range pickRandom(random, 0, 1, 2, 31) {
			parts = append(parts, pickRandom(random, "-", "_", ".", "a"), pickRandom(random, "a", "A"))
		}
		app := strings.Join(parts, "")
		name := formatPolicyName(app)
		if other, isTaken := apps[name]; isTaken && other != app || len(content.IsDNS1123Subdomain(name)) > 0 {
			t.Fatalf("app %q gets the name %q, which is not valid or is that of %q", app, name, other)
		}
		apps[name] = app
	}
}

// BenchmarkOneChangedApp should cost the same in a cluster of ten times the size.
func BenchmarkOneChangedApp(b *testing.B) {
	for _, projects := range []int{100, 1000} {
		b.Run(fmt.Sprintf("projects=%d", projects), func(b *testing.B) {
			state := NewState(newTestSettings())
			for i := range projects {
				namespace := fmt.Sprint("ns-", i)
				state.Observe(newNamespace(namespace, fmt.Sprint("project-", i)), true)
				for app := range 10 {
					state.Observe(newAccount(namespace, fmt.Sprint("app-", app), fmt.Sprint("app-", app)), true)
				}
			}
			for _, planned := range planAllScopes(state).Policies {
				state.Observe(planned.Desired, true)
			}
			b.ReportAllocs()
			for exists := true; b.Loop(); exists = !exists {
				for _, scope := range state.Observe(newAccount("ns-0", "extra", "app-0"), exists) {
					for _, planned := range state.BuildPlan(scope).Policies {
						state.Observe(planned.Desired, true)
					}
				}
			}
		})
	}
}
