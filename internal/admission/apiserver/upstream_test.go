package apiserver

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/kubernetes/pkg/features"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// The tests in this file fail when an upgrade of Kubernetes adds a default plugin or a stable kind.

func TestPluginsMatchUpstreamDefaults(t *testing.T) {
	if feature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		t.Error("GenericWorkload is now enabled by default; add the PodGroupProtection plugin")
	}
	// The simulator runs the policies and webhooks itself, and enforces no quota.
	omitted := []string{"mutating", "validating", "resourcequota", "podgroupprotection"}
	expected := slices.DeleteFunc(readDefaultPluginPackages(t), func(importPath string) bool {
		return slices.Contains(omitted, path.Base(importPath))
	})
	plugins, err := New(nil).getPlugins()
	if err != nil {
		t.Fatal(err)
	}
	var actual []string
	for _, p := range plugins {
		actual = append(actual, reflect.TypeOf(p.Interface).Elem().PkgPath())
	}
	if difference := cmp.Diff(expected, actual); difference != "" {
		t.Errorf("plugins differ (-upstream +actual):\n%s", difference)
	}
}

// readDefaultPluginPackages returns the import paths of kube-apiserver's default plugins, in execution order. It
// parses the source, because importing the package would add the whole server's dependencies to go.mod.
func readDefaultPluginPackages(t *testing.T) []string {
	t.Helper()
	directory := testutil.RunGo(t, "list", "-m", "-f", "{{.Dir}}", "k8s.io/kubernetes")
	sourcePath := filepath.Join(directory, "pkg/kubeapiserver/options/plugins.go")
	file, err := parser.ParseFile(token.NewFileSet(), sourcePath, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	importPaths := map[string]string{}
	for _, spec := range file.Imports {
		importPath := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		importPaths[name] = importPath
	}
	listPackages := func(root ast.Node) (packages []string) {
		for node := range ast.Preorder(root) {
			if selector, ok := node.(*ast.SelectorExpr); ok && selector.Sel.Name == "PluginName" {
				packages = append(packages, importPaths[selector.X.(*ast.Ident).Name])
			}
		}
		return packages
	}
	var ordered, enabled []string
	for node := range ast.Preorder(file) {
		if variable, ok := node.(*ast.ValueSpec); ok && variable.Names[0].Name == "AllOrderedPlugins" {
			ordered = listPackages(variable)
		}
		if function, ok := node.(*ast.FuncDecl); ok && function.Name.Name == "DefaultOffAdmissionPlugins" {
			enabled = listPackages(function)
		}
	}
	return slices.DeleteFunc(ordered, func(importPath string) bool { return !slices.Contains(enabled, importPath) })
}

func TestEveryStableKindHasAStrategy(t *testing.T) {
	// Binding and ComponentStatus are not stored. APIService belongs to the aggregator, which is not linked.
	omitted := []string{"Binding", "ComponentStatus", "APIService"}
	s := New(nil)
	for _, served := range kube.ServedKinds {
		isPrerelease := strings.Contains(served.Version, "alpha") || strings.Contains(served.Version, "beta")
		isStored := !strings.Contains(served.Resource, "/") && !strings.HasSuffix(served.Kind, "Review")
		isGatekeeper := strings.HasSuffix(served.Group, ".gatekeeper.sh")
		if isPrerelease || !isStored || isGatekeeper || slices.Contains(omitted, served.Kind) {
			continue
		}
		k := s.getKind(schema.GroupVersionKind{Group: served.Group, Version: served.Version, Kind: served.Kind})
		if k.strategy == nil {
			t.Errorf("%s has no strategy; add it to strategies.go", k.GroupVersionKind)
		} else if k.strategy.NamespaceScoped() != served.Namespaced {
			t.Errorf("%s has a strategy of the wrong scope", k.GroupVersionKind)
		}
	}
}

func TestEveryStrategyHasAServedKind(t *testing.T) {
	for name := range strategies {
		if kube.ListServedVersions(schema.ParseGroupKind(name)) == nil {
			t.Errorf("%s is not served; remove it from strategies.go", name)
		}
	}
}
