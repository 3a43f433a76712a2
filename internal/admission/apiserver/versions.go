package apiserver

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	apiadmission "k8s.io/apiserver/pkg/admission"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// NewObjectInterfaces returns the interfaces with which a native policy creates, defaults and converts objects.
func (s *Server) NewObjectInterfaces() apiadmission.ObjectInterfaces {
	c := objectConverter{s}
	return &apiadmission.RuntimeObjectInterfaces{
		ObjectCreater: c, ObjectTyper: scheme, ObjectDefaulter: c, ObjectConvertor: c, EquivalentResourceMapper: c,
	}
}

// GetTypeConverter returns the converter that defines how an ApplyConfiguration merges the lists of gvk.
func (s *Server) GetTypeConverter(gvk schema.GroupVersionKind) managedfields.TypeConverter {
	return s.getKind(gvk).getConverter()
}

// Run implements patch.TypeConverterManager. It does nothing, because schemas never change.
func (*Server) Run(context.Context) {}

// objectConverter extends scheme to custom kinds, for which it runs no conversion webhook.
type objectConverter struct{ *Server }

func (objectConverter) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	if scheme.Recognizes(gvk) {
		return scheme.New(gvk)
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(gvk)
	return object, nil
}

func (c objectConverter) Default(object runtime.Object) {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok {
		scheme.Default(object)
		return
	}
	if decoded, _, err := c.getKind(custom.GroupVersionKind()).decode(custom.Object); err == nil {
		_ = c.Convert(decoded, custom, nil)
	}
}

func (c objectConverter) Convert(in, out, _ any) (err error) {
	source, isUnstructured := in.(*unstructured.Unstructured)
	if target, ok := out.(*unstructured.Unstructured); ok && isUnstructured {
		version := target.GetAPIVersion()
		target.Object = runtime.DeepCopyJSON(source.Object)
		target.SetAPIVersion(version)
		return nil
	}
	if isUnstructured {
		in, _, err = c.getKind(source.GroupVersionKind()).decode(source.Object)
		if err != nil {
			return err
		}
	}
	return scheme.Convert(in, out, nil)
}

func (c objectConverter) ConvertToVersion(in runtime.Object, version runtime.GroupVersioner) (runtime.Object, error) {
	if _, ok := in.(*unstructured.Unstructured); ok {
		return in, nil
	}
	return scheme.ConvertToVersion(in, version)
}

func (objectConverter) ConvertFieldLabel(kind schema.GroupVersionKind, label, value string) (string, string, error) {
	return scheme.ConvertFieldLabel(kind, label, value)
}

// findKind returns the kind of resource, or nil. Policies query only a request's resource, which getKind has registered.
func (c objectConverter) findKind(resource schema.GroupResource) *kind {
	stored, _ := c.resources.Load(resource)
	k, _ := stored.(*kind)
	return k
}

func (c objectConverter) EquivalentResourcesFor(resource schema.GroupVersionResource, subresource string) []schema.GroupVersionResource {
	var resources []schema.GroupVersionResource
	if k := c.findKind(resource.GroupResource()); k != nil && len(k.versions) > 1 && (subresource == "" || subresource == "status") {
		for _, version := range k.versions {
			resources = append(resources, resource.GroupResource().WithVersion(version))
		}
	}
	return resources
}

func (c objectConverter) KindFor(resource schema.GroupVersionResource, _ string) schema.GroupVersionKind {
	return c.findKind(resource.GroupResource()).GroupKind().WithVersion(resource.Version)
}

// ConvertToRequestedVersion returns the content of object, which a policy may have matched in another version, in the
// request's version.
func (c *Call) ConvertToRequestedVersion(object runtime.Object) (map[string]any, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	version := object.GetObjectKind().GroupVersionKind()
	if err != nil || version == c.kind.GroupVersionKind {
		return runtime.DeepCopyJSON(content), err
	}
	return convertContent(content, c.Server.getKind(version), c.kind)
}

// ConvertVersion returns object in another served version of its kind.
func (s *Server) ConvertVersion(object *manifest.Object, target schema.GroupVersionKind) (*manifest.Object, error) {
	content, err := convertContent(object.Object, s.getKind(object.GroupVersionKind()), s.getKind(target))
	if err != nil {
		return nil, fmt.Errorf("convert %s to %s: %w", object.Title(), target.Version, err)
	}
	converted := manifest.New(content)
	converted.Origin = object.Origin
	return converted, nil
}

// convertContent changes only the apiVersion of a custom resource, since no conversion webhook runs.
func convertContent(content map[string]any, source, target *kind) (map[string]any, error) {
	if target.unservedReason != "" {
		return nil, errors.New(target.unservedReason)
	}
	decoded, _, err := source.decode(content)
	if err != nil {
		return nil, err
	}
	converted, err := target.encode(decoded)
	if err == nil {
		converted["apiVersion"] = target.GroupVersion().String()
	}
	return converted, err
}
