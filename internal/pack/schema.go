package pack

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

const apiVersion = "tenantgate.dev/v1alpha1"

// SettingsSchema describes the settings file, for editors and for ParseSettings.
func (c Catalog) SettingsSchema() *spec.Schema {
	actions := []any{string(Deny), string(Warn), string(DryRun)}
	policies := map[string]spec.Schema{}
	for _, policy := range c.Policies() {
		allowed := actions
		if policy.WarnOnly {
			allowed = actions[1:]
		}
		policies[policy.Kind] = *spec.StringProperty().WithEnum(allowed...).WithDescription(policy.Description)
	}
	properties := map[string]spec.Schema{
		"apiVersion": *spec.StringProperty().WithEnum(apiVersion),
		"kind":       *spec.StringProperty().WithEnum("Settings"),
		"packs": *spec.ArrayProperty(spec.StringProperty().WithEnum(toAnySlice(c.Names())...)).WithMinItems(1).
			WithDescription("The packs to use. If omitted, a cluster keeps its installed packs, and check and test use all."),
		"enforcement": *spec.StringProperty().WithEnum(actions...).WithDefault(string(Deny)).
			WithDescription("The action taken on a violation."),
		"exclude": *spec.ArrayProperty(spec.StringProperty()).
			WithDescription("Globs, relative to this file's directory, for the files and directories that offline commands skip."),
		"exceptions": *spec.ArrayProperty(c.buildExceptionSchema()).WithDescription("Exemptions from policies, each with an optional expiry."),
		"policies":   *newClosedObjectSchema(policies).WithDescription("The enforcement of individual policies, by kind."),
	}
	for _, pack := range c.listSections() {
		properties[pack.Name] = *newClosedObjectSchema(pack.Settings).WithDescription(pack.Description)
	}
	return newClosedObjectSchema(properties).WithTitle("tenantgate settings")
}

// mapSlice returns convert applied to each of items. The result is never nil.
func mapSlice[T, U any](items []T, convert func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

func toAnySlice(names []string) []any {
	return mapSlice(names, func(name string) any { return name })
}

func newClosedObjectSchema(properties map[string]spec.Schema) *spec.Schema {
	return &spec.Schema{Type: []string{"object"}, Properties: properties, AdditionalProperties: &spec.SchemaOrBool{Allows: false}}
}

// formatValidators are the string formats that a pack.yaml may use in addition to those of OpenAPI.
var formatValidators = map[string]func(string) []string{
	"label-key":      content.IsLabelKey,
	"label-value":    content.IsLabelValue,
	"namespace-name": content.IsDNS1123Label,
	"label-value-or-*": func(value string) []string {
		if value == "*" {
			return nil
		}
		return content.IsLabelValue(value)
	},
	"date-or-time": func(value string) []string {
		if _, err := parseUntil(value); err != nil {
			return []string{"write it as 2027-03-01, or as 2027-03-01T18:00:00Z"}
		}
		return nil
	},
}

type formatRegistry struct{ strfmt.Registry }

func (r formatRegistry) ContainsName(name string) bool {
	return formatValidators[name] != nil || r.Registry.ContainsName(name)
}

func (r formatRegistry) Validates(name, value string) bool {
	if validateFormat := formatValidators[name]; validateFormat != nil {
		return len(validateFormat(value)) == 0
	}
	return r.Registry.Validates(name, value)
}

// validateSettings returns the validation error with the lowest line number, or nil.
func (c Catalog) validateSettings(document manifest.Document) error {
	if _, isMap := document.Value.(map[string]any); !isMap {
		return document.Origin.Errorf("settings must be a map")
	}
	schema := c.SettingsSchema()
	errs := validate.NewSchemaValidator(schema, nil, "", formatRegistry{strfmt.Default}).Validate(document.Value).Errors
	validationErrors := mapSlice(errs, func(err error) *manifest.Error { return locateError(document, schema, err) })
	if len(validationErrors) == 0 {
		return nil
	}
	return slices.MinFunc(validationErrors, func(a, b *manifest.Error) int {
		return cmp.Or(cmp.Compare(a.Origin.Line, b.Origin.Line), cmp.Compare(a.Error(), b.Error()))
	})
}

func locateError(document manifest.Document, schema *spec.Schema, err error) *manifest.Error {
	validationError, ok := errors.AsType[*openapierrors.Validation](err)
	if !ok {
		return &manifest.Error{Origin: document.Origin, Err: err}
	}
	path := strings.FieldsFunc(validationError.Name, func(r rune) bool { return strings.ContainsRune(".[]", r) })
	message := strings.Replace(validationError.Error(), " in body", "", 1)
	if key, isKey := validationError.Value.(string); isKey && validationError.Code() == openapierrors.UnallowedPropertyCode {
		parent := *schema
		for _, segment := range path {
			if parent.Items != nil {
				parent = *parent.Items.Schema
			} else {
				parent = parent.Properties[segment]
			}
		}
		properties := parent.Properties
		path = append(path, key)
		message = "unknown setting " + strings.Join(path, ".")
		if len(properties) > 0 {
			message += manifest.FindClosestName(key, slices.Sorted(maps.Keys(properties)))
		}
	} else if _, expectedType, isType := strings.Cut(message, " must be of type "); isType {
		expectedType, _, _ = strings.Cut(expectedType, ":")
		message = validationError.Name + ": " + formatTypeError(document.Field(path...).Value, expectedType)
	}
	return &manifest.Error{Origin: document.Origin.At(path...), Err: errors.New(message)}
}

// formatTypeError describes a type error of the validator, which also reports a format error as one.
func formatTypeError(value any, expectedType string) string {
	text, isString := value.(string)
	switch validateFormat := formatValidators[expectedType]; {
	case isString && validateFormat != nil:
		return manifest.FormatJSON(text) + " is not a valid " + expectedType + ": " + strings.Join(validateFormat(text), "; ")
	case validateFormat != nil || expectedType == "string":
		return "expected a string, got " + manifest.FormatJSON(value) + "; quote it"
	default:
		return "expected " + expectedType + ", got " + manifest.FormatJSON(value)
	}
}
