package lint

import (
	"reflect"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/parser"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/tester"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
)

// checkCompetingAssigns reports each pair of Assigns whose result depends only on the order of their names.
func (l *linter) checkCompetingAssigns() {
	assigns := slices.DeleteFunc(slices.Clone(l.mutators), func(m *mutator) bool { return m.GetKind() != "Assign" })
	forEachPair(assigns, func(earlier, later *mutator) {
		// Gatekeeper runs them in the order of their names.
		if earlier.GetName() > later.GetName() {
			earlier, later = later, earlier
		}
		if earlier.GetName() == later.GetName() || !hasOverlappingLocation(earlier, later) || areCoordinated(earlier, later) {
			return
		}
		l.runRecovering(later.Object, func() {
			if example, found := findCommonTarget(earlier, later); found && !assignSameValue(earlier, later) {
				l.addFinding(CompetingAssigns, later.Object, later.Origin.At("spec", "location"),
					"it and %s (%s) set %s to different values on %s, and only their names decide which wins; narrow a match",
					earlier.Title(), earlier.Origin, later.Location, example)
			}
		})
	})
}

// forEachPair visits each pair of mutators, except pairs that require different values of one attribute, such as a label.
func forEachPair(mutators []*mutator, visit func(a, b *mutator)) {
	groupsByAttribute := map[string]map[string][]*mutator{}
	var splitAttribute string
	for _, m := range mutators {
		for attribute, value := range m.getRequiredValues() {
			if groupsByAttribute[attribute] == nil {
				groupsByAttribute[attribute] = map[string][]*mutator{}
			}
			groupsByAttribute[attribute][value] = append(groupsByAttribute[attribute][value], m)
			if len(groupsByAttribute[attribute]) > len(groupsByAttribute[splitAttribute]) {
				splitAttribute = attribute
			}
		}
	}
	if len(groupsByAttribute[splitAttribute]) < 2 {
		for i, a := range mutators {
			for _, b := range mutators[:i] {
				visit(a, b)
			}
		}
		return
	}
	unconstrained := slices.DeleteFunc(slices.Clone(mutators), func(m *mutator) bool {
		_, isConstrained := m.getRequiredValues()[splitAttribute]
		return isConstrained
	})
	forEachPair(unconstrained, visit)
	for _, group := range groupsByAttribute[splitAttribute] {
		forEachPair(group, visit)
		for _, a := range group {
			for _, b := range unconstrained {
				visit(a, b)
			}
		}
	}
}

// getRequiredValues returns the attributes that have one fixed value in every object that m selects.
func (m *mutator) getRequiredValues() map[string]string {
	values := map[string]string{}
	if selector := m.Match.LabelSelector; selector != nil {
		for key, value := range selector.MatchLabels {
			values["label "+key] = value
		}
	}
	// A cluster-scoped object passes every namespace criterion.
	for _, entry := range m.ApplyTo {
		if slices.ContainsFunc(entry.Flatten(), func(kind schema.GroupVersionKind) bool { return !kube.HasPodSpec(kind.GroupKind()) }) {
			return values
		}
	}
	if names := m.Match.Namespaces; len(names) == 1 && !strings.Contains(string(names[0]), "*") {
		values["namespace"] = string(names[0])
	}
	if selector := m.Match.NamespaceSelector; selector != nil {
		for key, value := range selector.MatchLabels {
			values["namespace label "+key] = value
		}
	}
	return values
}

// hasOverlappingLocation reports whether the location of one mutator can equal or contain that of the other.
func hasOverlappingLocation(a, b *mutator) bool {
	for i := range min(len(a.nodes), len(b.nodes)) {
		left, leftIsList := a.nodes[i].(*parser.List)
		right, rightIsList := b.nodes[i].(*parser.List)
		if a.getFieldName(i) != b.getFieldName(i) || leftIsList && rightIsList && !left.Glob && !right.Glob && left.KeyValue != right.KeyValue {
			return false
		}
	}
	return true
}

// areCoordinated reports whether earlier and later are designed to write to the same location.
func areCoordinated(earlier, later *mutator) bool {
	external := later.Parameters.Assign.ExternalData
	readsEarlierValue := external != nil && external.DataSource != types.DataSourceUsername
	areExclusive := slices.ContainsFunc(earlier.Parameters.PathTests, func(a unversioned.PathTest) bool {
		return slices.ContainsFunc(later.Parameters.PathTests, func(b unversioned.PathTest) bool {
			return a.SubPath == b.SubPath && a.Condition != b.Condition
		})
	})
	// An override wins over a default in either order, and a default for a nested field refines that of its parent.
	return readsEarlierValue || areExclusive || earlier.isDefault() != later.isDefault() ||
		earlier.isDefault() && len(earlier.nodes) != len(later.nodes)
}

func (m *mutator) isDefault() bool {
	return slices.ContainsFunc(m.Parameters.PathTests, func(t unversioned.PathTest) bool { return t.Condition == tester.MustNotExist })
}

func assignSameValue(outer, inner *mutator) bool {
	if len(outer.nodes) > len(inner.nodes) {
		outer, inner = inner, outer
	}
	outerAssign, innerAssign := outer.Parameters.Assign, inner.Parameters.Assign
	if outerAssign.Value == nil || innerAssign.Value == nil {
		return len(outer.nodes) == len(inner.nodes) && reflect.DeepEqual(outerAssign, innerAssign)
	}
	return containsValue(outerAssign.Value.GetValue(), inner.nodes[len(outer.nodes):], innerAssign.Value.GetValue())
}

// containsValue reports whether value already has expected at the location that nodes describe.
func containsValue(value any, nodes []parser.Node, expected any) bool {
	if len(nodes) == 0 {
		return reflect.DeepEqual(value, expected)
	}
	if field, ok := nodes[0].(*parser.Object); ok {
		fields, _ := value.(map[string]any)
		return containsValue(fields[field.Reference], nodes[1:], expected)
	}
	selector, _ := nodes[0].(*parser.List)
	items, _ := value.([]any)
	isSelected := selector.Glob
	for _, item := range items {
		if fields, _ := item.(map[string]any); selector.Glob || reflect.DeepEqual(fields[selector.KeyField], selector.KeyValue) {
			isSelected = true
			if !containsValue(item, nodes[1:], expected) {
				return false
			}
		}
	}
	return isSelected
}

// findCommonTarget returns an object to which both a and b apply in one request.
func findCommonTarget(a, b *mutator) (example, bool) {
	for _, entry := range a.ApplyTo {
		for _, kind := range entry.Flatten() {
			for _, operation := range entry.EffectiveOperations() {
				if !match.AppliesGVKAndOperation(b.ApplyTo, kind, operation) {
					continue
				}
				if shared, found := findSharedExample(kind, a.matcher, b.matcher); found {
					return shared, true
				}
				break
			}
		}
	}
	return example{}, false
}
