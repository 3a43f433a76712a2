package diff

import (
	"reflect"
	"slices"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// comparison distinguishes changed violations from violations whose message was only reworded.
type comparison struct {
	// replacements holds the pairs of different policies that count as one.
	replacements []result.Replacement
	// hasSameCode reports whether the template of kind is the same on both sides.
	hasSameCode func(kind string) bool
}

// newComparison returns a comparison of the policies from and to, each of which is nil for the built-in library.
func newComparison(from, to []*manifest.Object, replacements []result.Replacement) comparison {
	before, after, isUnchanged := indexTemplateTargets(from), indexTemplateTargets(to), map[string]bool{}
	for kind, targets := range before {
		isUnchanged[kind] = reflect.DeepEqual(targets, after[kind])
	}
	return comparison{replacements, func(kind string) bool { return isUnchanged[kind] || from == nil && to == nil }}
}

func indexTemplateTargets(policies []*manifest.Object) map[string]any {
	targets := map[string]any{}
	for _, object := range policies {
		if spec := (manifest.Document{Value: object.Object}).Field("spec"); object.GetKind() == "ConstraintTemplate" {
			targets[spec.Field("crd", "spec", "names").GetString("kind")] = spec.Field("targets").Value
		}
	}
	return targets
}

// compareResults returns the difference between the results of an object and its Pod, or nil if there is none.
func (c comparison) compareResults(before, after []result.Object) *result.Difference {
	// A denied workload may have no result for its Pod, so only the common results are compared.
	commonCount := min(len(before), len(after))
	oldVerdict, newVerdict := combineResults(before[:commonCount]), combineResults(after[:commonCount])
	change := result.Difference{Before: combineResults(before), After: combineResults(after)}
	change.Removed, change.Added = c.subtractVerdict(oldVerdict, newVerdict), c.subtractVerdict(newVerdict, oldVerdict)
	if len(after) > commonCount {
		change.Added.Violations = append(change.Added.Violations, change.After.Violations[len(newVerdict.Violations):]...)
	}
	removed, added := change.Removed, change.Added
	switch {
	case change.Before.Allowed && !change.After.Allowed:
		change.Effect = result.NewlyDenied
	case !change.Before.Allowed && change.After.Allowed:
		change.Effect = result.NewlyAdmitted
	case len(removed.Violations)+len(added.Violations) > 0:
		change.Effect = result.OtherViolations
	case change.After.Allowed && len(removed.Patch)+len(removed.PodPatch)+len(added.Patch)+len(added.PodPatch) > 0:
		change.Effect = result.OtherMutations
	default:
		return nil
	}
	first := after[0]
	change.File, change.Line, change.Kind, change.Namespace, change.Name = first.File, first.Line, first.Kind, first.Namespace, first.Name
	return new(change)
}

func combineResults(results []result.Object) result.Verdict {
	verdict := result.Verdict{Allowed: true, Patch: results[0].Patch}
	for i, object := range results {
		verdict.Allowed = verdict.Allowed && object.Allowed
		for _, violation := range object.Violations {
			verdict.Violations = append(verdict.Violations, result.Problem{Violation: violation, InPod: i > 0})
		}
		if i > 0 {
			verdict.PodPatch = object.Patch
		}
	}
	return verdict
}

func (c comparison) subtractVerdict(a, b result.Verdict) result.Verdict {
	return result.Verdict{
		Violations: c.subtractViolations(a.Violations, b.Violations),
		Patch:      subtractPatch(a.Patch, b.Patch), PodPatch: subtractPatch(a.PodPatch, b.PodPatch),
	}
}

func subtractPatch(patch, other []result.Change) []result.Change {
	return slices.DeleteFunc(slices.Clone(patch), func(a result.Change) bool {
		return slices.ContainsFunc(other, func(b result.Change) bool {
			a, b := a.Unredacted(), b.Unredacted()
			return a.Op == b.Op && a.Path == b.Path && reflect.DeepEqual(a.Value, b.Value)
		})
	})
}

// subtractViolations returns the violations that have no counterpart in others.
func (c comparison) subtractViolations(violations, others []result.Problem) (missing []result.Problem) {
	for _, violation := range violations {
		counterparts := filterViolations(others, func(other result.Problem) bool { return c.isSamePolicy(violation, other) })
		if len(counterparts) == 0 || c.isAdditionalViolation(violation, violations, counterparts) {
			missing = append(missing, violation)
		}
	}
	return missing
}

// isSamePolicy reports whether a and b come from one policy, or from a policy and its replacement.
func (c comparison) isSamePolicy(a, b result.Problem) bool {
	isReplaced := slices.Contains(c.replacements, result.Replacement{Old: getPolicyName(a), New: getPolicyName(b)}) ||
		slices.Contains(c.replacements, result.Replacement{Old: getPolicyName(b), New: getPolicyName(a)})
	return a.Action == b.Action && a.InPod == b.InPod && a.IsError == b.IsError && (getPolicyName(a) == getPolicyName(b) || isReplaced)
}

// isAdditionalViolation reports whether violation is new although its policy also reported counterparts. It applies only to
// unchanged code, because changed code may report one problem in more messages or with different details.
func (c comparison) isAdditionalViolation(violation result.Problem, violations, counterparts []result.Problem) bool {
	hasOtherKind := func(counterpart result.Problem) bool { return counterpart.Kind != violation.Kind }
	if !c.hasSameCode(violation.Kind) || slices.ContainsFunc(counterparts, hasOtherKind) {
		return false
	}
	original := violation.Unredacted()
	hasSameDetails := func(other result.Problem) bool {
		return reflect.DeepEqual(original.Details, other.Unredacted().Details)
	}
	hasSameMessage := func(other result.Problem) bool { return original.Message == other.Unredacted().Message }
	siblings := filterViolations(violations, func(p result.Problem) bool { return c.isSamePolicy(violation, p) && hasSameDetails(p) })
	counterparts = filterViolations(counterparts, hasSameDetails)
	return len(siblings) > len(counterparts) && !slices.ContainsFunc(counterparts, hasSameMessage)
}

func getPolicyName(violation result.Problem) result.Name {
	return result.Name{Kind: violation.Kind, Name: violation.Constraint}
}

func filterViolations(violations []result.Problem, predicate func(result.Problem) bool) []result.Problem {
	return slices.DeleteFunc(slices.Clone(violations), func(violation result.Problem) bool { return !predicate(violation) })
}
