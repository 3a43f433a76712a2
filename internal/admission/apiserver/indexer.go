package apiserver

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/informers/networking"
	"k8s.io/client-go/informers/node"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/tools/cache"
	schedulingv1 "k8s.io/kubernetes/pkg/apis/scheduling/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// inventoryIndexer serves the inventory's defaulted objects of one kind to Kubernetes' listers.
type inventoryIndexer struct {
	cache.Indexer // nil: a lister calls only the methods below
	server        *Server
	kind          schema.GroupVersionKind
}

func (s *Server) getIndexer(kind schema.GroupVersionKind) inventoryIndexer {
	return inventoryIndexer{server: s, kind: kind}
}

// load decodes the objects on first use.
func (x inventoryIndexer) load() cache.Indexer {
	indexer, _ := x.server.indexers.GetOrCompute(x.kind, func() (cache.Indexer, error) { return x.server.buildIndex(x.kind), nil })
	return indexer
}

func (s *Server) buildIndex(gvk schema.GroupVersionKind) cache.Indexer {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	if gvk.Kind == "PriorityClass" {
		for _, class := range schedulingv1.SystemPriorityClasses() {
			class.PreemptionPolicy = new(corev1.PreemptLowerPriority)
			_ = indexer.Add(class)
		}
	}
	for _, object := range s.byKind[gvk.GroupKind()] {
		// An unregistered version would decode to a type that the lister cannot read.
		if scheme.Recognizes(gvk) && !scheme.Recognizes(object.GroupVersionKind()) {
			continue
		}
		// An object that does not decode is denied by its own request.
		if decoded, _, err := s.getKind(object.GroupVersionKind()).decode(object.Object); err == nil {
			if versioned, err := (objectConverter{s}).ConvertToVersion(decoded, gvk.GroupVersion()); err == nil {
				_ = indexer.Add(versioned) // fails only for an object without metadata
			}
		}
	}
	return indexer
}

// GetByKey returns a minimal object for a Namespace or ServiceAccount that was not supplied.
func (x inventoryIndexer) GetByKey(key string) (any, bool, error) {
	item, found, err := x.load().GetByKey(key)
	namespace, name, _ := cache.SplitMetaNamespaceKey(key)
	switch {
	case found || x.kind.Group != "":
	case x.kind.Kind == "Namespace":
		return &corev1.Namespace{Name: name, Labels: labels.Set{corev1.LabelMetadataName: name}}, true, nil
	case x.kind.Kind == "ServiceAccount":
		return &corev1.ServiceAccount{Namespace: namespace, Name: name}, true, nil
	}
	return item, found, err
}

func (x inventoryIndexer) List() []any { return sortByKey(x.load().List()) }

func (x inventoryIndexer) Index(indexName string, object any) ([]any, error) {
	items, err := x.load().Index(indexName, object)
	// LimitRanger treats an empty list as a stale cache, and would call the API client.
	if len(items) == 0 && x.kind.Kind == "LimitRange" {
		items = append(items, &corev1.LimitRange{})
	}
	return sortByKey(items), err
}

// sortByKey sorts items by namespace and name, since the indexer returns them in map order.
func sortByKey(items []any) []any {
	slices.SortFunc(items, func(a, b any) int {
		keyA, _ := cache.MetaNamespaceKeyFunc(a)
		keyB, _ := cache.MetaNamespaceKeyFunc(b)
		return cmp.Compare(keyA, keyB)
	})
	return items
}

// informer implements the two methods that the plugins and listers call.
type informer struct {
	cache.SharedIndexInformer
	indexer inventoryIndexer
}

func (i informer) GetIndexer() cache.Indexer { return i.indexer }
func (informer) HasSynced() bool             { return true }

type parameterInformer struct {
	indexer  inventoryIndexer
	resource schema.GroupResource
}

func (p parameterInformer) Informer() cache.SharedIndexInformer { return informer{indexer: p.indexer} }
func (p parameterInformer) Lister() cache.GenericLister {
	return cache.NewGenericLister(p.indexer, p.resource)
}

// GetParameterInformer returns an informer for gvk, the paramKind of a native policy, and the scope of that kind.
func (s *Server) GetParameterInformer(gvk schema.GroupVersionKind) (informers.GenericInformer, meta.RESTScope) {
	k, scope := s.getKind(gvk), meta.RESTScopeRoot
	hasNamespace := func(object *manifest.Object) bool { return object.GetNamespace() != "" }
	if k.strategy != nil && k.strategy.NamespaceScoped() ||
		k.strategy == nil && slices.ContainsFunc(s.byKind[gvk.GroupKind()], hasNamespace) {
		scope = meta.RESTScopeNamespace
	}
	return parameterInformer{s.getIndexer(gvk), k.resource.GroupResource()}, scope
}

// informerFactory provides the informers of the built-in plugins.
type informerFactory struct {
	informers.SharedInformerFactory
	server *Server
}

func (f informerFactory) Core() core.Interface             { return core.New(f, "", nil) }
func (f informerFactory) Networking() networking.Interface { return networking.New(f, "", nil) }
func (f informerFactory) Node() node.Interface             { return node.New(f, "", nil) }
func (f informerFactory) Scheduling() scheduling.Interface { return scheduling.New(f, "", nil) }
func (f informerFactory) Storage() storage.Interface       { return storage.New(f, "", nil) }

func (f informerFactory) InformerFor(object runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	kinds, _, _ := scheme.ObjectKinds(object)
	return informer{indexer: f.server.getIndexer(kinds[0])}
}
