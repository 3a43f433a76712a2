package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/parser"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// checkFields reports whether the output of m matches the schema of each kind in its applyTo, and adds a finding if not.
func (l *linter) checkFields(m *mutator) (matchesSchema bool) {
	output := m.buildOutput()
	for _, entry := range m.ApplyTo {
		for _, kind := range entry.Flatten() {
			switch rule, problem := findSchemaViolation(l.resolveSchema(kind), output, nil); rule {
			case UnknownField:
				l.addFinding(rule, m.Object, m.Origin.At("spec", "location"), "the API server drops what it writes to a %s: %s", kind.Kind, problem)
				return false
			case WrongType:
				l.addFinding(rule, m.Object, m.Origin.At("spec", "parameters"), "every %s that it changes is rejected: %s", kind.Kind, problem)
				return false
			default:
			}
		}
	}
	return true
}

// resolveSchema returns nil for a kind that is neither built in nor defined by a CRD in l.objects.
func (l *linter) resolveSchema(kind schema.GroupVersionKind) *spec.Schema {
	fields, _ := l.server.ResolveSchema(kind)
	return fields
}

// buildOutput returns the result of applying m to an empty object. Values that are unknown until run time are nil.
func (m *mutator) buildOutput() (value any) {
	switch parameters := toDocument(m.Object).Field("spec", "parameters"); {
	case m.GetKind() == "ModifySet":
		value = parameters.Field("values", "fromList").Value
	case m.GetKind() == "AssignImage" || m.Parameters.Assign.FromMetadata != nil:
		value = ""
	default:
		value = parameters.Field("assign", "value").Value
	}
	for _, node := range slices.Backward(m.nodes) {
		switch node := node.(type) {
		case *parser.Object:
			value = map[string]any{node.Reference: value}
		case *parser.List:
			value = []any{value, map[string]any{node.KeyField: node.KeyValue}}
		}
	}
	return value
}

// findSchemaViolation returns the rule that value violates and a message, or "". fieldPath is the path of value.
func findSchemaViolation(fields *spec.Schema, value any, fieldPath []string) (Rule, string) {
	if fields == nil || value == nil || len(fields.Type) != 1 {
		return "", ""
	}
	if actual, expected := getSchemaType(value), fields.Type[0]; actual != expected && (actual != "integer" || expected != "number") {
		return WrongType, fmt.Sprintf("%s is of type %s, and %.60s is of type %s",
			result.FormatFieldPath(fieldPath), expected, result.FormatJSON(value), actual)
	}
	items, _ := value.([]any)
	for i := 0; i < len(items) && fields.Items != nil; i++ {
		if rule, problem := findSchemaViolation(fields.Items.Schema, items[i], append(slices.Clip(fieldPath), "0")); rule != "" {
			return rule, problem
		}
	}
	entries, _ := value.(map[string]any)
	allowsUnknownFields, _ := fields.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var child *spec.Schema
		if property, isDeclared := fields.Properties[name]; isDeclared {
			child = &property
		} else if fields.AdditionalProperties != nil {
			child = fields.AdditionalProperties.Schema
		} else if !allowsUnknownFields {
			hint := manifest.FindClosestName(name, slices.Sorted(maps.Keys(fields.Properties)))
			return UnknownField, "there is no field " + result.FormatFieldPath(append(slices.Clip(fieldPath), name)) + hint
		}
		if rule, problem := findSchemaViolation(child, entries[name], append(slices.Clip(fieldPath), name)); rule != "" {
			return rule, problem
		}
	}
	return "", ""
}

func getSchemaType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	default:
		return "number"
	}
}

// checkTemplateSource reports each kind in e.ApplyTo that has no field at e.TemplateSource.
func (l *linter) checkTemplateSource(e *expansion) {
	var source any
	for _, name := range slices.Backward(strings.Split(e.TemplateSource, ".")) {
		source = map[string]any{name: source}
	}
	for _, entry := range e.ApplyTo {
		for _, kind := range entry.Flatten() {
			if rule, problem := findSchemaViolation(l.resolveSchema(kind), source, nil); rule != "" {
				l.addFinding(UnknownField, e.Object, e.Origin.At("spec", "templateSource"),
					"Gatekeeper cannot expand a %s, and so denies every one: %s", kind.Kind, problem)
			}
		}
	}
}
