package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// watch selects objects whose changes trigger a reconcile.
type watch struct {
	pack.Input
	// isLibrary restricts the watch to the library's objects.
	isLibrary bool
	// keys are the space-separated Namespace label and annotation keys that a plan reads.
	keys string
}

// listWatches returns a watch for each input of a plan. If settings is nil, it watches only the settings record.
func listWatches(settings *pack.Settings) []watch {
	desired := []watch{{Kind: recordKind, isLibrary: true}}
	if settings == nil {
		return desired
	}
	for _, kind := range settings.Catalog.Kinds() {
		desired = append(desired, watch{Kind: kind, isLibrary: true})
	}
	var keys []string
	for _, enabled := range settings.EnabledPacks() {
		locks := settings.GetLocks(enabled)
		keys = slices.Concat(keys, locks.Labels, locks.Annotations)
		for _, policy := range enabled.Policies {
			desired = append(desired, watch{Kind: cluster.ConstraintKind(policy.Kind), isLibrary: true})
		}
	}
	for _, input := range settings.Inputs() {
		switch {
		case input.Kind == cluster.NamespaceKind:
			desired = append(desired, watch{Input: input, keys: strings.Join(keys, " ")})
		// Policies read RBAC objects during admission, but no library object is built from them.
		case input.Kind.Group != rbacv1.GroupName:
			desired = append(desired, watch{Input: input})
		}
	}
	return desired
}

// computeFingerprint summarizes the fields of object that a plan reads. It returns "" for an irrelevant object.
func (w watch) computeFingerprint(object metav1.Object) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	switch {
	case w.isLibrary && object.GetName() == gatekeeper.ProbeName:
		return ""
	case w.Kind == cluster.NamespaceKind && !w.isLibrary:
		var fingerprint strings.Builder
		for key := range strings.FieldsSeq(w.keys) {
			label, isLabel := labels[key]
			if annotation, isAnnotation := annotations[key]; isLabel || isAnnotation {
				fmt.Fprintf(&fingerprint, "%s=%q,%q;", key, label, annotation)
			}
		}
		return fingerprint.String()
	case w.Kind.Group == "" && w.Kind.Kind == "Node":
		return fmt.Sprint(labels)
	case object.GetGeneration() == 0:
		return object.GetResourceVersion()
	default:
		return fmt.Sprint(object.GetUID(), object.GetGeneration(), object.GetDeletionTimestamp(), labels, annotations)
	}
}

// watchSet runs one informer for each watch. The manager's cache has fixed selectors, and these depend on the settings.
type watchSet struct {
	client  metadata.Interface
	mapper  meta.RESTMapper
	changed signal
	running map[watch]context.CancelFunc
}

// update starts and stops informers to match desired. A kind that is not served is retried on the next call.
func (ws *watchSet) update(ctx context.Context, desired []watch) (err error) {
	next := map[watch]context.CancelFunc{}
	for _, w := range desired {
		stop := ws.running[w]
		delete(ws.running, w)
		if stop == nil && next[w] == nil {
			var startErr error
			stop, startErr = ws.start(ctx, w)
			if !meta.IsNoMatchError(startErr) {
				err = errors.Join(err, startErr)
			}
		}
		if stop != nil {
			next[w] = stop
		}
	}
	for _, stop := range ws.running {
		stop()
	}
	ws.running = next
	return err
}

func (ws *watchSet) start(ctx context.Context, w watch) (context.CancelFunc, error) {
	mapping, err := ws.mapper.RESTMapping(w.Kind.GroupKind(), w.Kind.Version)
	if err != nil {
		return nil, err
	}
	// In other namespaces a tenant can set the library's labels on its own objects.
	if w.isLibrary && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		w.Namespace = component.Namespace
	}
	informer := metadatainformer.NewFilteredMetadataInformer(ws.client, mapping.Resource, w.Namespace, 0, cache.Indexers{},
		func(options *metav1.ListOptions) {
			if w.isLibrary {
				options.LabelSelector = pack.ManagedByLabel + "=" + pack.ManagedBy
			}
			if w.Name != "" {
				options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, w.Name).String()
			}
		}).Informer()
	_, err = informer.AddEventHandler(w.newHandler(ws.changed))
	if err = errors.Join(err, informer.SetTransform(stripManagedFields)); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	go informer.RunWithContext(ctx)
	go func() {
		// The last plan may have read the cluster before the informer did.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			ws.changed.notify()
		}
	}()
	return stop, nil
}

func (w watch) newHandler(changed signal) cache.ResourceEventHandler {
	compare := func(before, after any) {
		if w.computeEventFingerprint(before) != w.computeEventFingerprint(after) {
			changed.notify()
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { compare(nil, object) },
		UpdateFunc: compare,
		DeleteFunc: func(object any) { compare(object, nil) },
	}
}

func (w watch) computeEventFingerprint(object any) string {
	switch object := object.(type) {
	case metav1.Object:
		return w.computeFingerprint(object)
	case cache.DeletedFinalStateUnknown:
		return w.computeEventFingerprint(object.Obj)
	}
	return ""
}

func stripManagedFields(object any) (any, error) {
	if object, isObject := object.(metav1.Object); isObject {
		object.SetManagedFields(nil)
	}
	return object, nil
}
