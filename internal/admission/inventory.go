package admission

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Inventory holds the cluster's objects other than its policies.
type Inventory struct {
	// Objects are read by the API server's stages; see ConvertToStored. Of two with the same identity, the later is used.
	Objects []*manifest.Object
	// Lister provides the objects that Rego reads. NewInventory sets one that lists Objects.
	Lister Lister
	// ApplyDefaults, when set, defaults a Namespace before a request in it is evaluated.
	ApplyDefaults func(*manifest.Object) *manifest.Object
	// Partial means that a Namespace absent from Objects may still exist, so that a lookup of it is inconclusive.
	Partial   bool
	Providers map[string]Provider

	namespaces map[string]func() (*cachedNamespace, error)
}

// Lister provides stored objects one kind at a time, so that a kind which no policy reads costs nothing.
type Lister interface {
	// ListKinds returns every kind that a policy could reach without a lookup of that kind's own path.
	ListKinds() []schema.GroupKind
	// ListObjects returns the objects of kind. It may decode and admit them, so the caller caches the result.
	ListObjects(kind schema.GroupKind) []*manifest.Object
}

type cachedNamespace struct {
	corev1.Namespace
	matches sync.Map // matchKey -> bool
}

// NewInventory indexes the Namespaces among objects. It applies no defaults.
func NewInventory(objects []*manifest.Object) *Inventory {
	inventory := &Inventory{
		Objects:    objects,
		Lister:     staticLister(objects),
		namespaces: map[string]func() (*cachedNamespace, error){},
	}
	for _, object := range objects {
		if match.IsNamespace(object) {
			inventory.namespaces[object.GetName()] = sync.OnceValues(func() (*cachedNamespace, error) {
				return inventory.decodeNamespace(object)
			})
		}
	}
	return inventory
}

func (i *Inventory) decodeNamespace(object *manifest.Object) (*cachedNamespace, error) {
	if i.ApplyDefaults != nil {
		object = i.ApplyDefaults(object)
	}
	decoded := &cachedNamespace{}
	return decoded, object.DecodeInto(&decoded.Namespace)
}

// HasNamespace reports whether the Namespace was supplied.
func (i *Inventory) HasNamespace(name string) bool { return i.namespaces[name] != nil }

// staticLister lists objects unchanged.
type staticLister []*manifest.Object

func (l staticLister) ListKinds() []schema.GroupKind {
	kinds := map[schema.GroupKind]bool{}
	for _, object := range l {
		kinds[object.GroupVersionKind().GroupKind()] = true
	}
	return slices.Collect(maps.Keys(kinds))
}

func (l staticLister) ListObjects(kind schema.GroupKind) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(l), func(o *manifest.Object) bool { return !o.Is(kind.Group, kind.Kind) })
}

// Identity identifies an object independently of its API version.
type Identity struct {
	schema.GroupKind
	Namespace, Name string
}

// NewIdentity returns the identity of object.
func NewIdentity(object *manifest.Object) Identity {
	return Identity{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}
