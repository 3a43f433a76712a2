//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// In a namespace with the label strict=true, a Pod requires a ConfigMap named after its app.
const userPolicies = `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: configured, annotations: {}}
spec:
  crd: {spec: {names: {kind: Configured}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package configured
        violation[{"msg": "no ConfigMap"}] {
          not data.inventory.namespace[input.review.namespace].v1.ConfigMap[input.review.object.metadata.labels.app]
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Configured
metadata: {name: configured}
spec:
  match: {kinds: [{apiGroups: ["*"], kinds: [Pod]}], namespaceSelector: {matchLabels: {strict: "true"}}}
---
apiVersion: expansion.gatekeeper.sh/v1beta1
kind: ExpansionTemplate
metadata: {name: deployments}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment]}]
  templateSource: spec.template
  generatedGVK: {group: "", version: v1, kind: Pod}
`

const syncConfigMaps = "{apiVersion: syncset.gatekeeper.sh/v1alpha1, kind: SyncSet, metadata: {name: own}, spec: {gvks: [{version: v1, kind: ConfigMap}]}}"

func TestCheckClusterWithOwnPolicies(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNamespace(t, "shop", map[string]string{"strict": "true"})
	c.AddNamespace(t, "lax", nil)
	c.RunShell(t, `
		kubectl create configmap web --namespace=shop
		kubectl run web --namespace=shop --image=web --labels=app=web
		kubectl run bare --namespace=shop --image=web --labels=app=bare
		kubectl run bare --namespace=lax --image=web --labels=app=bare
		kubectl create deployment api --namespace=shop --image=web`).ExpectExitCode(t, 0)
	expectDenied := func(name, policies string, expected ...string) {
		t.Helper()
		var report result.Check
		output := c.RunTenantgate(t, "check", "--cluster", "--output=json", "--policy="+c.WriteFile(t, policies)).ExpectExitCode(t, 1)
		requireNoError(t, json.Unmarshal([]byte(output.Stdout), &report))
		var actual []string
		for _, denied := range slices.DeleteFunc(report.Results, func(r result.Object) bool { return r.Allowed }) {
			actual = append(actual, denied.Title())
		}
		if diff := cmp.Diff(expected, actual); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	unconfigured := []string{"Pod shop/bare", "Deployment shop/api"}
	const needs = `annotations: {metadata.gatekeeper.sh/requires-sync-data: '[[{"groups": [""], "versions": ["v1"], "kinds": ["ConfigMap"]}]]'}`

	expectDenied("nothing is synced", userPolicies, "Pod shop/bare", "Pod shop/web", "Deployment shop/api")
	expectDenied("the files sync it", userPolicies+"---\n"+syncConfigMaps, unconfigured...)
	expectDenied("the template needs it", strings.Replace(userPolicies, "annotations: {}", needs, 1), unconfigured...)
	c.Apply(t, syncConfigMaps)
	expectDenied("the cluster syncs it", userPolicies, unconfigured...)
	c.RunTenantgate(t, "check", "--cluster", "--namespace=lax", "--policy="+c.WriteFile(t, userPolicies)).ExpectExitCode(t, 0).ExpectOutput(t, "1 object")
}
