package simulator

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

const (
	// maxDefinitionCount bounds the different definitions of one object that are compared. Each needs a Simulator.
	maxDefinitionCount = 32
	// maxListedCount bounds the objects, and the files of each, that an AmbiguousError names.
	maxListedCount = 5
)

// AmbiguousError reports that a verdict depends on which of the different definitions of an object is stored.
type AmbiguousError struct {
	duplicates []*record
	// hasTooMany is true if the definitions exceed maxDefinitionCount and were not compared.
	hasTooMany bool
}

func (e *AmbiguousError) Error() string {
	var objects []string
	for _, duplicate := range e.duplicates {
		objects = append(objects, describeRecord(duplicate))
	}
	if e.hasTooMany {
		return fmt.Sprintf("the verdict may depend on an object with more than %d different definitions: %s",
			maxDefinitionCount, objects[0])
	}
	return "the verdict depends on which definition is stored of " + joinTruncated(objects, ", and of ")
}

// describeRecord returns text such as "Namespace shop: a.yaml:1 or b.yaml:1".
func describeRecord(r *record) string {
	var origins []string
	for _, d := range r.definitions {
		origin := d.Origin.String()
		if d.Origin.Overlay != "" {
			origin += " in " + d.Origin.Overlay
		}
		origins = append(origins, origin)
	}
	slices.Sort(origins)
	first := r.definitions[0]
	name := strings.TrimPrefix(first.GetNamespace()+"/"+first.GetName(), "/")
	return first.GetKind() + " " + name + ": " + joinTruncated(origins, " or ")
}

func joinTruncated(items []string, separator string) string {
	if len(items) > maxListedCount {
		items = append(items[:maxListedCount:maxListedCount], fmt.Sprintf("%d more", len(items)-maxListedCount))
	}
	return strings.Join(items, separator)
}

// variant selects one definition of every object: the one at definitionIndex for a record whose id&mask is value,
// and otherwise the first. The zero value selects the first of all.
type variant struct {
	definitionIndex int
	mask, value     uint64
}

// overrides reports whether v selects another definition of r than the first.
func (v variant) overrides(r *record) bool {
	return v.definitionIndex > 0 && v.definitionIndex < len(r.definitions) && r.id&v.mask == v.value
}

func (v variant) selectAll(records []*record) []definition {
	selected := make([]definition, len(records))
	for i, r := range records {
		selected[i] = r.definitions[0]
		if v.overrides(r) {
			selected[i] = r.definitions[v.definitionIndex]
		}
	}
	return selected
}

// comparisonPlan is the duplicates that a request could read, and the variants that exercise them.
type comparisonPlan struct {
	duplicates []*record
	variants   []variant
}

// newComparisonPlan covers every definition of each duplicate and, for any two duplicates, every choice between the
// first and the nth definition of each. All combinations would be exponential; splitting the duplicates on each bit
// of their ids takes a logarithmic number of variants, which all requests share.
func newComparisonPlan(duplicates []*record) (*comparisonPlan, error) {
	plan := &comparisonPlan{duplicates: duplicates}
	var definitionCount int
	var differingBits uint64
	for _, duplicate := range duplicates {
		if len(duplicate.definitions) > maxDefinitionCount {
			return nil, &AmbiguousError{duplicates: []*record{duplicate}, hasTooMany: true}
		}
		definitionCount = max(definitionCount, len(duplicate.definitions))
		differingBits |= duplicate.id ^ duplicates[0].id
	}
	for index := 1; index < definitionCount; index++ {
		candidates := []variant{{definitionIndex: index}}
		for bit := uint64(1); bit != 0; bit <<= 1 {
			if differingBits&bit != 0 {
				candidates = append(candidates, variant{index, bit, 0}, variant{index, bit, bit})
			}
		}
		changedSets := [][]*record{nil}
		for _, candidate := range candidates {
			changed := plan.listChanged(candidate)
			if !slices.ContainsFunc(changedSets, func(set []*record) bool { return slices.Equal(set, changed) }) {
				changedSets = append(changedSets, changed)
				plan.variants = append(plan.variants, candidate)
			}
		}
	}
	return plan, nil
}

func (p *comparisonPlan) listChanged(v variant) []*record {
	return slices.DeleteFunc(slices.Clone(p.duplicates), func(r *record) bool { return !v.overrides(r) })
}

// findCauses returns the duplicates that explain why the verdict changes under differing and not under agreeing.
func (p *comparisonPlan) findCauses(differing, agreeing []variant) []*record {
	var smallest []*record
	for _, v := range differing {
		changed := p.listChanged(v)
		causes := slices.DeleteFunc(slices.Clone(changed), func(r *record) bool {
			return slices.ContainsFunc(agreeing, func(other variant) bool {
				return other.definitionIndex == v.definitionIndex && other.overrides(r)
			})
		})
		if len(causes) > 0 {
			return causes
		}
		if smallest == nil || len(changed) < len(smallest) {
			smallest = changed
		}
	}
	return smallest // no single duplicate changes the verdict
}

// variantSet evaluates requests under the other definitions of duplicate objects. It is safe for concurrent use.
type variantSet struct {
	base          *store
	loadSimulator func(variant) (*Simulator, error)
	// getCandidateKinds returns the kinds that have duplicates, or that may once they are decoded.
	getCandidateKinds func() []schema.GroupKind
	// getLocalDuplicates returns by namespace the duplicates whose scope is ownNamespaceRequests.
	getLocalDuplicates func() map[string][]*record
	simulators         parallel.OnceMap[variant, *Simulator]
	plans              parallel.OnceMap[planKey, *comparisonPlan]
}

// planKey identifies a set of duplicates: those of some kinds, and the local ones of a namespace.
type planKey struct{ kinds, namespace string }

func newVariantSet(base *store, loadSimulator func(variant) (*Simulator, error)) *variantSet {
	s, index := &variantSet{base: base, loadSimulator: loadSimulator}, base.index
	s.getCandidateKinds = sync.OnceValue(func() []schema.GroupKind {
		return slices.DeleteFunc(slices.Clone(index.kinds), func(kind schema.GroupKind) bool {
			entry := index.byKind[kind]
			return !entry.mayHavePending && len(entry.resolve().duplicates) == 0
		})
	})
	s.getLocalDuplicates = sync.OnceValue(func() map[string][]*record {
		byNamespace := map[string][]*record{}
		for _, kind := range index.kinds {
			if index.dependencies[kind] != ownNamespaceRequests {
				continue
			}
			for _, duplicate := range index.byKind[kind].resolve().duplicates {
				namespace := duplicate.definitions[0].GetNamespace()
				if kind == namespaceKind {
					namespace = duplicate.definitions[0].GetName()
				}
				byNamespace[namespace] = append(byNamespace[namespace], duplicate)
			}
		}
		return byNamespace
	})
	return s
}

// checkVerdict returns an AmbiguousError if request gets another verdict under other definitions.
func (s *variantSet) checkVerdict(ctx context.Context, request admission.Request, verdict *admission.Verdict) error {
	plan, err := s.findPlan(request.Namespace(), verdict)
	if plan == nil {
		return err
	}
	request.Explain, request.Tracer = false, nil
	var differing, agreeing []variant
	for _, v := range plan.variants {
		sim, err := s.simulators.GetOrCompute(v, func() (*Simulator, error) { return s.loadSimulator(v) })
		if err != nil {
			return err
		}
		other, err := sim.evaluate(ctx, request)
		if err != nil {
			return err
		}
		if isSameOutcome(verdict, other) {
			agreeing = append(agreeing, v)
		} else {
			differing = append(differing, v)
		}
	}
	if len(differing) == 0 {
		return nil
	}
	return &AmbiguousError{duplicates: plan.findCauses(differing, agreeing)}
}

// findPlan returns the plan for a request in namespace that got verdict, or nil if it can read no duplicate.
func (s *variantSet) findPlan(namespace string, verdict *admission.Verdict) (*comparisonPlan, error) {
	index := s.base.index
	var kinds []schema.GroupKind
	local := s.getLocalDuplicates()[namespace]
	mayMatchOthers := len(local) > 0
	for _, kind := range s.getCandidateKinds() {
		// Rego has not read a kind that is still undecoded.
		if entry := index.byKind[kind]; entry.isResolved.Load() && len(entry.resolve().duplicates) > 0 {
			kinds = append(kinds, kind)
			mayMatchOthers = mayMatchOthers || index.dependencies[kind] == allRequests
		}
	}
	if len(kinds) == 0 {
		return nil, nil
	}
	kinds = slices.DeleteFunc(kinds, func(kind schema.GroupKind) bool {
		return !s.canAffect(kind, verdict.Matched, mayMatchOthers)
	})
	local = slices.DeleteFunc(slices.Clone(local), func(r *record) bool {
		return slices.Contains(kinds, r.definitions[0].GroupVersionKind().GroupKind())
	})
	if len(kinds)+len(local) == 0 {
		return nil, nil
	}
	key := planKey{kinds: fmt.Sprint(kinds)}
	if len(local) > 0 {
		key.namespace = namespace
	}
	return s.plans.GetOrCompute(key, func() (*comparisonPlan, error) {
		duplicates := local
		for _, kind := range kinds {
			duplicates = append(duplicates, index.byKind[kind].resolve().duplicates...)
		}
		return newComparisonPlan(duplicates)
	})
}

// canAffect reports whether any object of kind, in any namespace, can affect a request. The request matched the
// policies in matched; with mayMatchOthers, it may match any in another variant.
func (s *variantSet) canAffect(kind schema.GroupKind, matched []admission.Name, mayMatchOthers bool) bool {
	scope := s.base.index.dependencies[kind]
	if scope == allRequests {
		return true
	}
	for name, reads := range s.base.getReads() {
		// A local dependency changes how the objects that Rego reads in its namespace are stored.
		isRead := scope == ownNamespaceRequests || reads.Includes(kind)
		if isRead && (mayMatchOthers || slices.Contains(matched, name)) {
			return true
		}
	}
	return false
}

// isSameOutcome reports whether a and b both deny, or both admit with the same patch and the same warning policies.
func isSameOutcome(a, b *admission.Verdict) bool {
	if !a.Allowed() || !b.Allowed() {
		return a.Allowed() == b.Allowed()
	}
	return reflect.DeepEqual(a.Patch, b.Patch) && slices.Equal(listActions(a), listActions(b))
}

func listActions(verdict *admission.Verdict) []string {
	var actions []string
	for _, violation := range verdict.Violations {
		actions = append(actions, violation.Action+" "+violation.Kind+"/"+violation.Constraint)
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}
