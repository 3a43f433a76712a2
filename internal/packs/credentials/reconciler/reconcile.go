// Package reconciler reconciles the mutators and Secrets of apps in a cluster.
package reconciler

import (
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/credentials"
)

type reconciler struct {
	settings credentials.Settings
	// Secrets are read through live, so that no key is cached.
	cached, live client.Reader
	kubeClient   client.Writer
	events       controller.Reporter
}

// Reconcile updates the Secrets and mutators of namespace. No finalizer is needed: the objects of a deleted app enqueue its namespace.
func (r *reconciler) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	apps, err := r.listApps(ctx, client.InNamespace(namespace))
	if err != nil {
		return reconcile.Result{}, err
	}
	app, problems := r.settings.SelectActiveApp(apps)
	r.reportProblems(problems)

	var errs []error
	for _, secret := range credentials.SecretCopies {
		errs = append(errs, r.reconcileCopy(ctx, namespace, app, secret))
	}
	errs = append(errs, r.reconcileMutators(ctx, namespace, app)...)
	if app != nil {
		for i, err := range errs {
			errs[i] = r.events.RecordFailure(newObjectReference(app), err)
		}
	}
	return controller.NewResult(errs)
}

func (r *reconciler) listApps(ctx context.Context, options ...client.ListOption) ([]*credentials.App, error) {
	list := newList(credentials.AppKind)
	if err := r.cached.List(ctx, list, options...); err != nil {
		return nil, err
	}
	apps := make([]*credentials.App, len(list.Items))
	for i, item := range list.Items {
		apps[i] = &credentials.App{}
		if err := manifest.New(item.Object).DecodeInto(apps[i]); err != nil {
			return nil, err
		}
	}
	return apps, nil
}

func (r *reconciler) reconcileCopy(ctx context.Context, namespace string, app *credentials.App, secret credentials.SecretCopy) error {
	source, err := r.readSecret(ctx, r.settings.SystemNamespace, secret.GetSource(app))
	if err != nil {
		return err
	}
	current, err := r.readSecret(ctx, namespace, secret.Name)
	if err != nil {
		return err
	}
	desired, problems := secret.BuildDesiredSecret(app, source, current)
	r.reportProblems(problems)

	var action string
	switch {
	case reflect.DeepEqual(desired, current):
		return nil
	case current == nil:
		action, err = "Created", r.kubeClient.Create(ctx, desired)
	case desired == nil:
		action, err = "Deleted", r.kubeClient.Delete(ctx, current, client.Preconditions{ResourceVersion: &current.ResourceVersion})
	default:
		action, err = "Updated", r.kubeClient.Update(ctx, desired)
	}
	if err == nil && app != nil {
		r.events.RecordNormal(newObjectReference(app), "Secret"+action, fmt.Sprintf("%s Secret %s.", action, secret.Name))
	}
	return err
}

// readSecret returns nil if the Secret does not exist.
func (r *reconciler) readSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	if name == "" {
		return nil, nil
	}
	secret := &corev1.Secret{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

func (r *reconciler) reconcileMutators(ctx context.Context, namespace string, app *credentials.App) []error {
	desired, err := r.buildDesiredMutators(ctx, app)
	if err != nil {
		return []error{err}
	}
	obsoleteMutators := map[string]*unstructured.Unstructured{}
	for _, kind := range credentials.MutatorKinds {
		list := newList(kind)
		if err := r.cached.List(ctx, list, client.MatchingFields{appNamespaceIndex: namespace}); err != nil {
			return []error{err}
		}
		for _, mutator := range list.Items {
			obsoleteMutators[kind.Kind+"/"+mutator.GetName()] = &mutator
		}
	}
	var errs []error
	for _, mutator := range desired {
		key := mutator.GetObjectKind().GroupVersionKind().Kind + "/" + mutator.(metav1.Object).GetName()
		errs = append(errs, r.writeMutator(ctx, obsoleteMutators[key], mutator))
		delete(obsoleteMutators, key)
	}
	for _, mutator := range obsoleteMutators {
		errs = append(errs, r.kubeClient.Delete(ctx, mutator))
	}
	return errs
}

func (r *reconciler) buildDesiredMutators(ctx context.Context, app *credentials.App) ([]runtime.Object, error) {
	if app == nil {
		return nil, nil
	}
	var vault corev1.ConfigMap
	err := r.cached.Get(ctx, client.ObjectKey{Namespace: r.settings.SystemNamespace, Name: credentials.VaultConfigMap}, &vault)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	mutators, problems := r.settings.BuildMutators(app, vault.Data)
	r.reportProblems(problems)
	return mutators, nil
}

func (r *reconciler) writeMutator(ctx context.Context, current *unstructured.Unstructured, typed runtime.Object) error {
	desired, err := manifest.FromTyped(typed)
	if err != nil {
		return err
	}
	desired.SetLabels(labels.Merge(desired.GetLabels(), pack.BuildLabels(credentials.Pack)))
	if current == nil {
		return r.kubeClient.Create(ctx, &desired.Unstructured)
	}
	patched := current.DeepCopy()
	patched.Object["spec"] = desired.Object["spec"]
	patched.SetLabels(labels.Merge(current.GetLabels(), desired.GetLabels()))
	if reflect.DeepEqual(patched, current) {
		return nil
	}
	// An update would conflict with each status that Gatekeeper's pods write.
	return r.kubeClient.Patch(ctx, patched, client.MergeFrom(current))
}

func (r *reconciler) reportProblems(problems []credentials.Problem) {
	for _, problem := range problems {
		r.events.RecordWarning(newObjectReference(problem.App), problem.Reason, problem.Message)
	}
}

func newObjectReference(app *credentials.App) *corev1.ObjectReference {
	version, kind := credentials.AppKind.ToAPIVersionAndKind()
	return &corev1.ObjectReference{
		APIVersion: version, Kind: kind, Namespace: app.Namespace, Name: app.Name, UID: app.UID, ResourceVersion: app.ResourceVersion,
	}
}

func newObject(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

func newList(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}
