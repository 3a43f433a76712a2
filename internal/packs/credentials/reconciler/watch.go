package reconciler

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/credentials"
)

const (
	appNamespaceIndex = "appNamespace"
	sourceSecretIndex = "source"
)

// Component returns the credentials controller, or nil unless the pack is selected.
func Component(librarySettings *pack.Settings, _ controller.Options) *controller.Component {
	if !librarySettings.IsSelected(credentials.Pack) {
		return nil
	}
	settings, managedSelector := credentials.GetSettings(librarySettings), controller.NewLabelExistsSelector(credentials.NamespaceLabel)
	return &controller.Component{
		Component: settings.BuildController(),
		Configure: func(o *manager.Options) {
			for _, kind := range credentials.MutatorKinds {
				o.Cache.ByObject[newObject(kind)] = cache.ByObject{Label: managedSelector}
			}
			o.Cache.ByObject[&corev1.ConfigMap{}] = cache.ByObject{
				Namespaces: map[string]cache.Config{settings.SystemNamespace: {}},
				Field:      fields.OneTermEqualSelector("metadata.name", credentials.VaultConfigMap),
			}
		},
		Setup: func(ctx context.Context, mgr manager.Manager) error { return registerController(ctx, mgr, settings) },
	}
}

func registerController(ctx context.Context, mgr manager.Manager, settings credentials.Settings) error {
	name := settings.BuildController().ObjectName()
	r := &reconciler{
		settings: settings,
		cached:   mgr.GetCache(),
		live:     mgr.GetAPIReader(),
		// install recognizes managed mutators by this field manager.
		kubeClient: client.WithFieldOwner(mgr.GetClient(), name),
		events:     controller.Reporter{Recorder: mgr.GetEventRecorder(name)},
	}
	c, err := runtimecontroller.NewTyped(credentials.Pack, mgr, controller.NewControllerOptions(r))
	if err != nil {
		return err
	}
	type namespaceMapper = handler.TypedMapFunc[client.Object, string]
	watch := func(sourceCache cache.Cache, kind client.Object, mapToNamespaces namespaceMapper, filters ...predicate.Predicate) error {
		return c.Watch(source.TypedKind(sourceCache, kind, handler.TypedEnqueueRequestsFromMapFunc(mapToNamespaces), filters...))
	}
	watchSecrets := func(options cache.Options, mapToNamespaces namespaceMapper) error {
		secretCache, err := newSecretMetadataCache(mgr, options)
		if err != nil {
			return err
		}
		return watch(secretCache, &metav1.PartialObjectMetadata{APIVersion: "v1", Kind: "Secret"}, mapToNamespaces)
	}
	mapToOwnNamespace := func(_ context.Context, object client.Object) []string { return []string{object.GetNamespace()} }
	mapToAppNamespaces := func(ctx context.Context, _ client.Object) []string { return r.listAppNamespaces(ctx) }

	errs := []error{
		mgr.GetFieldIndexer().IndexField(ctx, newObject(credentials.AppKind), sourceSecretIndex, indexBySourceSecret),
		watch(mgr.GetCache(), newObject(credentials.AppKind), mapToOwnNamespace),
		watch(mgr.GetCache(), &corev1.ConfigMap{}, mapToAppNamespaces),
		watchSecrets(cache.Options{DefaultNamespaces: map[string]cache.Config{settings.SystemNamespace: {}}},
			func(ctx context.Context, secret client.Object) []string {
				return r.listAppNamespaces(ctx, client.MatchingFields{sourceSecretIndex: secret.GetName()})
			}),
	}
	for _, secret := range credentials.SecretCopies {
		errs = append(errs, watchSecrets(cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", secret.Name)}, mapToOwnNamespace))
	}
	for _, kind := range credentials.MutatorKinds {
		errs = append(errs,
			mgr.GetFieldIndexer().IndexField(ctx, newObject(kind), appNamespaceIndex, indexByAppNamespace),
			watch(mgr.GetCache(), newObject(kind), func(_ context.Context, mutator client.Object) []string { return indexByAppNamespace(mutator) },
				predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})),
		)
	}
	return errors.Join(errs...)
}

// trimToName also removes annotations, since `kubectl apply` stores a Secret's data in one.
func trimToName(item any) (any, error) {
	if secret, ok := item.(*metav1.PartialObjectMetadata); ok {
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name, ResourceVersion: secret.ResourceVersion}
	}
	return item, nil
}

// newSecretMetadataCache returns a cache that stores only the name and resourceVersion of each Secret.
func newSecretMetadataCache(mgr manager.Manager, options cache.Options) (cache.Cache, error) {
	options.HTTPClient, options.Scheme, options.Mapper = mgr.GetHTTPClient(), mgr.GetScheme(), mgr.GetRESTMapper()
	options.DefaultTransform = trimToName
	secretCache, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	return secretCache, mgr.Add(controller.ReplicaRunnable(secretCache.Start))
}

func (r *reconciler) listAppNamespaces(ctx context.Context, options ...client.ListOption) []string {
	list := newList(credentials.AppKind)
	if err := r.cached.List(ctx, list, options...); err != nil {
		log.FromContext(ctx).Error(err, "listing apps")
	}
	namespaces := make([]string, len(list.Items))
	for i, app := range list.Items {
		namespaces[i] = app.GetNamespace()
	}
	return namespaces
}

func indexByAppNamespace(mutator client.Object) []string {
	return slices.DeleteFunc([]string{mutator.GetLabels()[credentials.NamespaceLabel]}, func(name string) bool { return name == "" })
}

// indexBySourceSecret returns the Secrets in the system namespace that an app references.
func indexBySourceSecret(object client.Object) []string {
	app := &credentials.App{}
	content, err := manifest.FromTyped(object.DeepCopyObject())
	if err != nil || content.DecodeInto(app) != nil {
		return nil // Reconcile reports it
	}
	names := make([]string, len(credentials.SecretCopies))
	for i, secret := range credentials.SecretCopies {
		names[i] = secret.GetSource(app)
	}
	return names
}
