package mesh

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const gateway = "td/ns/istio/sa/gateway"

func newTestSettings() Settings {
	return Settings{
		AppLabel: "app", ProjectLabel: "project", ProjectNamespace: "projects", TrustDomain: "td",
		PlatformPrincipals: []string{"istio/gateway"},
		Guests:             map[string][]string{"p": {"partner/ns/feed/sa/feed"}},
	}
}

func newNamespace(name, project string) *corev1.Namespace {
	return &corev1.Namespace{Name: name, Labels: map[string]string{"project": project}}
}

func newAccount(namespace, name, app string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}
}

func newPod(namespace, name, app, account string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{
		Namespace: namespace, Name: name, Labels: map[string]string{"app": app},
		Spec:   corev1.PodSpec{ServiceAccountName: account},
		Status: corev1.PodStatus{Phase: phase},
	}
}

func newProject(namespace, name string, members ...string) *unstructured.Unstructured {
	var entries []any
	for _, member := range members {
		entries = append(entries, map[string]any{"metadata": map[string]any{"name": member}})
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"kind":     ProjectKind.Kind,
		"metadata": map[string]any{"namespace": namespace, "name": name},
		"spec":     map[string]any{"template": map[string]any{"namespaces": entries}},
	}}
}

func markTerminating[Object metav1.Object](object Object) Object {
	object.SetDeletionTimestamp(new(metav1.Now()))
	return object
}

const (
	ownerMetadata   = "ownerReferences: [{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, name: web}]"
	managedMetadata = "labels: {app.kubernetes.io/managed-by: tenantgate}"
	webSelector     = "selector: {matchLabels: {app: web}}"
)

// parsePolicy returns a policy in namespace a, from metadata and spec in YAML flow style.
func parsePolicy(tb testing.TB, metadata, spec string) *unstructured.Unstructured {
	tb.Helper()
	object := &unstructured.Unstructured{}
	text := "{kind: AuthorizationPolicy, metadata: {namespace: a, name: web, " + metadata + "}, spec: {" + spec + "}}"
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		tb.Fatal(err)
	}
	return object
}

func newStateWith(settings Settings, objects ...metav1.Object) *State {
	state := NewState(settings)
	for _, object := range objects {
		state.Observe(object, true)
	}
	return state
}

func planAllScopes(state *State) Plan {
	var all Plan
	for _, scope := range state.ListScopes() {
		plan := state.BuildPlan(scope)
		all.Policies, all.Problems = append(all.Policies, plan.Policies...), append(all.Problems, plan.Problems...)
	}
	return all
}

func getListedPrincipals(policy *unstructured.Unstructured) []string {
	entries, _, _ := unstructured.NestedStringSlice(getNestedMaps(getNestedMaps(policy.Object, "spec", "rules")[0], "from")[0], "source", principals)
	return entries
}

func TestAllowedPrincipals(t *testing.T) {
	const web, cart = "td/ns/a/sa/web", "td/ns/b/sa/cart"
	apps := []metav1.Object{newAccount("a", "web", "web"), newAccount("b", "cart", "cart")}
	isolatedPrincipals := map[string][]string{"a/tenantgate-web": {web, gateway}, "b/tenantgate-cart": {cart, gateway}}
	sharedPrincipals := map[string][]string{"a/tenantgate-web": {web, cart, gateway}, "b/tenantgate-cart": {web, cart, gateway}}
	for name, c := range map[string]struct {
		objects  []metav1.Object
		expected map[string][]string
		problems []string
	}{
		"no project":                        {expected: isolatedPrincipals},
		"a shared label":                    {objects: []metav1.Object{newNamespace("a", "q"), newNamespace("b", "q")}, expected: sharedPrincipals},
		"an empty label":                    {objects: []metav1.Object{newNamespace("a", ""), newNamespace("b", "")}, expected: isolatedPrincipals},
		"a VerrazzanoProject":               {objects: []metav1.Object{newProject("projects", "q", "a", "b", "b")}, expected: sharedPrincipals},
		"a label and a list of a name":      {objects: []metav1.Object{newProject("projects", "q", "a"), newNamespace("a", "q"), newNamespace("b", "q")}, expected: sharedPrincipals},
		"a project in a tenant's namespace": {objects: []metav1.Object{newProject("a", "q", "a", "b")}, expected: isolatedPrincipals},
		"a project being deleted":           {objects: []metav1.Object{markTerminating(newProject("projects", "q", "a", "b"))}, expected: isolatedPrincipals},
		"a namespace claimed twice": {
			objects:  []metav1.Object{newProject("projects", "q", "a", "b"), newNamespace("b", "p")},
			expected: isolatedPrincipals, problems: []string{"b ProjectConflict"},
		},
		"guests of one project": {
			objects:  []metav1.Object{newNamespace("a", "p"), newNamespace("b", "q")},
			expected: map[string][]string{"a/tenantgate-web": {"partner/ns/feed/sa/feed", web, gateway}, "b/tenantgate-cart": {cart, gateway}},
		},
		"pods count until they end": {
			objects: []metav1.Object{
				newPod("a", "1", "web", "", corev1.PodPending), markTerminating(newPod("a", "2", "web", "leaving", corev1.PodRunning)),
				newPod("a", "3", "web", "done", corev1.PodSucceeded), newPod("a", "4", "", "unlabelled", corev1.PodRunning),
				markTerminating(newAccount("a", "deleted", "web")),
			},
			expected: map[string][]string{"a/tenantgate-web": {"td/ns/a/sa/default", "td/ns/a/sa/leaving", web, gateway}, "b/tenantgate-cart": {cart, gateway}},
		},
		"outside a project, apps of one namespace are apart": {
			objects: []metav1.Object{newAccount("a", "db", "db")},
			expected: map[string][]string{
				"a/tenantgate-web": {web, gateway}, "a/tenantgate-db": {"td/ns/a/sa/db", gateway}, "b/tenantgate-cart": {cart, gateway},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planAllScopes(newStateWith(newTestSettings(), append(c.objects, apps...)...))
			actual := map[string][]string{}
			for _, p := range plan.Policies {
				actual[p.Desired.GetNamespace()+"/"+p.Desired.GetName()] = getListedPrincipals(p.Desired)
			}
			var problems []string
			for _, problem := range plan.Problems {
				problems = append(problems, problem.Namespace+" "+problem.Reason)
			}
			if diff := cmp.Diff(c.expected, actual) + cmp.Diff(c.problems, problems); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDesiredRules(t *testing.T) {
	const all = "principals: [td/ns/a/sa/web, td/ns/istio/sa/gateway]"
	const expectedRule = "{from: [{source: {" + all + "}}]}"
	for name, c := range map[string]struct {
		rules, expected string
		revoked         []string
	}{
		"the same set in another order": {rules: "{from: [{source: {principals: [td/ns/istio/sa/gateway, td/ns/a/sa/web]}}]}"},
		"another rule for members":      {rules: expectedRule + ", {from: [{source: {namespaces: [b]}}, {source: {serviceAccounts: [b/cron, job]}}]}"},
		"no rules":                      {expected: expectedRule},
		"a deleted sibling":             {rules: "{from: [{source: {principals: [td/ns/b/sa/gone]}}]}", expected: expectedRule},
		"a wildcard":                    {rules: "{from: [{source: {principals: ['*', td/ns/a/sa/web]}}]}", expected: expectedRule, revoked: []string{`"*"`}},
		"an open first rule keeps its paths": {
			rules: "{to: [{operation: {paths: [/a]}}]}", revoked: []string{"everyone"},
			expected: "{to: [{operation: {paths: [/a]}}], from: [{source: {" + all + "}}]}",
		},
		"fields that Istio rejects with principals": {
			rules:    "{from: [{source: {serviceAccounts: [web], notServiceAccounts: [x], ipBlocks: [10.0.0.0/8]}}]}",
			expected: "{from: [{source: {ipBlocks: [10.0.0.0/8], " + all + "}}]}",
		},
		"open rules and sources further down": {
			rules:    "{from: [{source: {" + all + "}}, {source: {notNamespaces: [x]}}]}, {}, null, {from: [{}]}",
			expected: expectedRule, revoked: []string{"everyone"},
		},
		"disallowed callers in later rules": {
			rules:    expectedRule + ", {from: [{source: {principals: [td/ns/b/sa/cron, td/ns/b*, td/ns/c/sa/c]}}, {source: {principals: [x/ns/b/sa/b], namespaces: [b]}}]}",
			expected: expectedRule + ", {from: [{source: {principals: [td/ns/b/sa/cron]}}]}", revoked: []string{`"td/ns/b*"`, `"td/ns/c/sa/c"`, `"x/ns/b/sa/b"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			current := parsePolicy(t, managedMetadata, webSelector+", rules: ["+c.rules+"]")
			original := current.DeepCopy()
			actual := planAllScopes(newStateWith(newTestSettings(), newNamespace("a", "q"), newNamespace("b", "q"), newAccount("a", "web", "web"), current)).Policies
			expected := Policy{Current: original, Desired: original, Revoked: c.revoked}
			if c.expected != "" {
				expected.Desired = parsePolicy(t, managedMetadata, webSelector+", rules: ["+c.expected+"]")
			}
			if diff := cmp.Diff([]Policy{expected}, actual); diff != "" {
				t.Fatal(diff)
			}
			if needsWrite := actual[0].Desired != current; needsWrite != (c.expected != "") {
				t.Errorf("needsWrite: %t", needsWrite)
			}
		})
	}
}

func TestManagedPolicyDetection(t *testing.T) {
	const rules = ", rules: [{}]"
	for name, c := range map[string]struct {
		metadata, spec string
		isManaged      bool
	}{
		"owned":                  {ownerMetadata, webSelector + rules, true},
		"labelled":               {managedMetadata, webSelector + ", action: ALLOW" + rules, true},
		"labelled with no rules": {managedMetadata, webSelector, true},
		"owned with no rules":    {ownerMetadata, webSelector, false},
		"no owner":               {"", webSelector + rules, false},
		"another owner":          {"ownerReferences: [{apiVersion: example.com/v1, kind: ApplicationConfiguration}]", webSelector + rules, false},
		"no selector":            {managedMetadata, "selector: null" + rules, false},
		"another selector":       {managedMetadata, "selector: {matchLabels: {tier: web}}" + rules, false},
		"DENY":                   {managedMetadata, webSelector + ", action: DENY" + rules, false},
		"no spec":                {managedMetadata, "", false},
	} {
		if actual := planAllScopes(newStateWith(newTestSettings(), parsePolicy(t, c.metadata, c.spec))).Policies; (len(actual) == 1) != c.isManaged {
			t.Errorf("%s: planned %v", name, actual)
		}
	}
}

func TestEmptyPrincipalSetDeniesAllUntilRepopulated(t *testing.T) {
	settings := newTestSettings()
	settings.PlatformPrincipals = nil
	emptied := planAllScopes(newStateWith(settings, parsePolicy(t, ownerMetadata, webSelector+", rules: [{from: [{source: {principals: [td/ns/a/sa/web]}}]}]"))).Policies[0].Desired
	if diff := cmp.Diff(parsePolicy(t, ownerMetadata+", "+managedMetadata, webSelector), emptied); diff != "" {
		t.Fatal(diff)
	}
	filled := planAllScopes(newStateWith(settings, emptied, newAccount("a", "web", "web"))).Policies
	if len(filled) != 1 || !reflect.DeepEqual(getListedPrincipals(filled[0].Desired), []string{"td/ns/a/sa/web"}) {
		t.Errorf("planned %v", filled)
	}
}

func TestUnmanagedPolicyIsNotOverwritten(t *testing.T) {
	unmanaged := parsePolicy(t, "", webSelector)
	unmanaged.SetName("tenantgate-web")
	plan := planAllScopes(newStateWith(newTestSettings(), unmanaged, newAccount("a", "web", "web")))
	if len(plan.Policies) != 0 || len(plan.Problems) != 1 || plan.Problems[0].Reason != NameTaken {
		t.Errorf("planned %+v", plan)
	}
}
