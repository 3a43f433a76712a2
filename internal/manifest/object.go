package manifest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Object is a Kubernetes object with its source location. Objects are shared between goroutines, and must not be
// modified after they are read.
type Object struct {
	unstructured.Unstructured
	Origin Origin
	// AlternativeNamespace is set if the object was written without a namespace and its kind's scope was guessed.
	// It is the namespace that the object has if the guess is wrong, or "" for cluster scope.
	AlternativeNamespace *string
}

// New wraps content that did not come from a file.
func New(content map[string]any) *Object {
	return &Object{Object: content}
}

// FromTyped converts a typed object whose apiVersion and kind are set. It omits the status, which the server owns.
func FromTyped(typed runtime.Object) (*Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	delete(content, "status")
	return New(content), err
}

// DecodeInto fills a typed object from o.
func (o *Object) DecodeInto(typed any) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed); err != nil {
		if mismatch := (typeChecker{}).check(o.DeepCopy().Object, reflect.TypeOf(typed)); mismatch != nil {
			return mismatch.locate(o.Origin)
		}
		return o.Origin.Errorf("%s: %w", o.Title(), err)
	}
	return nil
}

// Is reports whether o has this API group and kind.
func (o *Object) Is(group, kind string) bool {
	return o.GetKind() == kind && o.GroupVersionKind().Group == group
}

// IsAdmissionReview reports whether o is a request about an object.
func (o *Object) IsAdmissionReview() bool { return o.Is(admissionv1.GroupName, "AdmissionReview") }

// DisplayName returns metadata.name, or else metadata.generateName.
func (o *Object) DisplayName() string { return cmp.Or(o.GetName(), o.GetGenerateName()) }

// Title returns the kind and name for a message, as in "Pod/web".
func (o *Object) Title() string { return o.GetKind() + "/" + o.DisplayName() }

// Object converts d to a Kubernetes object. It validates only the apiVersion and the kind.
func (d Document) Object() (*Object, error) {
	object, err := d.LooseObject()
	if err != nil {
		return nil, err
	}
	if d.GetString("apiVersion") == "" {
		return nil, d.Origin.Errorf("the object has no apiVersion")
	}
	if version, err := schema.ParseGroupVersion(d.GetString("apiVersion")); err != nil || version.Version == "" {
		return nil, d.Origin.At("apiVersion").Errorf("apiVersion: expected group/version, got %q", d.GetString("apiVersion"))
	}
	return object, nil
}

// Objects converts d, an object or a List, to objects. As for the API server, each must have a name and correctly typed
// fields.
func (d Document) Objects() ([]*Object, error) { return d.flatten(Document.toValidObject) }

func (d Document) toValidObject() (*Object, error) {
	if err := d.checkPreprocessed(); err != nil {
		return nil, err
	}
	if d.isToolConfiguration() {
		return nil, d.Origin.Errorf("a %s configures a tool, and is not a Kubernetes object", d.GetString("kind"))
	}
	object, err := d.Object()
	if err == nil {
		err = object.ValidateTypes()
	}
	if err == nil && object.DisplayName() == "" && !object.IsAdmissionReview() {
		err = d.Origin.Errorf("the %s has no metadata.name", object.GetKind())
	}
	return object, err
}

// LooseObjects is like Objects but, like gator, requires only a kind.
func (d Document) LooseObjects() ([]*Object, error) { return d.flatten(Document.LooseObject) }

// LooseObject is like Object but requires only a kind.
func (d Document) LooseObject() (*Object, error) {
	content, ok := d.Value.(map[string]any)
	switch {
	case !ok:
		return nil, d.Origin.Errorf("expected a Kubernetes object, got %s", describeType(d.Value))
	case d.GetString("kind") == "":
		return nil, d.Origin.Errorf("the object has no kind")
	}
	return &Object{Object: content, Origin: d.Origin}, nil
}

func (d Document) flatten(read func(Document) (*Object, error)) ([]*Object, error) {
	fields, _ := d.Value.(map[string]any)
	itemKind, hasListSuffix := strings.CutSuffix(d.GetString("kind"), "List")
	if _, hasItems := fields["items"]; hasListSuffix && (hasItems || itemKind == "") {
		return d.flattenList(read)
	}
	object, err := read(d)
	if err != nil {
		return nil, err
	}
	return []*Object{object}, nil
}

func (d Document) flattenList(read func(Document) (*Object, error)) ([]*Object, error) {
	items := d.Field("items")
	if _, isList := items.Value.([]any); !isList && items.Value != nil {
		return nil, items.Origin.Errorf("items: expected a list, got %s", describeType(items.Value))
	}
	var objects []*Object
	for _, item := range items.Items() {
		d.setItemKind(item)
		inner, err := item.flatten(read)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// setItemKind sets the kind and apiVersion of item from the typed list d, because the API server omits them.
func (d Document) setItemKind(item Document) {
	if fields, ok := item.Value.(map[string]any); ok && d.GetString("kind") != "List" && item.GetString("kind") == "" {
		fields["kind"], fields["apiVersion"] = strings.TrimSuffix(d.GetString("kind"), "List"), d.GetString("apiVersion")
	}
}

// ValidateTypes checks the types of all fields of a built-in kind, and of only the metadata of any other kind.
func (o *Object) ValidateTypes() error {
	kind := o.GroupVersionKind()
	expectedType, isBuiltIn := scheme.Scheme.AllKnownTypes()[kind]
	switch {
	case o.IsAdmissionReview():
		expectedType = reflect.TypeFor[admissionv1.AdmissionReview]()
	case kind == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"):
		expectedType = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	case !isBuiltIn:
		return o.ValidateMetadataTypes()
	}
	return o.validateAs(expectedType)
}

// ValidateMetadataTypes checks only what matching depends on: the kind and the metadata.
func (o *Object) ValidateMetadataTypes() error {
	if err := o.validateKind(); err != nil {
		return err
	}
	return o.validateAs(reflect.TypeFor[metav1.PartialObjectMetadata]())
}

func (o *Object) validateAs(expectedType reflect.Type) error {
	if mismatch := (typeChecker{}).check(o.Object, expectedType); mismatch != nil {
		return mismatch.locate(o.Origin)
	}
	return nil
}

// validateKind rejects a kind such as "pod", or a Deployment in the core group: no server accepts it, and no policy
// would match it. It accepts versions that Kubernetes has removed, because some policies detect them.
func (o *Object) validateKind() error {
	kind := o.GroupVersionKind()
	// The group of a custom resource always has a dot.
	if strings.Contains(kind.Group, ".") || kind.Version != "v1" || scheme.Scheme.Recognizes(kind) {
		return nil
	}
	isNotV1 := func(v schema.GroupVersion) bool { return v.Version != "v1" }
	versions := slices.DeleteFunc(scheme.Scheme.PrioritizedVersionsAllGroups(), isNotV1)
	slices.SortFunc(versions, func(a, b schema.GroupVersion) int { return cmp.Compare(a.Group, b.Group) })
	for _, version := range versions {
		for name := range scheme.Scheme.KnownTypes(version) {
			plural, _ := meta.UnsafeGuessKindToResource(version.WithKind(name))
			if strings.EqualFold(name, kind.Kind) || strings.EqualFold(plural.Resource, kind.Kind) {
				return o.Origin.Errorf("%s has no kind %q; did you mean %s in %s?", o.GetAPIVersion(), kind.Kind, name, version)
			}
		}
	}
	return o.Origin.At("kind").Errorf("%s has no kind %q", o.GetAPIVersion(), kind.Kind)
}

// CloneMetadata returns a copy whose metadata fields may be set. The rest is shared.
func (o *Object) CloneMetadata() *Object {
	clone := New(maps.Clone(o.Object))
	clone.Origin, clone.AlternativeNamespace = o.Origin, o.AlternativeNamespace
	if metadata, ok := o.Object["metadata"].(map[string]any); ok {
		clone.Object["metadata"] = maps.Clone(metadata)
	}
	return clone
}
