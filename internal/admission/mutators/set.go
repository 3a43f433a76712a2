// Package mutators runs Gatekeeper's mutators and ExpansionTemplates.
package mutators

import (
	"errors"
	"slices"
	"strings"

	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	mutationschema "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/schema"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/readset"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Set holds mutators, indexed so that the cost of a request does not grow with the number of tenants. The index only
// excludes mutators; Gatekeeper's matching decides on the rest.
type Set struct {
	all    []*mutator
	byKind map[schema.GroupVersionKind][]*mutator
	index  map[indexKey][]*mutator
	// changesKind is true if a mutator writes kind or apiVersion, which invalidates the index.
	changesKind bool
	expansions  []*expansionapi.ExpansionTemplate
	cache       readset.Cache[cachedMutation]
}

// indexKey selects the mutators of one kind with one namespace requirement.
type indexKey struct {
	kind        schema.GroupVersionKind
	requirement namespaceRequirement
}

var anyKind schema.GroupVersionKind

// namespaceRequirement is a name or a label that a namespace must have. The zero value matches every namespace.
type namespaceRequirement struct{ name, label, value string }

// Load returns the Set of the mutators in objects and the ExpansionTemplates in expansions. Unless isTrusted, it rejects any
// mutator that Gatekeeper would.
func Load(objects, expansions []*manifest.Object, isTrusted bool) (*Set, error) {
	all, err := parallel.Map(objects, func(object *manifest.Object) (*mutator, error) { return newMutator(object, isTrusted) })
	if err == nil && !isTrusted {
		err = checkConflicts(all)
	}
	if err != nil {
		return nil, err
	}
	set := &Set{all: all, byKind: map[schema.GroupVersionKind][]*mutator{}, index: map[indexKey][]*mutator{}}
	labelCounts := map[namespaceRequirement]int{}
	for _, m := range all {
		for _, label := range listRequiredLabels(m.match) {
			labelCounts[label]++
		}
	}
	for _, m := range all {
		set.addToIndex(m, findRequirements(m.match, labelCounts))
		set.changesKind = set.changesKind || slices.Equal(m.scope, []string{"kind"}) || slices.Equal(m.scope, []string{"apiVersion"})
	}
	return set, set.loadExpansions(expansions)
}

// ListPolicies returns the mutators in input order.
func (s *Set) ListPolicies() []admission.PolicyRef {
	return parallel.Each(s.all, func(m *mutator) admission.PolicyRef { return admission.PolicyRef{Name: m.name, Origin: m.origin} })
}

func (s *Set) addToIndex(m *mutator, requirements []namespaceRequirement) {
	var kinds []schema.GroupVersionKind
	for _, applyTo := range m.applyTo {
		kinds = append(kinds, applyTo.Flatten()...)
	}
	if m.applyTo == nil {
		kinds = append(kinds, anyKind)
	}
	for _, kind := range kinds {
		s.byKind[kind] = append(s.byKind[kind], m)
		for _, required := range requirements {
			s.index[indexKey{kind, required}] = append(s.index[indexKey{kind, required}], m)
		}
	}
}

func listRequiredLabels(criteria *match.Match) []namespaceRequirement {
	var labels []namespaceRequirement
	if criteria.NamespaceSelector != nil {
		for label, value := range criteria.NamespaceSelector.MatchLabels {
			labels = append(labels, namespaceRequirement{label: label, value: value})
		}
	}
	return labels
}

// findRequirements returns requirements of which a namespace must satisfy one to match criteria. Of several labels, it picks
// the one with the lowest count in labelCounts.
func findRequirements(criteria *match.Match, labelCounts map[namespaceRequirement]int) []namespaceRequirement {
	var names []namespaceRequirement
	for _, name := range criteria.Namespaces {
		if !strings.Contains(string(name), "*") {
			names = append(names, namespaceRequirement{name: string(name)})
		}
	}
	if len(names) > 0 && len(names) == len(criteria.Namespaces) {
		return names
	}
	if labels := listRequiredLabels(criteria); len(labels) > 0 {
		rarest := slices.MinFunc(labels, func(a, b namespaceRequirement) int { return labelCounts[a] - labelCounts[b] })
		return []namespaceRequirement{rarest}
	}
	return []namespaceRequirement{{}}
}

// findCandidates returns the mutators that could match one of kinds in namespace, possibly with duplicates. If namespace is
// nil, it filters by kind only.
func (s *Set) findCandidates(namespace *corev1.Namespace, kinds ...schema.GroupVersionKind) []*mutator {
	if s.changesKind {
		return s.all
	}
	var candidates []*mutator
	for _, kind := range append(kinds, anyKind) {
		if namespace == nil || len(s.byKind[kind]) == 0 {
			candidates = append(candidates, s.byKind[kind]...)
			continue
		}
		candidates = append(candidates, s.index[indexKey{kind, namespaceRequirement{}}]...)
		candidates = append(candidates, s.index[indexKey{kind, namespaceRequirement{name: namespace.Name}}]...)
		for label, value := range namespace.Labels {
			candidates = append(candidates, s.index[indexKey{kind, namespaceRequirement{label: label, value: value}}]...)
		}
	}
	return candidates
}

// checkConflicts rejects mutators whose locations imply conflicting schemas. Gatekeeper would disable all of them, and
// report that only in their status.
func checkConflicts(all []*mutator) error {
	schemas := mutationschema.New()
	for _, m := range all {
		withSchema, ok := m.Mutator.(mutationschema.MutatorWithSchema)
		if !ok {
			continue
		}
		err := schemas.Upsert(withSchema)
		if conflict, ok := errors.AsType[mutationschema.ErrConflictingSchema](err); ok {
			return m.origin.Errorf("mutators %s conflict: they disagree on a list's key, or on whether a field is a list, "+
				"so Gatekeeper would apply none of them", describeMutators(all, conflict.Conflicts))
		} else if err != nil {
			return m.origin.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

func describeMutators(all []*mutator, isSelected map[types.ID]bool) string {
	var names []string
	for _, m := range all {
		if isSelected[m.ID()] {
			names = append(names, m.name.String()+" ("+m.origin.String()+")")
		}
	}
	return strings.Join(names, " and ")
}
