package mutators

import (
	"context"
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/readset"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// cachedMutation is the result of applying a list of mutators to the fields in their scopes.
type cachedMutation struct {
	fields     map[string]any // nil if they change nothing
	fired      []admission.Name
	violations []admission.Violation
	err        error
}

// findCacheable returns the candidates that match, sorted by name. isCacheable is true only if no mutation can change which
// of them match, and each writes a constant.
func (s *Set) findCacheable(review *admission.Review, candidates []*mutator) (matching []*mutator, isCacheable bool) {
	if review.Explain || review.DisableCache || review.NamespaceObject() == nil || s.changesKind {
		return nil, false
	}
	mutable := &types.Mutable{
		Object: &review.Object.Unstructured, Namespace: review.NamespaceObject(),
		Source: types.SourceTypeOriginal, Operation: review.Header.Operation,
	}
	for _, m := range candidates {
		matches, err := m.matchesObject(review, mutable)
		if err != nil || m.match.LabelSelector != nil || matches && !m.isConstant {
			return nil, false
		}
		if matches && !review.IsMutatorDisabled(m.name) {
			matching = append(matching, m)
		}
	}
	slices.SortFunc(matching, func(a, b *mutator) int { return a.name.Compare(b.name) })
	return matching, true
}

// mutateWithCache runs matching, a result of findCacheable, once for each distinct content of their scopes.
func (s *Set) mutateWithCache(ctx context.Context, review *admission.Review, matching []*mutator) (*manifest.Object, error) {
	if len(matching) == 0 {
		return nil, nil
	}
	before, names := newScopeExcerpt(review.Object, matching), make([]any, 0, 2*len(matching))
	for _, m := range matching {
		names = append(names, m.name.Kind, m.name.Name)
	}
	input := map[string]any{"mutators": names, "content": before.content}
	cached, cacheHit := s.cache.GetOrEvaluate(readset.Everything, input, func() (cachedMutation, readset.Reuse) {
		scratch, _ := admission.NewReview(review.Inventory, review.Request) // The same call succeeded for review.
		mutated, err := s.mutate(ctx, scratch, matching)
		result := cachedMutation{fired: scratch.Verdict.Fired, violations: scratch.Verdict.Violations, err: err}
		if mutated != nil {
			result.fields = newScopeExcerpt(mutated, matching).content
		}
		if err != nil || result.violations != nil { // Their messages contain the object's name.
			return result, readset.Never
		}
		return result, readset.SameDecision
	})
	review.Verdict.CountCacheHit(cacheHit)
	review.Verdict.Fired = append(review.Verdict.Fired, cached.fired...)
	review.Verdict.Violations = append(review.Verdict.Violations, cached.violations...)
	if cached.fields == nil {
		return nil, cached.err
	}
	return before.mergeIntoObject(runtime.DeepCopyJSON(cached.fields)), cached.err
}
