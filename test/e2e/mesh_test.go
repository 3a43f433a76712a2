//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	istio "istio.io/api/security/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/packs/mesh"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

const (
	meshSettings   = "packs: [mesh]\nserve: {image: tenantgate}\nmesh: {createPolicies: true}\n"
	ingressGateway = "istio-system/istio-ingressgateway-service-account"
)

const projectDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: verrazzanoprojects.clusters.verrazzano.io}
spec:
  group: clusters.verrazzano.io
  scope: Namespaced
  names: {kind: VerrazzanoProject, plural: verrazzanoprojects}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func addMeshDefinitions(tb testing.TB, c *testcluster.Cluster) {
	tb.Helper()
	upstreamManifest, err := os.ReadFile(filepath.Join(testcluster.FindModuleDirectory(tb, "istio.io/api"), "kubernetes", "customresourcedefinitions.gen.yaml"))
	requireNoError(tb, err)
	c.ApplyObjects(tb, slices.DeleteFunc(testcluster.ParseObjects(tb, string(upstreamManifest)), func(crd *unstructured.Unstructured) bool {
		return crd.GetName() != mesh.PolicyResource.GroupResource().String()
	})...)
	c.Apply(tb, projectDefinition)
	c.RunKubectl(tb, "wait", "--for=condition=Established", "--timeout=3m", "crd", "--all").ExpectExitCode(tb, 0)
}

func newProjectLabels(name string) map[string]string {
	return map[string]string{"tenantgate.dev/project": name}
}

func newMeshAccount(namespace, name, app string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{Namespace: namespace, Name: name, Labels: map[string]string{"verrazzano.io/istio": app}}
}

// listCallersByPolicy decodes each policy with Istio's types and lists its principals, with service accounts as
// namespace/name.
func listCallersByPolicy(tb testing.TB, policies []unstructured.Unstructured) map[string][]string {
	tb.Helper()
	short := strings.NewReplacer("cluster.local/ns/", "", "/sa/", "/")
	found := map[string][]string{}
	for _, policy := range policies {
		text, err := json.Marshal(policy.Object["spec"])
		requireNoError(tb, err)
		var spec istio.AuthorizationPolicy
		requireNoError(tb, protojson.Unmarshal(text, &spec))
		var callers []string
		for _, rule := range spec.GetRules() {
			if len(rule.GetFrom()) == 0 {
				callers = append(callers, "everyone")
			}
			for _, from := range rule.GetFrom() {
				for _, principal := range from.GetSource().GetPrincipals() {
					callers = append(callers, short.Replace(principal))
				}
			}
		}
		found[policy.GetNamespace()+"/"+policy.GetName()] = callers
	}
	return found
}

func listManagedPolicies(tb testing.TB, c *testcluster.Cluster) []unstructured.Unstructured {
	tb.Helper()
	var policies unstructured.UnstructuredList
	policies.SetGroupVersionKind(mesh.PolicyKind)
	requireNoError(tb, c.Client.List(tb.Context(), &policies))
	return slices.DeleteFunc(policies.Items, func(policy unstructured.Unstructured) bool { return strings.HasPrefix(policy.GetName(), "ordinary") })
}

// waitForCallers waits until the managed policies are exactly the keys of groups, and each allows its accounts and the
// gateway.
func waitForCallers(t *testing.T, c *testcluster.Cluster, groups map[string]string) {
	t.Helper()
	expected := map[string][]string{}
	for policies, accounts := range groups {
		for policy := range strings.FieldsSeq(policies) {
			expected[policy] = slices.Sorted(strings.FieldsSeq(accounts + " " + ingressGateway))
		}
	}
	testcluster.WaitUntil(t, "the policies list exactly the right callers", func() error {
		if diff := cmp.Diff(expected, listCallersByPolicy(t, listManagedPolicies(t, c))); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

const ordinaryPolicies = `
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ordinary-no-owner, namespace: a}
spec: {selector: {matchLabels: {verrazzano.io/istio: web}}, rules: [{from: [{source: {namespaces: [a]}}]}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ordinary-deny, namespace: a, labels: {app.kubernetes.io/managed-by: tenantgate}}
spec: {action: DENY, selector: {matchLabels: {verrazzano.io/istio: web}}, rules: [{from: [{source: {principals: ["*"]}}]}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ordinary-empty, namespace: a, labels: {app.kubernetes.io/managed-by: tenantgate}}
spec: {}
`

const verrazzanosPolicy = `
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata:
  name: oam
  namespace: d
  ownerReferences: [{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, name: oam, uid: "1"}]
spec: {selector: {matchLabels: {verrazzano.io/istio: oam}}, rules: [{from: [{source: {principals: [cluster.local/ns/d/sa/oam]}}]}]}
`

func formatProject(name string, members ...string) string {
	return "{apiVersion: clusters.verrazzano.io/v1alpha1, kind: VerrazzanoProject, metadata: {name: " + name + ", namespace: verrazzano-mc}, " +
		"spec: {template: {namespaces: [{metadata: {name: " + strings.Join(members, "}}, {metadata: {name: ") + "}}]}}}"
}

func TestMesh(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	for namespace, labels := range map[string]map[string]string{"a": newProjectLabels("shop"), "b": newProjectLabels("shop"), "c": newProjectLabels("bank"), "d": nil, "e": nil, "verrazzano-mc": nil} {
		c.AddNamespace(t, namespace, labels)
	}
	for _, namespace := range []string{"a", "b", "c"} {
		requireNoError(t, c.Client.Create(t.Context(), newMeshAccount(namespace, "web", "web")))
	}
	c.Install(t, meshSettings)
	controller := waitForController(t, c, mesh.Pack)
	const a, b, bank, cron = "a/tenantgate-web ", "b/tenantgate-web ", "c/tenantgate-web ", "b/tenantgate-cron "

	requirePassed(t, t.Run("CRDs that come after the controller are picked up", func(t *testing.T) {
		addMeshDefinitions(t, c)
		c.Apply(t, ordinaryPolicies)
		waitForCallers(t, c, map[string]string{a + b: "a/web b/web", bank: "c/web"})
	}))

	requirePassed(t, t.Run("adding and deleting apps", func(t *testing.T) {
		pod := newMinimalPod("b", "cron")
		pod.Labels, pod.Spec.ServiceAccountName = map[string]string{"verrazzano.io/istio": "cron"}, "web"
		requireNoError(t, c.Client.Create(t.Context(), pod))
		requireNoError(t, c.Client.Create(t.Context(), newMeshAccount("b", "cron", "cron")))
		waitForCallers(t, c, map[string]string{a + b + cron: "a/web b/cron b/web", bank: "c/web"})

		// The other app's pod still runs as b/web, and a/web is another app.
		requireNoError(t, c.Client.Delete(t.Context(), newMeshAccount("b", "web", "web")))
		requireNoError(t, c.Client.Delete(t.Context(), newMeshAccount("b", "cron", "cron")))
		waitForCallers(t, c, map[string]string{a + b + cron: "a/web b/web", bank: "c/web"})

		c.RunKubectl(t, "patch", "pod", "cron", "--namespace=b", "--subresource=status", `--patch={"status": {"phase": "Succeeded"}}`).ExpectExitCode(t, 0)
		waitForCallers(t, c, map[string]string{a + b + cron: "a/web", bank: "c/web"})
	}))

	requirePassed(t, t.Run("moving a namespace revokes and grants both ways", func(t *testing.T) {
		requireNoError(t, c.Client.Create(t.Context(), newMeshAccount("b", "web", "web")))
		waitForCallers(t, c, map[string]string{a + b + cron: "a/web b/web", bank: "c/web"})
		c.RunKubectl(t, "label", "namespace", "b", "tenantgate.dev/project=bank", "--overwrite").ExpectExitCode(t, 0)
		waitForCallers(t, c, map[string]string{a: "a/web", b + cron + bank: "b/web c/web"})
		c.RunKubectl(t, "label", "namespace", "b", "tenantgate.dev/project-").ExpectExitCode(t, 0)
		waitForCallers(t, c, map[string]string{a: "a/web", b: "b/web", cron: "", bank: "c/web"})
	}))
	isolatedCallers := map[string]string{a: "a/web", b: "b/web", cron: "", bank: "c/web"}

	requirePassed(t, t.Run("a wildcard is denied, and removed if it gets in during an outage", func(t *testing.T) {
		open := []string{"patch", "authorizationpolicy", "tenantgate-web", "--namespace=a", "--type=json", `--patch=[
			{"op": "add", "path": "/spec/rules/0/from/0/source/principals/-", "value": "*"}, {"op": "add", "path": "/spec/rules/-", "value": {}}]`}
		c.RunKubectl(t, open...).ExpectExitCode(t, 1).ExpectOutput(t, `is "*", a wildcard`, "spec.rules[1] names no principals")
		c.Gatekeeper.Kill()
		c.RunKubectl(t, open...).ExpectExitCode(t, 0)
		waitForEvent(t, c, "a", "AuthorizationPolicy/tenantgate-web", "AccessRevoked", `"*", everyone`)
		waitForCallers(t, c, isolatedCallers)
	}))
	c.Gatekeeper.Start(t)

	requirePassed(t, t.Run("Verrazzano's projects and policies", func(t *testing.T) {
		const oam = "d/oam "
		// Their CRD came after the install, so Gatekeeper does not sync them yet.
		c.RunTenantgate(t, "install").ExpectExitCode(t, 0).ExpectOutput(t, "SyncSet")
		c.Apply(t, verrazzanosPolicy)
		waitForCallers(t, c, map[string]string{a: "a/web", b: "b/web", cron + oam: "", bank: "c/web"})
		requireNoError(t, c.Client.Create(t.Context(), newMeshAccount("d", "oam", "oam")))
		c.Apply(t, formatProject("vz", "b", "d"))
		waitForCallers(t, c, map[string]string{a: "a/web", b + cron + oam: "b/web d/oam", bank: "c/web"})

		c.RunKubectl(t, "label", "namespace", "d", "tenantgate.dev/project=shop").ExpectExitCode(t, 0)
		waitForEvent(t, c, "d", "Namespace/d", "ProjectConflict", "shop and vz")
		waitForCallers(t, c, map[string]string{a: "a/web", b + cron: "b/web", oam: "d/oam", bank: "c/web"})

		c.RunKubectl(t, "delete", "verrazzanoproject", "vz", "--namespace=verrazzano-mc").ExpectExitCode(t, 0)
		waitForCallers(t, c, map[string]string{a + oam: "a/web d/oam", b: "b/web", cron: "", bank: "c/web"})
	}))

	requirePassed(t, t.Run("render writes what the controller does", func(t *testing.T) {
		live := listManagedPolicies(t, c)
		stale := c.RunKubectl(t, "get", "namespaces,serviceaccounts,pods,authorizationpolicies", "--all-namespaces", "--output=yaml").ExpectExitCode(t, 0).Stdout
		out := t.TempDir()
		c.RunTenantgate(t, "render", "--settings="+c.WriteFile(t, "packs: [mesh]"), "--out="+out, c.WriteFile(t, strings.ReplaceAll(stale, "/sa/web", "/sa/stale"))).ExpectExitCode(t, 0)
		var applied unstructured.UnstructuredList
		requireNoError(t, applied.UnmarshalJSON([]byte(c.RunKubectl(t, "apply", "--dry-run=server", "--output=json", "-R", "-f", filepath.Join(out, "mesh")).ExpectExitCode(t, 0).Stdout)))
		if diff := cmp.Diff(listCallersByPolicy(t, live), listCallersByPolicy(t, applied.Items)); diff != "" {
			t.Error(diff)
		}
	}))

	requirePassed(t, t.Run("killed at random moments, it converges and then writes nothing", func(t *testing.T) {
		// A controller that planned before it had read the projects would cut b off at each start.
		c.Apply(t, formatProject("shop", "b"))
		var policies, accounts string
		for i := range 12 {
			name := fmt.Sprint("app-", i)
			requireNoError(t, c.Client.Create(t.Context(), newMeshAccount("e", name, name)))
			policies, accounts = policies+" e/tenantgate-"+name, accounts+" e/"+name
		}
		controller.crashRepeatedly(t, mesh.PolicyKind, 12, func(round int) {
			c.RunKubectl(t, "label", "namespace", "e", "--overwrite", "tenantgate.dev/project="+[]string{"shop", "bank"}[round%2]).ExpectExitCode(t, 0)
			// A new account makes every policy of the namespace wrong, however far the last round got.
			requireNoError(t, c.Client.Create(t.Context(), newMeshAccount("e", fmt.Sprint("extra-", round), "app-0")))
			accounts += fmt.Sprint(" e/extra-", round)
		})
		waitForCallers(t, c, map[string]string{a + b + cron + "d/oam": "a/web b/web d/oam", bank + policies: "c/web" + accounts})
		controller.expectNoWrites(t, 2, "authorizationpolicies")
	}))

	requirePassed(t, t.Run("ordinary policies were never written", func(t *testing.T) {
		generations := c.RunKubectl(t, "get", "-f", c.WriteFile(t, ordinaryPolicies), "--output=jsonpath={.items[*].metadata.generation}").ExpectExitCode(t, 0).Stdout
		if generations != "1 1 1" {
			t.Errorf("their generations are %s", generations)
		}
	}))

	requirePassed(t, t.Run("neither the controller nor uninstall can open a workload", func(t *testing.T) {
		before := listManagedPolicies(t, c)
		account := c.NewUserClient(t, mesh.Settings{}.BuildController().User())
		for _, err := range []error{account.Delete(t.Context(), &before[0]), account.List(t.Context(), &corev1.SecretList{}, client.InNamespace("a"))} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("expected Forbidden, got %v", err)
			}
		}
		waitForProtected(t, c, meshSettings)
		c.RunTenantgate(t, "uninstall").ExpectExitCode(t, 0)
		if diff := cmp.Diff(before, listManagedPolicies(t, c)); diff != "" {
			t.Error(diff)
		}
	}))
}

func TestMeshAndCredentialsTables(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	addMeshDefinitions(t, c)
	c.Install(t, "") // brings the CRD of apps
	replay.RunTables(t, c, "../../testdata/mesh", "../../testdata/credentials")
}
