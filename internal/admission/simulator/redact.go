package simulator

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// indexReadableSecrets indexes the inventory's Secrets, or returns nil if no policy can read them. A match in a
// message about another object is then a coincidence, and redacting it would only reveal the value.
func (s *Simulator) indexReadableSecrets() *redact.Index {
	objects := slices.Concat(s.supportingObjects, s.inventory.Objects)
	if !slices.ContainsFunc(objects, redact.IsSecret) || !s.canReadSecrets() {
		return nil
	}
	// A mutator may have given a stored Secret another value.
	return redact.NewIndex(slices.Concat(objects, s.inventory.Lister.ListObjects(secretKind)))
}

// canReadSecrets reports whether a policy can read a Secret other than the request's object: as the parameter of a
// native policy, or from Rego's data.inventory.
func (s *Simulator) canReadSecrets() bool {
	if findParameterKinds(s.suppliedPolicies)[secretKind] {
		return true
	}
	if s.store != nil {
		return s.store.isReadable(secretKind)
	}
	return includesKind(new(constraints.ReadAnalyzer).FindReads(s.Constraints), secretKind)
}

// NewRedactor returns the Redactor for text that is derived from request and verdict, which may be nil.
func (s *Simulator) NewRedactor(request admission.Request, verdict *admission.Verdict) *redact.Redactor {
	if verdict == nil {
		verdict = &admission.Verdict{}
	}
	return redact.New(s.getSecretIndex(), request.Object, request.OldObject, verdict.Object, verdict.Stored)
}

// redactVerdict redacts everything in verdict that a report shows, and returns err redacted. verdict.Object and
// verdict.Stored keep their values. verdict and err may be nil.
func (s *Simulator) redactVerdict(request admission.Request, verdict *admission.Verdict, err error) error {
	redactor := s.NewRedactor(request, verdict)
	if redactor != nil && verdict != nil {
		verdict.Patch = mapSlice(verdict.Patch, redactor.RedactChange)
		verdict.Violations = mapSlice(verdict.Violations, redactor.RedactViolation)
		verdict.Prints = mapSlice(verdict.Prints, redactor.RedactText)
		verdict.Steps = mapSlice(verdict.Steps, func(step admission.Step) admission.Step {
			step.Reason = redactor.RedactText(step.Reason)
			return step
		})
	}
	return redactor.RedactError(err)
}

// mapSlice returns a new slice, because items may be shared with a cache.
func mapSlice[T any](items []T, convert func(T) T) []T {
	converted := slices.Clone(items)
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
