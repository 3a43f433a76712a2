package lint

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// parameterSchema is the schema of a template's parameters. The API server prunes undeclared ones.
type parameterSchema apiextensionsv1.JSONSchemaProps

// parseParameterSchema returns nil for a legacy schema, which preserves every parameter.
func parseParameterSchema(object *manifest.Object) *parameterSchema {
	var validation struct {
		Schema apiextensionsv1.JSONSchemaProps `json:"openAPIV3Schema"`
		Legacy *bool                           `json:"legacySchema"`
	}
	fields, _ := toDocument(object).Field("spec", "crd", "spec", "validation").Value.(map[string]any)
	err := manifest.New(fields).DecodeInto(&validation)
	isLegacy := object.GroupVersionKind().Version != "v1"
	if err != nil || *cmp.Or(validation.Legacy, &isLegacy) {
		return nil
	}
	return (*parameterSchema)(&validation.Schema)
}

func toDocument(object *manifest.Object) manifest.Document {
	return manifest.Document{Origin: object.Origin, Value: object.Object}
}

// getChild returns the schema of the field or item at segment. It returns nil and true if s does not constrain it.
func (s *parameterSchema) getChild(segment string) (child *parameterSchema, isDeclared bool) {
	if s == nil {
		return nil, true
	}
	if property, found := s.Properties[segment]; found {
		return (*parameterSchema)(&property), true
	}
	switch {
	case s.Items != nil:
		return (*parameterSchema)(s.Items.Schema), true
	case s.AdditionalProperties != nil:
		return (*parameterSchema)(s.AdditionalProperties.Schema), true
	}
	allowsUnknownFields := s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
	return nil, allowsUnknownFields || segment == anySegment || s.Type != "" && s.Type != "object"
}

// findUndeclared returns segments up to the first undeclared one and a spelling hint, or nil if all are declared.
func (s *parameterSchema) findUndeclared(segments []string) (invalidPath []string, hint string) {
	for i, segment := range segments {
		child, isDeclared := s.getChild(segment)
		if !isDeclared {
			if len(s.Properties) > 0 {
				hint = manifest.FindClosestName(segment, slices.Sorted(maps.Keys(s.Properties)))
			}
			return segments[:i+1], hint
		}
		s = child
	}
	return nil, ""
}

var celParameterPattern = regexp.MustCompile(`\bvariables\.params\.(\w+)\b(?:[^(]|$)`)

func (l *linter) checkParameterReads(t *template) {
	checkRead := func(root path, segments []string, origin manifest.Origin) {
		if invalidPath, hint := t.parameters.findUndeclared(segments); invalidPath != nil {
			l.addFinding(UndeclaredParameter, t.Object, origin,
				"%s is not in the template's schema, so no constraint can set it%s", extendPath(root, invalidPath...), hint)
		}
	}
	for _, r := range t.reads {
		if r.path.hasPrefix("input", "parameters") {
			checkRead(r.path[:2], r.path[2:], r.origin)
		}
	}
	for _, code := range toDocument(t.Object).Field("spec", "targets").Items()[0].Field("code").Items() {
		if code.GetString("engine") != "K8sNativeValidation" {
			continue
		}
		walkLeaves(code.Field("source"), nil, func(leaf manifest.Document, _ []string) {
			expression, _ := leaf.Value.(string)
			for _, found := range celParameterPattern.FindAllStringSubmatch(expression, -1) {
				checkRead(path{"variables", "params"}, found[1:], leaf.Origin)
			}
		})
	}
}

// checkParameterValues reports each parameter of c that none of templates declares, and returns true if there is none.
func (l *linter) checkParameterValues(c *constraint, templates []*template) (isDeclared bool) {
	isDeclared = true
	parameters := toDocument(c.Object).Field("spec", "parameters")
	walkLeaves(parameters, nil, func(_ manifest.Document, segments []string) {
		var invalidPath []string
		var hint string
		for _, t := range templates {
			invalidPath, hint = t.parameters.findUndeclared(segments)
			if invalidPath == nil {
				return
			}
		}
		if invalidPath != nil {
			isDeclared = false
			l.addFinding(UndeclaredParameter, c.Object, parameters.Origin.At(invalidPath...),
				"parameter %s is not in the template's schema, so it never reaches the policy%s", invalidPath[len(invalidPath)-1], hint)
		}
	})
	return isDeclared
}

// walkLeaves visits each scalar and each empty map or list.
func walkLeaves(document manifest.Document, segments []string, visit func(leaf manifest.Document, segments []string)) {
	fields, _ := document.Value.(map[string]any)
	items := document.Items()
	for name := range fields {
		walkLeaves(document.Field(name), append(slices.Clip(segments), name), visit)
	}
	for i, item := range items {
		walkLeaves(item, append(slices.Clip(segments), strconv.Itoa(i)), visit)
	}
	if len(fields)+len(items) == 0 {
		visit(document, segments)
	}
}
