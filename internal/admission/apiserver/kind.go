package apiserver

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/deprecation"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// kind holds the API server's behaviour for one kind and version. A built-in object is decoded to Kubernetes' internal
// version, and any other stays unstructured.
type kind struct {
	schema.GroupVersionKind
	resource schema.GroupVersionResource
	// strategy is nil for a kind that the server does not store, or whose CRD was not supplied.
	strategy rest.RESTCreateUpdateStrategy
	// subresources holds a strategy under "<kind>.<group>/<subresource>".
	subresources map[string]rest.RESTUpdateStrategy
	// decode returns a new object with its defaults, and a message for each field that was dropped.
	decode       func(content map[string]any) (object runtime.Object, unknownFields []string, err error)
	getSchema    func() *spec.Schema
	getConverter func() managedfields.TypeConverter
	// versions are the served versions, which a policy can match through matchPolicy Equivalent.
	versions []string
	// unservedReason explains why no API server serves the kind, or is "".
	unservedReason string
	// deprecation is the deprecation warning for the kind, or "".
	deprecation string
	// definitionErr is set if the supplied CRD is invalid, so that no object of the kind can be evaluated.
	definitionErr error
}

func (s *Server) getKind(gvk schema.GroupVersionKind) *kind {
	k, _ := s.kinds.GetOrCompute(gvk, func() (*kind, error) { return s.newKind(gvk), nil })
	return k
}

func (s *Server) newKind(gvk schema.GroupVersionKind) *kind {
	k := newBuiltInKind(gvk)
	if k != nil {
		k.strategy = cmp.Or(k.strategy, s.newClaimStrategy(gvk.GroupKind()))
	} else {
		k = &kind{
			GroupVersionKind: gvk, resource: kube.GetResource(gvk), getConverter: managedfields.NewDeducedTypeConverter,
			unservedReason: kube.FindUnservedReason(gvk),
			getSchema:      func() *spec.Schema { return nil },
			decode: func(content map[string]any) (runtime.Object, []string, error) {
				return &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}, nil, nil
			},
		}
		k.definitionErr = s.applyCRD(k)
	}
	// An unserved version must not represent the resource, or matching would depend on the order of requests.
	if k.unservedReason == "" {
		s.resources.LoadOrStore(k.resource.GroupResource(), k)
	}
	return k
}

var getBuiltInConverter = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme) })

// newBuiltInKind returns nil if gvk is not a built-in kind.
func newBuiltInKind(gvk schema.GroupVersionKind) *kind {
	prototype, err := scheme.New(gvk)
	if err != nil {
		return nil
	}
	k := &kind{
		GroupVersionKind: gvk, resource: kube.GetResource(gvk), getConverter: getBuiltInConverter,
		strategy: strategies[gvk.GroupKind().String()], subresources: subresourceStrategies,
		getSchema: sync.OnceValue(func() *spec.Schema { return buildSchema(reflect.TypeOf(prototype)) }),
	}
	k.decode = k.decodeBuiltIn
	k.versions, k.unservedReason = kube.ListServedVersions(gvk.GroupKind()), kube.FindUnservedReason(gvk)
	if k.unservedReason != "" {
		return k
	}
	release := kube.KubernetesVersion()
	if deprecation.IsDeprecated(prototype, int(release.Major()), int(release.Minor())) {
		prototype.GetObjectKind().SetGroupVersionKind(gvk)
		k.deprecation = deprecation.WarningMessage(prototype)
	}
	return k
}

func (k *kind) decodeBuiltIn(content map[string]any) (object runtime.Object, unknownFields []string, err error) {
	object, err = scheme.New(k.GroupVersionKind)
	if err != nil {
		return nil, nil, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, object, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		unknownFields = formatErrors(strict.Errors())
	} else if err != nil {
		// The converter's error does not name the field.
		if locatedErr, ok := errors.AsType[*manifest.Error](manifest.New(runtime.DeepCopyJSON(content)).ValidateTypes()); ok {
			err = locatedErr.Err
		}
		return nil, nil, err
	}
	scheme.Default(object)
	if internal, err := scheme.UnsafeConvertToVersion(object, runtime.InternalGroupVersioner); err == nil {
		object = internal // Some kinds, such as Scale, have no internal version.
	}
	return object, unknownFields, nil
}

// encode returns object in the version of k, as a webhook receives it.
func (k *kind) encode(object runtime.Object) (map[string]any, error) {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		return runtime.DeepCopyJSON(custom.Object), nil
	}
	versioned, err := scheme.UnsafeConvertToVersion(object, k.GroupVersion())
	if err != nil {
		return nil, err
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(versioned)
}

// newRequestContext returns ctx with the request attributes that strategies read.
func (k *kind) newRequestContext(ctx context.Context, namespace, subresource string) context.Context {
	return request.WithRequestInfo(request.WithNamespace(ctx, namespace), &request.RequestInfo{
		IsResourceRequest: true, APIGroup: k.Group, APIVersion: k.Version, Resource: k.resource.Resource, Subresource: subresource,
	})
}

// prepareCreate sets the fields that the API server sets on creation, and returns the validation errors of object.
func (k *kind) prepareCreate(ctx context.Context, object runtime.Object) []string {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return nil // The options of a CONNECT have no metadata.
	}
	metadata.SetUID(PlaceholderUID)
	metadata.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	if metadata.GetName() == "" && metadata.GetGenerateName() != "" {
		metadata.SetName(admission.GenerateName(metadata.GetGenerateName()))
	}
	if k.strategy != nil {
		return splitStatusError(rest.BeforeCreate(k.strategy, ctx, object))
	}
	validateName := func(name string, _ bool) []string { return content.IsPathSegmentPrefix(name) }
	isNamespaced := metadata.GetNamespace() != ""
	return formatErrors(validation.ValidateObjectMetaAccessor(metadata, isNamespaced, validateName, field.NewPath("metadata")))
}

func formatErrors[E error](errs []E) (messages []string) {
	for _, err := range errs {
		messages = append(messages, err.Error())
	}
	return messages
}

func (k *kind) prepareUpdate(ctx context.Context, subresource string, object, old runtime.Object) []string {
	strategy := k.getUpdateStrategy(subresource)
	if strategy == nil {
		copySystemFields(object, old)
		return nil
	}
	return splitStatusError(rest.BeforeUpdate(strategy, ctx, object, old))
}

// copySystemFields gives a custom object the uid and creation time of old, as rest.BeforeUpdate would.
func copySystemFields(object, old runtime.Object) {
	updated, isCustom := object.(*unstructured.Unstructured)
	stored, isStoredCustom := old.(*unstructured.Unstructured)
	if isCustom && isStoredCustom {
		updated.SetUID(cmp.Or(updated.GetUID(), stored.GetUID()))
		updated.SetCreationTimestamp(stored.GetCreationTimestamp())
	}
}

// getUpdateStrategy returns the strategy for subresource, or for the main resource if subresource is "".
func (k *kind) getUpdateStrategy(subresource string) rest.RESTUpdateStrategy {
	if subresource == "" {
		return k.strategy
	}
	return k.subresources[k.GroupKind().String()+"/"+subresource]
}

// splitStatusError returns one sorted message for each invalid field in err, or the message of err if it lists none.
func splitStatusError(err error) (messages []string) {
	if err == nil {
		return nil
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			messages = append(messages, strings.TrimPrefix(cause.Field+": ", "<nil>: ")+cause.Message)
		}
	}
	if messages == nil {
		return []string{err.Error()}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}
