package admission

import (
	"cmp"
	"slices"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

type (
	// Name identifies a constraint or a mutator.
	Name = result.Name
	// Violation is one finding of one policy.
	Violation = result.Violation
	// Step explains the outcome of one policy.
	Step = result.Step
)

// Enforcement actions.
const (
	Deny   = result.Deny
	Warn   = result.Warn
	DryRun = result.DryRun
)

// Outcome is the result of one policy for a request.
type Outcome = string

// The outcomes. A mutator fires by changing the object, and a constraint by finding a violation.
const (
	Skipped Outcome = "skipped"
	Passed  Outcome = "matched"
	Fired   Outcome = "fired"
)

// The kinds of the violations that do not come from a policy's rule.
const (
	// Invalid is a denial or a warning from the API server itself.
	Invalid = "Invalid"
	// MutationFailed and ExpansionFailed are errors in Gatekeeper, for which it denies the request.
	MutationFailed  = "MutationFailed"
	ExpansionFailed = "ExpansionFailed"
)

// GetPolicyName returns the kind and name of object.
func GetPolicyName(object *manifest.Object) Name {
	return Name{Kind: object.GetKind(), Name: object.GetName()}
}

// PolicyRef is the name and source location of a policy.
type PolicyRef struct {
	Name
	Origin manifest.Origin
}

// Verdict is the result of evaluating a request.
type Verdict struct {
	// Object is the request's object with the mutations of policies.
	Object *manifest.Object
	// Stored also has the API server's defaults. It is Object if the API server's stages do not run.
	Stored *manifest.Object
	// Patch turns the request's object into Object.
	Patch      []result.Change
	Violations []Violation
	// Matched are the validating policies that were evaluated.
	Matched []Name
	// Fired are the policies that changed the object or found a violation.
	Fired []Name
	// SkipReason is the reason why Gatekeeper did not evaluate the request, or "".
	SkipReason string

	// CacheHits counts the evaluations that a cached result replaced.
	CacheHits int
	// Steps and Prints are set if Request.Explain is true.
	Steps  []Step
	Prints []string
}

// AddViolation appends violation or, if it is a duplicate, keeps the stronger of the two actions.
func (v *Verdict) AddViolation(violation Violation) {
	i := slices.IndexFunc(v.Violations, func(existing Violation) bool {
		return existing.Kind == violation.Kind && existing.Constraint == violation.Constraint && existing.Message == violation.Message
	})
	if i < 0 {
		v.Violations = append(v.Violations, violation)
	} else if violation.Action == Deny || v.Violations[i].Action == DryRun {
		v.Violations[i].Action = violation.Action
	}
}

// Allowed reports whether the request is admitted.
func (v *Verdict) Allowed() bool {
	return !slices.ContainsFunc(v.Violations, func(v Violation) bool { return v.Action == Deny })
}

// Sort orders the violations by kind, constraint and message.
func (v *Verdict) Sort() {
	slices.SortStableFunc(v.Violations, func(a, b Violation) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Constraint, b.Constraint), cmp.Compare(a.Message, b.Message))
	})
}
