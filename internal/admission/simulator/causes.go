package simulator

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// attributeViolations sets Causes on each API server violation of verdict that disappears when request is repeated without
// certain mutators. An incomplete trial attributes nothing.
func (s *Simulator) attributeViolations(ctx context.Context, request admission.Request, verdict *admission.Verdict) {
	if len(verdict.Fired) == 0 || !slices.ContainsFunc(verdict.Violations, isAttributable) {
		return
	}
	request.Explain, request.Tracer = false, nil
	search := &causeSearch{
		fired:    slices.Compact(slices.SortedFunc(slices.Values(verdict.Fired), admission.Name.Compare)),
		original: selectAttributable(verdict.Violations),
		runTrial: func(disabled []admission.Name) trial { return s.runTrial(ctx, request, disabled) },
	}
	for i, violation := range verdict.Violations {
		if !isAttributable(violation) {
			continue
		}
		if causes := search.findCauses(violation); len(causes) > 0 {
			verdict.Violations[i].Causes = causes
			verdict.Violations[i].Message += " (caused by " + joinNames(causes) + ")"
		}
	}
}

// trial is the result of the API server's stages with some mutators disabled.
type trial struct {
	violations []admission.Violation
	// isComplete is false if an error, a failed mutator or an undecodable object prevented validation.
	isComplete bool
}

func (s *Simulator) runTrial(ctx context.Context, request admission.Request, disabled []admission.Name) trial {
	review, err := admission.NewReview(s.inventory, request)
	if err != nil {
		return trial{}
	}
	review.DisabledMutators = disabled
	call, err := s.runUntilValidation(ctx, review)
	return trial{
		violations: selectAttributable(review.Verdict.Violations),
		isComplete: err == nil && call != nil && call.Attributes != nil,
	}
}

// causeSearch attributes the original violations of one request to the mutators that fired.
type causeSearch struct {
	fired    []admission.Name
	original []admission.Violation
	runTrial func(disabled []admission.Name) trial
	trials   parallel.OnceMap[string, trial]
}

// findCauses returns the mutators that violation depends on: each one whose removal alone clears it or, if several
// are each sufficient, a minimal set whose joint removal does.
func (s *causeSearch) findCauses(violation admission.Violation) []admission.Name {
	isClearedWithout := func(disabled ...admission.Name) bool {
		result, _ := s.trials.GetOrCompute(joinNames(disabled), func() (trial, error) { return s.runTrial(disabled), nil })
		return result.isComplete && !s.containsViolation(result, violation)
	}
	if !isClearedWithout(s.fired...) {
		return nil
	}
	necessary := slices.DeleteFunc(slices.Clone(s.fired), func(name admission.Name) bool { return !isClearedWithout(name) })
	if len(necessary) > 0 {
		return necessary
	}
	causes := s.fired
	for _, candidate := range s.fired {
		remaining := slices.DeleteFunc(slices.Clone(causes), func(name admission.Name) bool { return name == candidate })
		if isClearedWithout(remaining...) {
			causes = remaining
		}
	}
	return causes
}

// containsViolation reports whether result has violation, either as it is or reworded. A message changes when it
// quotes a mutated value, or lists several errors of which a mutator adds or removes one.
func (s *causeSearch) containsViolation(result trial, violation admission.Violation) bool {
	return containsMessage(result.violations, violation) || slices.ContainsFunc(result.violations, func(other admission.Violation) bool {
		return getCheckKey(other) == getCheckKey(violation) && !containsMessage(s.original, other)
	})
}

func containsMessage(violations []admission.Violation, violation admission.Violation) bool {
	message := removeIndexes(violation.Message)
	return slices.ContainsFunc(violations, func(other admission.Violation) bool {
		return other.Constraint == violation.Constraint && removeIndexes(other.Message) == message
	})
}

// getCheckKey identifies the check that found violation: a plugin, or a field's path and its type of error.
func getCheckKey(violation admission.Violation) string {
	if violation.Constraint != apiserver.ServerSource {
		return violation.Constraint
	}
	parts := strings.SplitN(removeIndexes(violation.Message), ": ", 3)
	return strings.Join(parts[:min(len(parts), 2)], ": ")
}

// isAttributable reports whether violation is a denial by the API server, or a warning about a pruned field.
func isAttributable(violation admission.Violation) bool {
	return violation.Kind == admission.Invalid &&
		(violation.Action == admission.Deny || strings.HasPrefix(violation.Message, "unknown field"))
}

func selectAttributable(violations []admission.Violation) []admission.Violation {
	return slices.DeleteFunc(slices.Clone(violations), func(v admission.Violation) bool { return !isAttributable(v) })
}

var listIndexPattern = regexp.MustCompile(`\[\d+\]`)

// removeIndexes keeps a message the same when a mutator inserts a list item before the invalid one.
func removeIndexes(message string) string { return listIndexPattern.ReplaceAllString(message, "[]") }

func joinNames(names []admission.Name) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	return strings.Join(texts, ", ")
}
