package mutators

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// excerpt holds the fields of an object that a list of mutators can read or write. Gatekeeper copies and compares its input
// several times, which for a complete Pod costs far more than the mutation.
type excerpt struct {
	object  *manifest.Object
	content map[string]any
}

// newExcerpt returns the fields of object that Gatekeeper needs to match and apply mutators.
func newExcerpt(object *manifest.Object, mutators []*mutator) excerpt {
	e := excerpt{object, map[string]any{"apiVersion": object.Object["apiVersion"], "kind": object.Object["kind"]}}
	for _, field := range []string{"name", "generateName", "namespace"} {
		e.copyField("metadata", field)
	}
	if match.IsNamespace(object) || slices.ContainsFunc(mutators, func(m *mutator) bool { return m.match.LabelSelector != nil }) {
		e.copyField("metadata", "labels")
	}
	return e.addScopes(mutators)
}

// newScopeExcerpt returns only the fields of object that mutators can write.
func newScopeExcerpt(object *manifest.Object, mutators []*mutator) excerpt {
	return excerpt{object, map[string]any{}}.addScopes(mutators)
}

func (e excerpt) addScopes(mutators []*mutator) excerpt {
	for _, m := range mutators {
		if len(m.scope) == 2 {
			e.copyField(m.scope[0], m.scope[1])
		}
	}
	// Top-level fields are added last, because copyField writes to the maps that are already in content.
	for _, m := range mutators {
		if len(m.scope) != 1 {
			continue
		}
		if value, exists := e.object.Object[m.scope[0]]; exists {
			e.content[m.scope[0]] = value
		}
	}
	return e
}

// copyField adds field of topField, such as spec.tolerations, to the excerpt.
func (e excerpt) copyField(topField, field string) {
	value, exists := e.object.Object[topField]
	source, isMap := value.(map[string]any)
	if !isMap {
		if exists {
			e.content[topField] = value
		}
		return
	}
	copied, _ := e.content[topField].(map[string]any)
	if copied == nil {
		copied = map[string]any{}
		e.content[topField] = copied
	}
	if child, exists := source[field]; exists {
		copied[field] = child
	}
}

// mergeIntoObject returns a copy of the complete object with the excerpt replaced by mutated.
func (e excerpt) mergeIntoObject(mutated map[string]any) *manifest.Object {
	result := manifest.New(maps.Clone(e.object.Object))
	result.Origin = e.object.Origin
	for topField, value := range mutated {
		object, _ := e.object.Object[topField].(map[string]any)
		copied, _ := e.content[topField].(map[string]any)
		if fields, isMap := value.(map[string]any); isMap && len(copied) < len(object) {
			merged := maps.Clone(object)
			maps.Copy(merged, fields)
			value = merged
		}
		result.Object[topField] = value
	}
	return result
}
