package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes one version of a kind.
type Kind struct {
	Group, Version, Kind, Resource string
	Namespaced                     bool
}

// BuiltInKinds are the kinds for which Kubernetes has a typed client, each in its most stable version.
var BuiltInKinds = SelectBuiltInKinds(ServedKinds)

// extensionsKinds are no longer served, but client-go still has clients for them.
var extensionsKinds = []Kind{
	{"extensions", "v1beta1", "DaemonSet", "daemonsets", true},
	{"extensions", "v1beta1", "Deployment", "deployments", true},
	{"extensions", "v1beta1", "Ingress", "ingresses", true},
	{"extensions", "v1beta1", "NetworkPolicy", "networkpolicies", true},
	{"extensions", "v1beta1", "ReplicaSet", "replicasets", true},
}

// SelectBuiltInKinds derives BuiltInKinds from served, which lists the most stable version of each kind first.
func SelectBuiltInKinds(served []Kind) []Kind {
	kinds := slices.DeleteFunc(slices.Concat(served, extensionsKinds), func(k Kind) bool {
		hasNoClient := k.Kind == "Binding" || k.Kind == "APIService"
		return hasNoClient || strings.Contains(k.Resource, "/") || strings.HasSuffix(k.Group, ".gatekeeper.sh")
	})
	slices.SortStableFunc(kinds, func(a, b Kind) int { return strings.Compare(a.Group, b.Group) })
	return slices.CompactFunc(kinds, func(a, b Kind) bool { return a.Group == b.Group && a.Kind == b.Kind })
}

// GetResource returns the resource of a served kind, or guesses it from the name of any other kind.
func GetResource(kind schema.GroupVersionKind) schema.GroupVersionResource {
	for _, served := range ServedKinds {
		if served.Kind == kind.Kind && served.Group == kind.Group && !strings.Contains(served.Resource, "/") {
			return kind.GroupVersion().WithResource(served.Resource)
		}
	}
	// Gatekeeper's CRDs for constraints have no plural.
	if kind.Group == constraintGroup {
		return kind.GroupVersion().WithResource(strings.ToLower(kind.Kind))
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural
}
