package reconciler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/mesh"
)

// Component returns the mesh controller, or nil unless the pack is selected.
func Component(librarySettings *pack.Settings, _ controller.Options) *controller.Component {
	if !librarySettings.IsSelected(mesh.Pack) {
		return nil
	}
	settings := mesh.GetSettings(librarySettings)
	appSelector := controller.NewLabelExistsSelector(settings.AppLabel)
	return &controller.Component{
		Component: settings.BuildController(),
		Configure: func(o *manager.Options) {
			for _, kind := range []client.Object{&corev1.Pod{}, &corev1.ServiceAccount{}} {
				o.Cache.ByObject[kind] = cache.ByObject{Label: appSelector, Transform: newTrimTransform(settings)}
			}
		},
		Setup: func(ctx context.Context, mgr manager.Manager) error { return registerController(ctx, mgr, settings) },
	}
}

func registerController(ctx context.Context, mgr manager.Manager, settings mesh.Settings) error {
	kubeClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r := &reconciler{
		settings: settings,
		policies: kubeClient.Resource(mesh.PolicyResource),
		events:   controller.Reporter{Recorder: mgr.GetEventRecorder(settings.BuildController().ObjectName())},
		state:    mesh.NewState(settings),
	}
	var informers []cache.Informer
	for _, kind := range []client.Object{&corev1.Namespace{}, &corev1.ServiceAccount{}, &corev1.Pod{}} {
		informer, err := mgr.GetCache().GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		informers = append(informers, informer)
	}
	for _, resource := range []dynamic.ResourceInterface{r.policies, kubeClient.Resource(mesh.ProjectResource).Namespace(settings.ProjectNamespace)} {
		informer, err := watchIfServed(mgr, resource, newTrimTransform(settings))
		if err != nil {
			return err
		}
		informers = append(informers, informer)
	}
	c, err := runtimecontroller.NewTyped(mesh.Pack, mgr, controller.NewControllerOptions(r))
	if err != nil {
		return err
	}
	for _, informer := range informers {
		if err := c.Watch(r.newStateSource(informer)); err != nil {
			return err
		}
	}
	return nil
}

// newStateSource returns a source that blocks until the state has the initial list of informer. No plan is built
// until every source has started, because a partial project would lose access.
func (r *reconciler) newStateSource(informer cache.Informer) source.TypedFunc[mesh.Scope] {
	// The delay coalesces the events of a rollout, or of the controller's writes, into one plan.
	const debounceDelay = 100 * time.Millisecond
	return func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[mesh.Scope]) error {
		observeObject := func(item any, exists bool) {
			if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			if object, ok := item.(metav1.Object); ok {
				for _, scope := range r.observeObject(object, exists) {
					queue.AddAfter(scope, debounceDelay)
				}
			}
		}
		handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { observeObject(item, true) },
			UpdateFunc: func(_, item any) { observeObject(item, true) },
			DeleteFunc: func(item any) { observeObject(item, false) },
		})
		if err != nil {
			return err
		}
		toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
		return ctx.Err()
	}
}

// watchIfServed treats a resource without a CRD as empty. The informer retries at least once a minute, so it detects
// a CRD that is installed later.
func watchIfServed(mgr manager.Manager, resource dynamic.ResourceInterface, trim toolscache.TransformFunc) (cache.Informer, error) {
	informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := resource.List(ctx, options)
			if apierrors.IsNotFound(err) {
				return &unstructured.UnstructuredList{}, nil
			}
			return list, err
		},
		WatchFuncWithContext: resource.Watch,
	}, &unstructured.Unstructured{}, 0, nil)
	if err := informer.SetTransform(trim); err != nil {
		return nil, err
	}
	err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *toolscache.Reflector, err error) {
		if !apierrors.IsNotFound(err) {
			toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	})
	if err != nil {
		return nil, err
	}
	return informer, mgr.Add(controller.ReplicaRunnable(func(ctx context.Context) error {
		informer.RunWithContext(ctx)
		return nil
	}))
}

// newTrimTransform returns a transform that retains only the fields that mesh.State reads, and managed policies in full.
func newTrimTransform(settings mesh.Settings) toolscache.TransformFunc {
	trimMetadata := func(object metav1.Object) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion(),
			DeletionTimestamp: object.GetDeletionTimestamp(),
			Labels:            map[string]string{settings.AppLabel: object.GetLabels()[settings.AppLabel]},
		}
	}
	return func(item any) (any, error) {
		switch object := item.(type) {
		case *corev1.Pod:
			return &corev1.Pod{
				ObjectMeta: trimMetadata(object),
				Spec:       corev1.PodSpec{ServiceAccountName: object.Spec.ServiceAccountName},
				Status:     corev1.PodStatus{Phase: object.Status.Phase},
			}, nil
		case *corev1.ServiceAccount:
			return &corev1.ServiceAccount{ObjectMeta: trimMetadata(object)}, nil
		case *unstructured.Unstructured:
			object.SetManagedFields(nil)
			if _, isManaged := settings.GetManagedApp(object); !isManaged && object.GetKind() == mesh.PolicyKind.Kind {
				delete(object.Object, "spec")
				object.SetAnnotations(nil)
			}
		}
		return item, nil
	}
}
