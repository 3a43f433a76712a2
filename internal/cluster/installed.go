package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Installed are the objects on the cluster that carry the library's labels.
type Installed map[Identity]*manifest.Object

// ManagedSelector selects the objects with the library's managed-by label.
var ManagedSelector = client.MatchingLabels(labels.Set{pack.ManagedByLabel: pack.ManagedBy})

// ReadInstalled lists the library's objects of every kind in catalog, except the skipped kinds.
func (c *Client) ReadInstalled(ctx context.Context, catalog pack.Catalog, skipped ...schema.GroupVersionKind) (Installed, error) {
	installed := Installed{}
	for kinds := catalog.Kinds(); len(kinds) > 0; kinds = kinds[1:] {
		if slices.Contains(skipped, kinds[0]) {
			continue
		}
		options := []client.ListOption{ManagedSelector}
		if kinds[0] == SecretKind {
			// Secrets in other namespaces hold tenants' keys, which must not be read.
			options = append(options, client.InNamespace(component.Namespace))
		}
		objects, err := c.List(ctx, kinds[0], options...)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if !isLibraryObject(object, catalog) {
				continue
			}
			installed[GetIdentity(object)] = object
			if HasKind(object, TemplateKind) {
				kinds = append(kinds, GetConstraintKind(object))
			}
		}
	}
	return installed, nil
}

// isLibraryObject excludes objects that only copy the library's labels: a tenant's objects, and the CRDs that
// Gatekeeper generates from templates.
func isLibraryObject(object *manifest.Object, catalog pack.Catalog) bool {
	if object.GetLabels()["gatekeeper.sh/constraint"] != "" {
		return false
	}
	namespace := object.GetNamespace()
	// A controller's Role and RoleBinding are the only server objects outside component.Namespace.
	isControllerObject := object.GetName() == component.Component{Name: pack.GetPackName(object)}.ObjectName() &&
		catalog.GetStage(object) == pack.StageControllers &&
		slices.Contains(catalog.ListPacksWithController(), pack.GetPackName(object))
	isServerObject := slices.ContainsFunc(pack.ListServerKinds(pack.StageServer), func(kind pack.Kind) bool {
		return HasKind(object, kind.GroupVersionKind) && (kind.Group != rbacv1.GroupName || !isControllerObject)
	})
	return pack.GetPackName(object) != "" && (namespace == "" || namespace == component.Namespace || !isServerObject)
}

// IsCommon reports whether name is a pack label value of objects that several packs share.
func IsCommon(name string) bool { return name == pack.Shared || name == pack.Servers }

// GetConstraintKind returns the kind of template's constraints.
func GetConstraintKind(template *manifest.Object) schema.GroupVersionKind {
	name := GetNestedString(template, "spec", "crd", "spec", "names", "kind")
	return ConstraintKind(name)
}

// IsManaged reports whether tenantgate is a field manager of object. A user's copy has the same labels but a different
// manager.
func IsManaged(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, fieldManager)
	})
}

// Find returns the installed object with the identity of object, or nil.
func (in Installed) Find(object *manifest.Object) *manifest.Object { return in[GetIdentity(object)] }

// Matches reports whether desired is installed, up to date and not terminating.
func (in Installed) Matches(desired *manifest.Object) bool {
	live := in.Find(desired)
	return live != nil && live.GetDeletionTimestamp() == nil && isUpToDate(desired, live)
}

// Select returns the objects for which keep is true, sorted by CompareNames.
func (in Installed) Select(keep func(*manifest.Object) bool) []*manifest.Object {
	objects := Filter(slices.Collect(maps.Values(in)), keep)
	slices.SortFunc(objects, CompareNames)
	return objects
}

// All returns the objects sorted by CompareNames.
func (in Installed) All() []*manifest.Object { return slices.SortedFunc(maps.Values(in), CompareNames) }

// CompareNames orders objects by kind, namespace and name.
func CompareNames(a, b *manifest.Object) int {
	return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetNamespace(), b.GetNamespace()),
		cmp.Compare(a.GetName(), b.GetName()))
}

// ListProviders returns a reference to each Provider that the mutators in objects query. The serve command registers
// Providers, so the library does not contain them.
func ListProviders(objects []*manifest.Object) []*manifest.Object {
	var providers []*manifest.Object
	for _, object := range objects {
		name := GetNestedString(object, "spec", "parameters", "assign", "externalData", "provider")
		if name != "" && !slices.ContainsFunc(providers, func(provider *manifest.Object) bool { return provider.GetName() == name }) {
			provider := manifest.New(map[string]any{})
			provider.SetGroupVersionKind(ProviderKind)
			provider.SetName(name)
			providers = append(providers, provider)
		}
	}
	return providers
}
