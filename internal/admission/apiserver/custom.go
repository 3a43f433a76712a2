package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/crdserverscheme"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

var crdKind = apiextensions.Kind("CustomResourceDefinition")

// applyCRD applies the last supplied CRD for k, if there is one. It returns an error if that CRD is invalid.
func (s *Server) applyCRD(k *kind) error {
	for _, object := range slices.Backward(s.byKind[crdKind]) {
		crdSpec := manifest.Document{Value: object.Object}.Field("spec")
		if crdSpec.GetString("group") != k.Group || crdSpec.Field("names").GetString("kind") != k.Kind {
			continue
		}
		if err := k.configureFromCRD(object); err != nil {
			return fmt.Errorf("its CRD is invalid: %w", object.LocateError(err))
		}
		return nil
	}
	return nil
}

func decodeCRD(object *manifest.Object) (*apiextensions.CustomResourceDefinition, error) {
	definition := newBuiltInKind(object.GroupVersionKind())
	if definition == nil {
		return nil, errors.New(kube.FindUnservedReason(object.GroupVersionKind()))
	}
	decoded, _, err := definition.decode(object.Object)
	if err != nil {
		return nil, err
	}
	crd, ok := decoded.(*apiextensions.CustomResourceDefinition)
	switch {
	case !ok:
		return nil, errors.New("the CRD cannot be converted to the server's internal version")
	case crd.Spec.Scope != apiextensions.NamespaceScoped && crd.Spec.Scope != apiextensions.ClusterScoped:
		return nil, fmt.Errorf("spec.scope: expected Namespaced or Cluster, got %q", crd.Spec.Scope)
	case len(crd.Spec.Versions) == 0:
		return nil, errors.New("spec.versions: expected at least one version")
	}
	return crd, nil
}

func (k *kind) configureFromCRD(object *manifest.Object) (err error) {
	defer object.Origin.RecoverPanic(&err)
	crd, err := decodeCRD(object)
	if err != nil {
		return err
	}
	k.resource.Resource, k.unservedReason = crd.Spec.Names.Plural, ""
	for _, version := range crd.Spec.Versions {
		if version.Served {
			k.versions = append(k.versions, version.Name)
		}
	}
	if !slices.Contains(k.versions, k.Version) {
		served := cmp.Or(strings.Join(k.versions, ", "), "no version")
		k.unservedReason = fmt.Sprintf("the CRD %s serves %s, and not %s", crd.Name, served, k.Version)
		return nil
	}
	versionSchema, _ := apiextensions.GetSchemaForVersion(crd, k.Version) // fails only for an undeclared version
	hasSchema := versionSchema != nil && versionSchema.OpenAPIV3Schema != nil
	if !hasSchema && object.GroupVersionKind().Version == "v1beta1" {
		return nil // The schema was optional in that version.
	}
	if !hasSchema {
		return fmt.Errorf("version %s has no schema.openAPIV3Schema", k.Version)
	}
	if err := k.applySchema(crd, versionSchema.OpenAPIV3Schema); err != nil {
		// Compilation stops at an error in map order, whereas the CRD's validation lists all of them.
		definition := newBuiltInKind(object.GroupVersionKind())
		if messages := definition.prepareCreate(definition.newRequestContext(context.Background(), "", ""), crd); len(messages) > 0 {
			err = errors.New(messages[0])
		}
		return fmt.Errorf("compile the schema of version %s: %w", k.Version, err)
	}
	return nil
}

// applySchema configures k to decode, default and validate objects with the schema root.
func (k *kind) applySchema(crd *apiextensions.CustomResourceDefinition, root *apiextensions.JSONSchemaProps) error {
	structural, err := structuralschema.NewStructural(root)
	if err != nil {
		return err
	}
	validator, _, rootErr := validation.NewSchemaValidator(root)
	statusValidator, _, statusErr := validation.NewSchemaValidator(new(root.Properties["status"]))
	if err := cmp.Or(rootErr, statusErr, defaulting.PruneDefaults(structural)); err != nil {
		return err
	}
	subresources, _ := apiextensions.GetSubresourcesForVersion(crd, k.Version)
	subresources = cmp.Or(subresources, &apiextensions.CustomResourceSubresources{})
	strategy := customresource.NewStrategy(crdserverscheme.NewUnstructuredObjectTyper(), crd.Spec.Scope == apiextensions.NamespaceScoped,
		k.GroupVersionKind, validator, statusValidator, structural, subresources.Status, subresources.Scale, nil)
	k.strategy = strategy
	k.subresources = map[string]rest.RESTUpdateStrategy{k.GroupKind().String() + "/status": customresource.NewStatusStrategy(strategy)}
	k.decode = func(content map[string]any) (runtime.Object, []string, error) {
		return decodeCustom(content, structural)
	}
	k.getSchema = sync.OnceValue(func() *spec.Schema { return k.addMetadataSchema(structural.ToKubeOpenAPI()) })
	k.getConverter = sync.OnceValue(func() managedfields.TypeConverter {
		converter, _ := managedfields.NewTypeConverter(map[string]*spec.Schema{k.Kind: k.getSchema()}, false)
		return converter
	})
	return nil
}

func decodeCustom(content map[string]any, structural *structuralschema.Structural) (runtime.Object, []string, error) {
	content = runtime.DeepCopyJSON(content)
	pruneOptions := structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	prunedPaths := pruning.PruneWithOptions(content, structural, true, pruneOptions)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, structural)
	coerceOptions := objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true}
	fieldErr, metadataPaths := objectmeta.CoerceWithOptions(nil, content, structural, true, coerceOptions)
	if fieldErr != nil {
		// Coercion stops at an error in map order, whereas validation lists all of them.
		if fieldErrors := objectmeta.Validate(context.Background(), nil, content, structural, false); len(fieldErrors) > 0 {
			fieldErr = slices.MinFunc(fieldErrors, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
		}
		return nil, nil, fieldErr
	}
	defaulting.Default(content, structural)
	var unknownFields []string
	for _, path := range slices.Concat(metadataPaths, prunedPaths) {
		unknownFields = append(unknownFields, fmt.Sprintf("unknown field %q", path))
	}
	return &unstructured.Unstructured{Object: content}, unknownFields, nil
}

// addMetadataSchema adds apiVersion, kind and metadata to root, since a CRD need not declare them.
func (k *kind) addMetadataSchema(root *spec.Schema) *spec.Schema {
	for name, property := range buildSchema(reflect.TypeFor[metav1.PartialObjectMetadata]()).Properties {
		root.SetProperty(name, property)
	}
	root.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": k.Group, "version": k.Version, "kind": k.Kind}})
	return root
}
