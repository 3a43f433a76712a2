package simulator

import (
	"maps"
	"reflect"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// dependencyScope is the set of requests that an object can affect, other than through Rego's inventory.
type dependencyScope int

const (
	noRequests dependencyScope = iota
	ownNamespaceRequests
	allRequests
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// builtInDependencies are the kinds that the API server's stages and Gatekeeper's own configuration read.
var builtInDependencies = map[schema.GroupKind]dependencyScope{
	namespaceKind:            ownNamespaceRequests,
	{Kind: "LimitRange"}:     ownNamespaceRequests,
	{Kind: "ServiceAccount"}: ownNamespaceRequests,
	{Kind: "Node"}:           allRequests,

	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: allRequests,
	{Group: "networking.k8s.io", Kind: "IngressClass"}:                allRequests,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:                      allRequests,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:               allRequests,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:                   allRequests,

	{Group: rbacv1.GroupName, Kind: "ClusterRole"}:        allRequests,
	{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}: allRequests,
	{Group: rbacv1.GroupName, Kind: "Role"}:               allRequests,
	{Group: rbacv1.GroupName, Kind: "RoleBinding"}:        allRequests,

	{Group: registrationv1.GroupName, Kind: mutatingConfigurationKind}:   allRequests,
	{Group: registrationv1.GroupName, Kind: validatingConfigurationKind}: allRequests,
	{Group: configGroup, Kind: "Config"}:                                 allRequests,
	{Group: "syncset.gatekeeper.sh", Kind: "SyncSet"}:                    allRequests,
}

// findDependencies adds the kinds that the library and the native policies of options read to builtInDependencies.
func findDependencies(options Options) map[schema.GroupKind]dependencyScope {
	dependencies := maps.Clone(builtInDependencies)
	for _, kind := range options.LibraryKinds {
		dependencies[kind] = allRequests
	}
	for kind := range findParameterKinds(options.Policies) {
		dependencies[kind] = allRequests
	}
	return dependencies
}

// findParameterKinds returns the paramKind of each native policy.
func findParameterKinds(policies []*manifest.Object) map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for _, policy := range policies {
		kind := manifest.Document{Value: policy.Object}.Field("spec", "paramKind")
		if kind.Value != nil && native.IsPolicyOrBinding(policy) {
			kinds[schema.FromAPIVersionAndKind(kind.GetString("apiVersion"), kind.GetString("kind")).GroupKind()] = true
		}
	}
	return kinds
}

// checkSupportingObjects rejects two different definitions of a parameter or of a built-in dependency among the
// objects that were supplied with the policies, as groupByAPIGroup does for the policies.
func checkSupportingObjects(objects []*manifest.Object, parameterKinds map[schema.GroupKind]bool) error {
	firstByIdentity := map[admission.Identity]*manifest.Object{}
	for _, object := range objects {
		id := admission.NewIdentity(object)
		if id.Name == "" || builtInDependencies[id.GroupKind] == noRequests && !parameterKinds[id.GroupKind] {
			continue
		}
		first := firstByIdentity[id]
		if first == nil {
			firstByIdentity[id] = object
		} else if !reflect.DeepEqual(first.Object, object.Object) {
			return object.Origin.Errorf("%s is also defined, differently, at %s", object.Title(), first.Origin)
		}
	}
	return nil
}
