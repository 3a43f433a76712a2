package render_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/command/render"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs"
)

func newOptions(t *testing.T, root, settingsText string) render.Options {
	t.Helper()
	options := render.Options{Catalog: packs.Catalog(), OutputDirectory: root}
	documents, err := manifest.Parse("settings.yaml", []byte(settingsText), manifest.Kubectl)
	if err == nil {
		options.Request.File, err = options.Catalog.ParseSettings(documents[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	return options
}

func runRender(t *testing.T, options render.Options) render.Result {
	t.Helper()
	result, err := render.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRemovingAPackRequiresForce(t *testing.T) {
	root := t.TempDir()
	runRender(t, newOptions(t, root, "packs: [placement, nodeports]"))
	options := newOptions(t, root, "packs: [nodeports]")
	if result := runRender(t, options); len(result.Blockers) != 1 || !render.HasMutators(root) {
		t.Fatalf("the result without Force is %+v, expected one blocker and no change", result)
	}
	options.Force = true
	if result := runRender(t, options); len(result.RemovedPaths) == 0 || render.HasMutators(root) {
		t.Errorf("the result with Force is %+v, expected the mutators to be removed", result)
	}
}

func TestTransitionMutatorsRemainUntilApplied(t *testing.T) {
	root := t.TempDir()
	runRender(t, newOptions(t, root, "placement: {pools: [a]}"))
	options := newOptions(t, root, "placement: {pools: [a], poolKey: eks}")
	for i := range 2 {
		if !runRender(t, options).HasTransition {
			t.Fatalf("render %d after a change of poolKey has no transition mutators", i)
		}
	}
	_, err := render.Run(t.Context(), newOptions(t, root, "placement: {pools: [a], poolKey: aks}"))
	if err == nil || !strings.Contains(err.Error(), "--applied") {
		t.Errorf("the error for a second change is %v", err)
	}
	options.Applied = true
	if result := runRender(t, options); result.HasTransition || len(result.RemovedPaths) == 0 {
		t.Errorf("the result with Applied is %+v, expected the transition mutators to be removed", result)
	}
}

func TestUserManifestSuppressesKustomizations(t *testing.T) {
	for _, hasUserManifest := range []bool{false, true} {
		root := t.TempDir()
		if hasUserManifest {
			if err := os.WriteFile(filepath.Join(root, "app.yaml"), []byte("kind: ConfigMap"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		result := runRender(t, newOptions(t, root, "packs: [nodeports]"))
		_, err := os.Stat(filepath.Join(root, "Kustomization"))
		if os.IsNotExist(err) != hasUserManifest || (result.UnlistedManifest != "") != hasUserManifest {
			t.Errorf("hasUserManifest is %t: the result is %+v, and Stat returned %v", hasUserManifest, result, err)
		}
	}
}
