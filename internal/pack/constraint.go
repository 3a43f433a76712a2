package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// podKinds is the only match variable that is not a setting. It expands to Pod and every built-in workload.
const podKinds = "$podKinds"

var constraintVersion = schema.GroupVersion{Group: "constraints.gatekeeper.sh", Version: "v1beta1"}

func (p *Policy) buildConstraint(values map[string]any, enforcement Enforcement, exceptions map[string]any) *manifest.Object {
	// The rules read workload templates directly. A user's ExpansionTemplate would pass them Pods that were not mutated.
	match := map[string]any{"source": "Original"}
	for field, value := range p.Match {
		match[field] = substituteVariables(value, values)
	}
	spec := map[string]any{"enforcementAction": string(enforcement), "match": match}
	parameters := map[string]any{}
	maps.Copy(parameters, exceptions)
	for _, name := range p.Parameters {
		if value, isSet := values[name]; isSet {
			parameters[name] = toJSONValue(value)
		}
	}
	if len(parameters) > 0 {
		spec["parameters"] = parameters
	}
	return manifest.New(map[string]any{
		"apiVersion": constraintVersion.String(),
		"kind":       p.Kind,
		"metadata":   map[string]any{"name": p.Constraint},
		"spec":       spec,
	})
}

// substituteVariables returns a copy of value in which each key or string $name is replaced by values[name].
func substituteVariables(value any, values map[string]any) any {
	switch value := value.(type) {
	case map[string]any:
		result := make(map[string]any, len(value))
		for key, child := range value {
			replaced := substituteVariables(child, values)
			if text, _ := child.(string); key == "expression" && strings.HasPrefix(text, "$") {
				replaced = formatCELLiteral(replaced)
			}
			result[fmt.Sprint(substituteVariables(key, values))] = replaced
		}
		return result
	case []any:
		return mapSlice(value, func(child any) any { return substituteVariables(child, values) })
	case string:
		if value == podKinds {
			return MatchPodKinds()
		}
		if name, isVariable := strings.CutPrefix(value, "$"); isVariable {
			return toJSONValue(values[name])
		}
	}
	return value
}

func listVariables(value any) []string {
	var names []string
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			names = slices.Concat(names, listVariables(key), listVariables(child))
		}
	case []any:
		names = slices.Concat(mapSlice(value, listVariables)...)
	case string:
		if name, isVariable := strings.CutPrefix(value, "$"); isVariable && value != podKinds {
			names = append(names, name)
		}
	}
	return names
}

// MatchPodKinds returns a constraint's match.kinds for Pods, the built-in workloads and extraKinds.
func MatchPodKinds(extraKinds ...schema.GroupKind) []any {
	byGroup := map[string][]any{"": {"Pod"}}
	for _, workload := range kube.Workloads {
		byGroup[workload.Group] = append(byGroup[workload.Group], workload.Kind)
	}
	for _, kind := range extraKinds {
		if !slices.Contains(byGroup[kind.Group], any(kind.Kind)) {
			byGroup[kind.Group] = append(byGroup[kind.Group], kind.Kind)
		}
	}
	var kinds []any
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		kinds = append(kinds, map[string]any{"apiGroups": []any{group}, "kinds": byGroup[group]})
	}
	return kinds
}
