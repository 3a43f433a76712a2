package generate

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

func TestListCRDKindsSkipsIncompleteCRDs(t *testing.T) {
	newCRD := func(kind, plural, scope string) *manifest.Object {
		return manifest.New(map[string]any{
			"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
			"spec": map[string]any{"group": "example.com", "scope": scope, "names": map[string]any{"kind": kind, "plural": plural}},
		})
	}
	actual := listCRDKinds([]*manifest.Object{newCRD("A", "as", "Cluster"), newCRD("B", "", "Cluster"), newCRD("C", "cs", "Namespaced")})
	expected := []any{
		map[string]any{"group": "example.com", "kind": "C", "resource": "cs", "namespaced": true},
		map[string]any{"group": "example.com", "kind": "A", "resource": "as", "namespaced": false},
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
}

func TestBindsKyvernoDefaultsTheSubjectNamespace(t *testing.T) {
	for namespace, expected := range map[string]bool{"kyverno": true, "shop": false} {
		binding := manifest.New(map[string]any{
			"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": map[string]any{"namespace": namespace},
			"subjects": []any{map[string]any{"kind": "ServiceAccount", "name": "controller"}},
		})
		if actual := bindsKyverno(binding, "system:serviceaccount:kyverno:controller"); actual != expected {
			t.Errorf("bindsKyverno is %t in namespace %s, expected %t", actual, namespace, expected)
		}
	}
}
