package pack

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// LintIgnore is the annotation that disables lint rules for one object.
const LintIgnore = "tenantgate.dev/lint-ignore"

// buildTemplate depends on no setting, so every build shares its result.
func (p *Policy) buildTemplate() *manifest.Object {
	annotations := map[string]any{
		"description":                    p.Description,
		"metadata.gatekeeper.sh/title":   p.Title,
		"metadata.gatekeeper.sh/version": p.Version,
	}
	if p.LintIgnore != "" {
		annotations[LintIgnore] = p.LintIgnore
	}
	if len(p.Sync) > 0 {
		annotations["metadata.gatekeeper.sh/requires-sync-data"] = p.formatSyncRequirements()
	}
	template := manifest.New(map[string]any{
		"apiVersion": "templates.gatekeeper.sh/v1",
		"kind":       "ConstraintTemplate",
		"metadata":   map[string]any{"name": strings.ToLower(p.Kind), "annotations": annotations},
		"spec": map[string]any{
			"crd": map[string]any{"spec": map[string]any{
				"names":      map[string]any{"kind": p.Kind},
				"validation": map[string]any{"openAPIV3Schema": p.buildParameterSchema()},
			}},
			"targets": []any{map[string]any{
				"target": "admission.k8s.gatekeeper.sh",
				"code":   []any{map[string]any{"engine": "Rego", "source": p.buildSource()}},
			}},
		},
	})
	template.SetLabels(BuildLabels(p.Pack.Name))
	template.Origin = manifest.Origin{File: Item{Pack: p.Pack.Name, Stage: StageTemplates, Object: template}.Path()}
	return template
}

func (p *Policy) buildSource() map[string]any {
	code := make([]any, len(p.Modules))
	for i, module := range p.Modules {
		_, text := module.splitHeader()
		code[i] = ExpandTabs(text)
	}
	source := map[string]any{"version": "v1", "rego": code[0]}
	if len(code) > 1 {
		source["libs"] = code[1:]
	}
	return source
}

// ExpandTabs indents Rego with spaces. YAML would write text with tabs as one escaped string.
func ExpandTabs(text string) string {
	return indentation.ReplaceAllStringFunc(text, func(tabs string) string { return strings.ReplaceAll(tabs, "\t", "  ") })
}

var indentation = regexp.MustCompile(`\n\t+`)

// buildParameterSchema includes each default, so that a hand-written constraint that omits a parameter does not disable the policy.
func (p *Policy) buildParameterSchema() map[string]any {
	properties := map[string]any{
		"exceptions":        map[string]any{"type": "string", "description": "A header line, then a line for each excepted namespace. tenantgate writes it from its settings."},
		"exceptionPatterns": map[string]any{"type": "string", "description": "The same for names that have a *."},
	}
	for _, name := range p.Parameters {
		schema, isSetting := p.Pack.Settings[name]
		if !isSetting {
			schema = p.Pack.Computed[name]
		}
		schema.Default = p.Pack.resolveAlias(name, schema.Default)
		properties[name] = convertToCRDSchema(toJSONValue(schema))
	}
	return map[string]any{"type": "object", "properties": properties, "default": map[string]any{}}
}

// convertToCRDSchema removes from schema the keywords that only the settings validator supports.
func convertToCRDSchema(schema any) any {
	if fields, ok := schema.(map[string]any); ok {
		if format, _ := fields["format"].(string); formatValidators[format] != nil {
			delete(fields, "format")
		}
		if isAllowed, ok := fields["additionalProperties"].(bool); ok && !isAllowed {
			delete(fields, "additionalProperties")
		}
		for _, child := range fields {
			convertToCRDSchema(child)
		}
	}
	return schema
}

// formatSyncRequirements returns quoted JSON, the format that `gator sync test` reads.
func (p *Policy) formatSyncRequirements() string {
	requirements := mapSlice(p.Sync, func(kind SyncedKind) string {
		return fmt.Sprintf(`[{"groups": [%q], "versions": [%q], "kinds": [%q]}]`, kind.Group, kind.Version, kind.Kind)
	})
	return `"[` + strings.Join(requirements, ", ") + `]"`
}

// toJSONValue deep-copies a JSON-encodable value into maps, slices and int64s.
func toJSONValue(value any) any {
	var decoded any
	encoded, err := json.Marshal(value)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		panic(err)
	}
	return decoded
}
