package constraints

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/limit"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// regoData is the inventory as Rego reads it. The objects of a kind are loaded when a rule first reaches that kind.
type regoData struct {
	inventory *regoengine.Inventory
	lister    admission.Lister
	isSynced  func(*manifest.Object) bool // nil if every object is
	// clusterTree has no Pods or workloads. fullTree has every kind that lister has.
	clusterTree, fullTree inventoryTree
	kindTrees             parallel.OnceMap[schema.GroupKind, *inventoryTree]
	namespaceObjects      parallel.OnceMap[string, map[string]any]
}

// inventoryTree holds objects under the paths at which Gatekeeper stores them.
type inventoryTree struct {
	once     sync.Once
	isLoaded atomic.Bool
	objects  []*manifest.Object
	root     map[string]any
}

func newRegoData(inventory *admission.Inventory, isSynced func(*manifest.Object) bool) *regoData {
	d := &regoData{lister: inventory.Lister, isSynced: isSynced}
	d.inventory = regoengine.NewInventory(d.selectTree)
	return d
}

// selectTree returns the smallest tree that holds path, which starts with cluster/<version>/<kind> or with
// namespace/<name>/<version>/<kind>.
func (d *regoData) selectTree(ctx context.Context, path []string) map[string]any {
	tree, kindIndex, isSkipped := &d.fullTree, 3, func(schema.GroupKind) bool { return false }
	if len(path) > 0 && path[0] == "cluster" {
		tree, kindIndex, isSkipped = &d.clusterTree, 2, kube.HasPodSpec
	}
	if len(path) > kindIndex {
		return d.loadKind(ctx, schema.FromAPIVersionAndKind(path[kindIndex-1], path[kindIndex]).GroupKind()).root
	}
	return d.load(ctx, tree, func() (objects []*manifest.Object) {
		for _, kind := range slices.DeleteFunc(d.lister.ListKinds(), isSkipped) {
			// The evaluation is paused already.
			objects = append(objects, d.loadKind(context.Background(), kind).objects...)
		}
		return objects
	}).root
}

func (d *regoData) loadKind(ctx context.Context, kind schema.GroupKind) *inventoryTree {
	tree, _ := d.kindTrees.GetOrCompute(kind, func() (*inventoryTree, error) { return &inventoryTree{}, nil })
	return d.load(ctx, tree, func() []*manifest.Object { return d.lister.ListObjects(kind) })
}

// load fills tree once. Neither that nor the wait for another goroutine counts toward the limits of the evaluation.
func (d *regoData) load(ctx context.Context, tree *inventoryTree, listObjects func() []*manifest.Object) *inventoryTree {
	if tree.isLoaded.Load() {
		return tree
	}
	defer limit.Pause(ctx)()
	tree.once.Do(func() {
		tree.objects, tree.root = listObjects(), map[string]any{}
		for _, object := range tree.objects {
			if d.isSynced == nil || d.isSynced(object) {
				tree.insert(object)
			}
		}
		tree.isLoaded.Store(true)
	})
	return tree
}

func (t *inventoryTree) insert(object *manifest.Object) {
	_, path, _, err := (&target.K8sValidationTarget{}).ProcessData(&object.Unstructured)
	if err != nil {
		return // Gatekeeper does not sync an object that lacks a kind or a version.
	}
	parent := t.root
	for _, key := range path[:len(path)-1] {
		child, _ := parent[key].(map[string]any)
		if child == nil {
			child = map[string]any{}
			parent[key] = child
		}
		parent = child
	}
	parent[path[len(path)-1]] = object.Object
}

// getNamespaceObject returns input.review.namespaceObject.
func (d *regoData) getNamespaceObject(namespace *corev1.Namespace) (any, error) {
	return d.namespaceObjects.GetOrCompute(namespace.Name, func() (map[string]any, error) { return util.NamespaceToMap(namespace) })
}
