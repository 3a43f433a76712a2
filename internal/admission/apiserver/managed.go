package apiserver

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// defaultManager is the field manager of `kubectl apply`.
const defaultManager = "kubectl-client-side-apply"

// updateManagedFields returns object with the managedFields that the API server computes before admission.
func (c *Call) updateManagedFields(object, old runtime.Object) runtime.Object {
	if !c.Server.ManagesFields || c.kind.strategy == nil {
		return object
	}
	converter, hub := objectConverter{c.Server}, c.kind.GroupKind().WithVersion(runtime.APIVersionInternal).GroupVersion()
	newManager := managedfields.NewDefaultFieldManager
	if _, isCustom := object.(*unstructured.Unstructured); isCustom {
		newManager, hub = managedfields.NewDefaultCRDFieldManager, c.kind.GroupVersion()
	}
	var resetFields map[fieldpath.APIVersion]fieldpath.Filter
	if resetStrategy, ok := c.kind.getUpdateStrategy(c.Header.SubResource).(rest.ResetFieldsStrategy); ok {
		resetFields = fieldpath.NewExcludeFilterSetMap(resetStrategy.GetResetFields())
	}
	manager, err := newManager(c.kind.getConverter(), converter, converter, converter, c.kind.GroupVersionKind, hub,
		c.Header.SubResource, resetFields)
	if err == nil && old == nil {
		old, err = converter.New(c.kind.GroupVersionKind)
	}
	if err != nil {
		return object // The API server also ignores a failure of the field manager.
	}
	var options metav1.UpdateOptions
	_ = json.Unmarshal(c.Header.Options.Raw, &options) // Most requests have no options.
	return manager.UpdateNoErrors(old, object, cmp.Or(options.FieldManager, defaultManager))
}
