package credentials

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOldestAppIsSelectedInAnyOrder(t *testing.T) {
	apps := []*App{
		parseYAML[App](t, "{metadata: {name: leaving, creationTimestamp: '2020-01-01T00:00:00Z', deletionTimestamp: '2024-01-01T00:00:00Z'}}"),
		parseYAML[App](t, "{metadata: {name: oldest, creationTimestamp: '2021-01-01T00:00:00Z'}}"),
		parseYAML[App](t, "{metadata: {name: twin, creationTimestamp: '2021-01-01T00:00:00Z'}}"),
		parseYAML[App](t, "{metadata: {name: newer, creationTimestamp: '2022-01-01T00:00:00Z'}}"),
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 50 {
		random.Shuffle(len(apps), func(i, j int) { apps[i], apps[j] = apps[j], apps[i] })
		activeApp, problems := Settings{SystemNamespace: "system"}.SelectActiveApp(apps)
		actual := []string{activeApp.Name}
		for _, problem := range problems {
			actual = append(actual, problem.App.Name+" "+problem.Reason)
		}
		if diff := cmp.Diff([]string{"oldest", "twin SecondApp", "newer SecondApp"}, actual); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestNoAppIsSelectedInAProtectedNamespace(t *testing.T) {
	settings := Settings{SystemNamespace: "system", ProtectedNamespaces: []string{"kube-system"}}
	for _, namespace := range []string{"system", "kube-system"} {
		activeApp, problems := settings.SelectActiveApp([]*App{parseYAML[App](t, "{metadata: {namespace: "+namespace+"}}")})
		if activeApp != nil || len(problems) != 1 || problems[0].Reason != "ProtectedNamespace" {
			t.Errorf("%s: served %v with problems %v", namespace, activeApp, problems)
		}
	}
}

func TestEnvVarReferencesAreEscaped(t *testing.T) {
	if actual := newLiteralEnvVar("VAULT_ADDR", "https://$(MY_POD_NAMESPACE)").Value; actual != "https://$$(MY_POD_NAMESPACE)" {
		t.Errorf("the kubelet would expand %q", actual)
	}
}
