package apiserver

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// ResolveSchema returns the OpenAPI schema of a built-in kind, or of one whose CRD was supplied.
func (s *Server) ResolveSchema(gvk schema.GroupVersionKind) (*spec.Schema, error) {
	if resolved := s.getKind(gvk).getSchema(); resolved != nil {
		return resolved, nil
	}
	return nil, resolver.ErrSchemaNotFound
}

// buildSchema derives the OpenAPI schema of t by reflection. Kubernetes' generated definitions would add 4 MB of source, and
// the configuration types of every other component.
func buildSchema(t reflect.Type) *spec.Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := reflect.New(t).Interface().(type) {
	case interface{ OpenAPIV3OneOfTypes() []string }:
		return enableExtension(&spec.Schema{}, "x-kubernetes-int-or-string")
	case *[]byte:
		return new(spec.Schema).Typed("string", "byte")
	case interface {
		OpenAPISchemaType() []string
		OpenAPISchemaFormat() string
	}:
		if names := value.OpenAPISchemaType(); len(names) == 1 {
			return new(spec.Schema).Typed(names[0], value.OpenAPISchemaFormat())
		}
	}
	switch t.Kind() {
	case reflect.String:
		return spec.StringProperty()
	case reflect.Bool:
		return spec.BooleanProperty()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return spec.Int64Property()
	case reflect.Float64:
		return spec.Float64Property()
	case reflect.Slice:
		return spec.ArrayProperty(buildSchema(t.Elem()))
	case reflect.Map:
		return spec.MapProperty(buildSchema(t.Elem()))
	default:
	}
	objectSchema := new(spec.Schema).Typed("object", "")
	// JSONSchemaProps is the only recursive type.
	if t.Kind() != reflect.Struct || t.Name() == "JSONSchemaProps" || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return enableExtension(objectSchema, "x-kubernetes-preserve-unknown-fields")
	}
	objectSchema.Properties = map[string]spec.Schema{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			maps.Copy(objectSchema.Properties, buildSchema(field.Type).Properties)
		} else if name != "" && name != "-" {
			objectSchema.Properties[name] = *buildSchema(field.Type)
		}
	}
	return objectSchema
}

func enableExtension(objectSchema *spec.Schema, extension string) *spec.Schema {
	objectSchema.AddExtension(extension, true)
	return objectSchema
}
