//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// gitOps is a checkout with a rendered directory, and the Flux Kustomizations from the manual.
type gitOps struct {
	*testcluster.Cluster
	checkout       string
	kustomizations []*unstructured.Unstructured
}

func (g gitOps) run(t *testing.T, script string) testcluster.Result {
	t.Helper()
	return g.RunShell(t, "cd '"+g.checkout+"'\n"+script)
}

func (g gitOps) flux(t *testing.T, verb string, kustomization *unstructured.Unstructured) testcluster.Result {
	t.Helper()
	text, err := yaml.Marshal(kustomization.Object)
	requireNoError(t, err)
	path, _, _ := unstructured.NestedString(kustomization.Object, "spec", "path")
	return g.run(t, fmt.Sprintf("flux %s kustomization %s --path=%s --kustomization-file=%s", verb, kustomization.GetName(), path, g.WriteFile(t, string(text))))
}

// sync emulates Flux's controller without pruning: it builds, applies and waits for each Kustomization in order.
func (g gitOps) sync(t *testing.T) {
	t.Helper()
	for i, kustomization := range g.kustomizations {
		spec := manifest.Document{Value: kustomization.Object}.Field("spec")
		if i > 0 && spec.Field("dependsOn").Items()[0].GetString("name") != g.kustomizations[i-1].GetName() {
			t.Fatalf("%s does not wait for the one before it", kustomization.GetName())
		}
		if built := g.flux(t, "build", kustomization).ExpectExitCode(t, 0).Stdout; strings.TrimSpace(built) != "" {
			g.RunKubectl(t, "apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "--filename="+g.WriteFile(t, built)).ExpectExitCode(t, 0)
		}
		for _, check := range spec.Field("healthCheckExprs").Items() {
			g.waitForCurrent(t, check)
		}
	}
}

func (g gitOps) waitForCurrent(t *testing.T, check manifest.Document) {
	t.Helper()
	env, err := cel.NewEnv()
	requireNoError(t, err)
	parsed, issues := env.Parse(check.GetString("current"))
	requireNoError(t, issues.Err())
	program, err := env.Program(parsed)
	requireNoError(t, err)
	testcluster.WaitUntil(t, "each "+check.GetString("kind")+" is current", func() error {
		list := unstructured.UnstructuredList{Object: map[string]any{"apiVersion": check.GetString("apiVersion"), "kind": check.GetString("kind") + "List"}}
		requireNoError(t, g.Client.List(t.Context(), &list))
		for _, item := range list.Items {
			if current, _, err := program.Eval(item.Object); err != nil || current.Value() != true {
				return fmt.Errorf("%s: %v", item.GetName(), current)
			}
		}
		return nil
	})
}

func TestGitOps(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	kustomizations := findCodeBlock(t, deliveryPage, "kustomize.toolkit.fluxcd.io")
	g := gitOps{c, t.TempDir(), testcluster.ParseObjects(t, kustomizations)}
	const render = "kubectl get namespaces,nodes -o yaml | tenantgate render --out policies "

	requirePassed(t, t.Run("the README's directory builds, with a wave on each object", func(t *testing.T) {
		waves := map[string]string{}
		for _, object := range testcluster.ParseObjects(t, g.run(t, findCodeBlock(t, readme, "kustomize build")).ExpectExitCode(t, 0).Stdout) {
			if waves[object.GetKind()] = fmt.Sprintf("%02s", object.GetAnnotations()["argocd.argoproj.io/sync-wave"]); waves[object.GetKind()] == "00" {
				t.Errorf("%s %s has no wave", object.GetKind(), object.GetName())
			}
		}
		order := []string{"SyncSet", "Assign", "ConstraintTemplate", "K8sNodePoolPin", "ValidatingAdmissionPolicy"}
		for i, kind := range order[1:] {
			if waves[order[i]] == "" || waves[kind] <= waves[order[i]] {
				t.Errorf("%s does not come after %s: %v", kind, order[i], waves)
			}
		}
	}))

	requirePassed(t, t.Run("Flux's first sync denies no valid pod and ends protected", func(t *testing.T) {
		for _, object := range testcluster.ParseObjects(t, g.run(t, "flux install --export --components=source-controller,kustomize-controller").ExpectExitCode(t, 0).Stdout) {
			if object.GetKind() == "Namespace" || object.GetName() == "kustomizations.kustomize.toolkit.fluxcd.io" {
				c.ApplyObjects(t, object)
			}
		}
		c.Apply(t, kustomizations)
		runWhileAdmitting(t, c, false, func() {
			g.sync(t)
			waitForProtected(t, c, staticMode)
		})
	}))

	requirePassed(t, t.Run("unchanged files show no drift, nor does a mutated DaemonSet", func(t *testing.T) {
		for _, kustomization := range g.kustomizations {
			g.flux(t, "diff", kustomization).ExpectExitCode(t, 0)
		}
		file := "--filename=" + c.WriteFile(t, formatWorkload("DaemonSet", "tenant-b", "agent", "tolerations: [{key: gpu, operator: Exists}]"))
		c.RunKubectl(t, "apply", "--server-side", file).ExpectExitCode(t, 0)
		c.RunKubectl(t, "get", file, "--output=yaml").ExpectOutput(t, "pool-b", poolTaintKey)
		c.RunKubectl(t, "diff", "--server-side", "--force-conflicts", file).ExpectExitCode(t, 0)
		c.RunKubectl(t, "delete", file).ExpectExitCode(t, 0)
	}))

	for _, id := range tenantIDs {
		c.RunKubectl(t, "label", "node", "node-"+id, "example.com/pool=pool-"+id).ExpectExitCode(t, 0)
	}
	finish := func(t *testing.T, settings string) {
		t.Helper()
		c.WaitForFallbackPolicies(t)
		g.run(t, render+"--applied\n"+findCodeBlock(t, deliveryPage, "tenantgate.dev/bridge")).ExpectExitCode(t, 0)
		waitForProtected(t, c, settings)
	}

	requirePassed(t, t.Run("a change of poolKey by Flux denies no valid pod", func(t *testing.T) {
		const settings = staticMode + "placement: {poolKey: example.com/pool}"
		runWhileAdmitting(t, c, true, func() {
			g.run(t, render+"--settings "+c.WriteFile(t, settings)).ExpectExitCode(t, 0)
			g.sync(t)
			finish(t, settings)
		})
		testcluster.WaitUntil(t, "the old key is no longer injected", func() error { return checkInjectedPool(t, c, "tenant-a", "") })
	}))

	t.Run("nor does a change back by kubectl", func(t *testing.T) {
		runWhileAdmitting(t, c, true, func() {
			g.run(t, strings.Replace(readKubectlScript(t), "tenantgate render", "tenantgate render --settings "+c.WriteFile(t, staticMode), 1)).ExpectExitCode(t, 0)
			finish(t, staticMode)
		})
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))
	})
}
