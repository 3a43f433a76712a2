// Package kube describes the kinds of Kubernetes: their versions, resources and scopes, and which of them create Pods.
package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// getServedScopes maps each built-in and Gatekeeper kind to whether it is namespaced.
var getServedScopes = sync.OnceValue(func() map[schema.GroupKind]bool {
	scopes := map[schema.GroupKind]bool{}
	for _, kind := range slices.Concat(BuiltInKinds, ServedKinds) {
		scopes[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = kind.Namespaced
	}
	return scopes
})

// findScopes adds the kinds of the CRDs among objects to a copy of getServedScopes.
func findScopes(objects []*manifest.Object) map[schema.GroupKind]bool {
	scopes := maps.Clone(getServedScopes())
	for _, object := range objects {
		if object.Is("apiextensions.k8s.io", "CustomResourceDefinition") {
			spec := manifest.Document{Value: object.Object}.Field("spec")
			if scope := spec.GetString("scope"); scope == "Namespaced" || scope == "Cluster" {
				kind := schema.GroupKind{Group: spec.GetString("group"), Kind: spec.Field("names").GetString("kind")}
				scopes[kind] = scope == "Namespaced"
			}
		}
	}
	return scopes
}

// SetDefaultNamespace sets the namespace of objects and pending as kubectl would. If namespace is "", a namespaced kind gets
// "default". An object of unknown scope gets namespace unless its kind starts with "Cluster", and its AlternativeNamespace
// is set to the value for the other scope.
func SetDefaultNamespace(objects []*manifest.Object, namespace string, pending ...*manifest.Pending) {
	scopes := findScopes(objects)
	for _, object := range objects {
		setNamespace(object, namespace, scopes)
	}
	for _, object := range pending {
		object.Namespace = cmp.Or(namespace, "default")
	}
}

func setNamespace(object *manifest.Object, namespace string, scopes map[schema.GroupKind]bool) {
	kind := object.GroupVersionKind().GroupKind()
	isNamespaced, isKnown := scopes[kind]
	switch {
	case isKnown && !isNamespaced:
		object.SetNamespace("")
	case object.GetNamespace() != "" || object.IsAdmissionReview():
	case strings.HasSuffix(kind.Group, ".gatekeeper.sh"): // cluster-scoped, or in Gatekeeper's own namespace
	case isKnown:
		object.SetNamespace(cmp.Or(namespace, "default"))
	case namespace == "" || strings.HasPrefix(kind.Kind, "Cluster"):
		object.AlternativeNamespace = new(cmp.Or(namespace, "default"))
	default:
		object.SetNamespace(namespace)
		object.AlternativeNamespace = new("")
	}
}
