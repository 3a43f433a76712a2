// Package generate adapts the policies for Kyverno generate rules to the CRDs and RBAC objects of a cluster.
package generate

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

const packName = "generate"

// Hooks are the Go parts of the pack.
var Hooks = pack.Hooks{Name: packName, Build: buildPack}

func buildPack(b *pack.Builder) error {
	// The Rego uses the first entry for a kind, so the settings take precedence.
	kinds, _ := b.Values["kinds"].([]any)
	b.Values["kinds"] = append(slices.Clip(kinds), listCRDKinds(b.ClusterObjects)...)
	subject, _ := b.Values["subject"].(string)
	// If the pack is not selected and no binding names Kyverno, a missing permission may only be missing from the input.
	if !b.Settings.IsSelected(packName) &&
		!slices.ContainsFunc(b.ClusterObjects, func(object *manifest.Object) bool { return bindsKyverno(object, subject) }) {
		b.SetWarnOnly("K8sKyvernoGenerateAccess")
	}
	return nil
}

// listCRDKinds returns the kinds of the CRDs in objects, in reverse order, as entries of the kinds setting.
func listCRDKinds(objects []*manifest.Object) (kinds []any) {
	for _, object := range slices.Backward(objects) {
		if !object.Is(apiextensionsv1.GroupName, "CustomResourceDefinition") {
			continue
		}
		getSpecString := func(path ...string) string {
			value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
			return value
		}
		kind, resource, scope := getSpecString("names", "kind"), getSpecString("names", "plural"), getSpecString("scope")
		if kind != "" && resource != "" && scope != "" {
			kinds = append(kinds, map[string]any{
				"group": getSpecString("group"), "kind": kind, "resource": resource, "namespaced": scope == string(apiextensionsv1.NamespaceScoped),
			})
		}
	}
	return kinds
}

func bindsKyverno(object *manifest.Object, user string) bool {
	isClusterWide := object.Is(rbacv1.GroupName, "ClusterRoleBinding")
	var binding rbacv1.RoleBinding
	if !isClusterWide && !object.Is(rbacv1.GroupName, "RoleBinding") || object.DecodeInto(&binding) != nil {
		return false
	}
	return isClusterWide && binding.Labels["app.kubernetes.io/component"] == "background-controller" ||
		slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return subject.Name == user || serviceaccount.MakeUsername(cmp.Or(subject.Namespace, binding.Namespace), subject.Name) == user
		})
}
