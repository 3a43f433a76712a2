package mesh

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMemberPrincipalsAreRetainedInEveryForm(t *testing.T) {
	const first = "{from: [{source: {principals: [td/ns/a/sa/web, " + gateway + "]}}]}"
	const members = "cluster.local/ns/b/sa/x, old/ns/b/sa/x, cluster.local/ns/b/sa/*, td/ns/b/sa/x-*, old/ns/b/*, cluster.local/ns/istio/sa/gateway"
	const disallowedCallers = "cluster.local/ns/z/sa/x, cluster.local/ns/b/*, td/ns/b*, td/ns/istio/sa/*, other/ns/b/sa/*, '*/ns/b/sa/x'"
	settings := newTestSettings()
	settings.TrustDomainAliases = []string{"old"}
	stored := parsePolicy(t, managedMetadata, webSelector+", rules: ["+first+", {from: [{source: {principals: ["+members+", "+disallowedCallers+"]}}, {source: {serviceAccounts: [b/*]}}]}]")
	expected := parsePolicy(t, managedMetadata, webSelector+", rules: ["+first+", {from: [{source: {principals: ["+members+"]}}]}]")

	plan := planAllScopes(newStateWith(settings, newNamespace("a", "q"), newNamespace("b", "q"), newAccount("a", "web", "web"), stored))
	if diff := cmp.Diff(expected, plan.Policies[0].Desired); diff != "" {
		t.Error(diff)
	}
}

func TestAManagedPolicyIsEnforced(t *testing.T) {
	const rules = ", rules: [{from: [{source: {principals: [td/ns/a/sa/web, " + gateway + "]}}]}]"
	const narrowed = "selector: {matchLabels: {app: web, track: canary}}"
	for name, selector := range map[string]string{"tenantgate-web": webSelector, "canary": narrowed} {
		stored := parsePolicy(t, "labels: {app.kubernetes.io/managed-by: tenantgate, istio.io/rev: gone}, annotations: {istio.io/dry-run: 'true', team: a}", narrowed+rules)
		expected := parsePolicy(t, managedMetadata+", annotations: {team: a}", selector+rules)
		stored.SetName(name)
		expected.SetName(name)

		plan := planAllScopes(newStateWith(newTestSettings(), newAccount("a", "web", "web"), stored))
		if diff := cmp.Diff(expected, plan.Policies[0].Desired); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
