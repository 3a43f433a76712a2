package mutators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"github.com/google/uuid"
	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// mutationRun is Gatekeeper's mutation system, loaded with the mutators that could match one request.
type mutationRun struct {
	*admission.Review
	set        *Set
	system     *mutation.System
	tracked    map[*mutator]*trackedMutator
	matchErr   error
	hasChanged bool
}

func (s *Set) newRun(review *admission.Review, candidates []*mutator) (*mutationRun, error) {
	options := mutation.SystemOpts{NewUUID: func() uuid.UUID { return uuid.Nil }}
	var providers []string
	for _, m := range candidates {
		if m.provider != "" {
			providers = append(providers, m.provider)
		}
	}
	if len(providers) > 0 {
		if err := configureProviders(review, &options, providers); err != nil {
			return nil, err
		}
	}
	run := &mutationRun{Review: review, set: s, system: mutation.NewSystem(options), tracked: map[*mutator]*trackedMutator{}}
	for _, m := range candidates {
		if run.tracked[m] != nil || review.IsMutatorDisabled(m.name) {
			continue
		}
		run.tracked[m] = &trackedMutator{mutator: m, run: run}
		if err := run.system.Upsert(run.tracked[m]); err != nil {
			return nil, err
		}
	}
	return run, nil
}

// Mutate returns the review's object after the mutating webhook, or nil if the webhook changes nothing or denies the
// request.
func (s *Set) Mutate(ctx context.Context, review *admission.Review) (*manifest.Object, error) {
	candidates := s.findCandidates(review.NamespaceObject(), review.Object.GroupVersionKind())
	if len(candidates) == 0 && !review.Explain {
		return nil, nil
	}
	if matching, isCacheable := s.findCacheable(review, candidates); isCacheable {
		return s.mutateWithCache(ctx, review, matching)
	}
	return s.mutate(ctx, review, candidates)
}

func (s *Set) mutate(ctx context.Context, review *admission.Review, candidates []*mutator) (*manifest.Object, error) {
	run, err := s.newRun(review, candidates)
	if err != nil {
		return nil, err
	}
	before := newExcerpt(review.Object, candidates)
	mutable, err := run.newMutable(before)
	if err != nil {
		return nil, err
	}
	_, err = run.system.Mutate(ctx, mutable)
	var mutated *manifest.Object
	switch {
	case errors.Is(err, mutation.ErrNotConverging):
		return nil, run.newConvergenceError()
	case run.matchErr != nil || review.ProviderErr != nil:
		return nil, cmp.Or(run.matchErr, review.ProviderErr)
	case err != nil:
		run.recordFailure(err)
	case run.hasChanged:
		restoreIntegers(mutable.Object.Object)
		mutated = before.mergeIntoObject(mutable.Object.Object)
	}
	if review.Explain {
		run.addSteps(cmp.Or(mutated, review.Object))
	}
	return mutated, nil
}

func (r *mutationRun) newMutable(fields excerpt) (*types.Mutable, error) {
	mutable := &types.Mutable{
		Object:    (&unstructured.Unstructured{Object: fields.content}).DeepCopy(),
		Namespace: r.NamespaceObject(),
		Username:  r.Header.UserInfo.Username,
		Source:    types.SourceTypeOriginal,
		Operation: r.Header.Operation,
	}
	if match.IsNamespace(r.Object) {
		mutable.Namespace = &corev1.Namespace{}
		return mutable, r.Object.DecodeInto(mutable.Namespace)
	}
	return mutable, nil
}

var mutationIDPattern = regexp.MustCompile(`^mutation 0{8}[-0]+ for `)

// recordFailure records the denial with which the webhook responds to the error of a mutator or its provider.
func (r *mutationRun) recordFailure(err error) {
	r.Verdict.Violations = append(r.Verdict.Violations, admission.Violation{
		Kind: admission.MutationFailed, Constraint: "mutation.gatekeeper.sh", Action: admission.Deny,
		Message: mutationIDPattern.ReplaceAllString(err.Error(), ""),
	})
}

func (r *mutationRun) newConvergenceError() error {
	isOscillating := map[types.ID]bool{}
	for _, m := range r.tracked {
		isOscillating[m.ID()] = m.changeCount > 1
	}
	return fmt.Errorf("mutation does not converge: %s keep changing the object", describeMutators(r.set.all, isOscillating))
}

// trackedMutator records the matches and changes of a mutator in one run. It exposes no schema, which makes Upsert cheap;
// Load has already checked for conflicts.
type trackedMutator struct {
	*mutator
	run         *mutationRun
	hasMatched  bool
	changeCount int
}

func (m *trackedMutator) DeepCopy() types.Mutator { return m }

func (m *trackedMutator) Matches(mutable *types.Mutable) (bool, error) {
	matches, err := m.matchesObject(m.run.Review, mutable)
	if err != nil {
		m.run.matchErr = err
	}
	m.hasMatched = m.hasMatched || matches
	return matches, err
}

// Mutate returns true only if the object changed, so that the system skips its slow comparison of the last two iterations.
func (m *trackedMutator) Mutate(mutable *types.Mutable) (bool, error) {
	before, _, _ := unstructured.NestedFieldNoCopy(mutable.Object.Object, m.scope...)
	before = unversioned.DeepCopyWithPlaceholders(&unstructured.Unstructured{Object: map[string]any{"": before}}).Object[""]
	isApplied, err := m.mutator.Mutate(mutable)
	after, _, _ := unstructured.NestedFieldNoCopy(mutable.Object.Object, m.scope...)
	if isApplied && (after == nil || !reflect.DeepEqual(before, after)) {
		m.changeCount++
		m.run.hasChanged = true
		if m.changeCount == 1 {
			m.run.Verdict.Fired = append(m.run.Verdict.Fired, m.name)
		}
		return true, err
	}
	return false, err
}

// restoreIntegers converts each integral float64 in value to int64 in place, as the webhook's JSON round trip does.
func restoreIntegers(value any) any {
	switch typed := value.(type) {
	case float64:
		if integer := int64(typed); float64(integer) == typed {
			return integer
		}
	case map[string]any:
		for key, child := range typed {
			typed[key] = restoreIntegers(child)
		}
	case []any:
		for i, child := range typed {
			typed[i] = restoreIntegers(child)
		}
	}
	return value
}

func (r *mutationRun) addSteps(result *manifest.Object) {
	kind, operation := r.Object.GroupVersionKind(), r.Header.Operation
	for _, m := range r.set.all {
		step := admission.Step{Policy: m.name, Outcome: admission.Skipped}
		switch tracked := r.tracked[m]; {
		case tracked != nil && tracked.changeCount > 0:
			step.Outcome, step.Reason = admission.Fired, "wrote "+m.Path().String()
		case tracked != nil && tracked.hasMatched:
			step.Outcome, step.Reason = admission.Passed, "nothing to change, or a pathTest failed"
		case m.applyTo != nil && !match.AppliesGVKAndOperation(m.applyTo, kind, operation):
			step.Reason = fmt.Sprintf("applyTo does not cover %s of %s in %s", operation, kind.Kind, kind.GroupVersion())
		default:
			step.Reason = admission.ExplainMismatch(m.match, &match.Matchable{
				Object: &result.Unstructured, Namespace: r.NamespaceObject(), Source: types.SourceTypeOriginal,
			})
		}
		r.Verdict.Steps = append(r.Verdict.Steps, step)
	}
}

func (r *mutationRun) addExpansionSteps() {
	for _, m := range r.set.all {
		if tracked := r.tracked[m]; tracked != nil && tracked.changeCount > 0 {
			r.AddStep(m.name, admission.Fired, "wrote "+m.Path().String()+" (on an implied object)")
		}
	}
}
