package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// ListFailures returns a message for each difference between e and verdict. redactor may be nil.
func (e Expectation) ListFailures(verdict *admission.Verdict, redactor *redact.Redactor) []string {
	caseResult := &result.Case{}
	if e.Allowed != nil && *e.Allowed != verdict.Allowed() {
		failure := fmt.Sprintf("allowed: expected %t, got %t", *e.Allowed, verdict.Allowed())
		if verdict.SkipReason != "" {
			failure += ", since " + verdict.SkipReason
		}
		if e.Violations == nil {
			failure += harness.FormatList(verdict.Violations)
		}
		caseResult.Failures = append(caseResult.Failures, failure)
	}
	if mutated := len(verdict.Patch) > 0; e.Mutated != nil && *e.Mutated != mutated {
		caseResult.Failf("mutated: expected %t, got %t%s", *e.Mutated, mutated, harness.FormatList(verdict.Patch))
	}
	if e.Object != nil {
		for _, difference := range diffValues(nil, e.Object, verdict.Object.Object) {
			caseResult.Failf("%s", difference.formatMessage(redactor))
		}
	}
	if e.Stored != nil {
		for _, difference := range diffValues(nil, e.Stored, verdict.Stored.Object) {
			caseResult.Failf("%s", difference.formatMessage(redactor, "stored"))
		}
	}
	if e.Violations != nil {
		e.checkViolations(verdict.Violations, redactor, caseResult)
	}
	// A policy that fails to evaluate denies every request, which must not satisfy an expected denial.
	for _, violation := range verdict.Violations {
		isExpected := func(expected ExpectedViolation) bool { return expected.Message != "" && expected.matches(violation) }
		if violation.IsError && !slices.ContainsFunc(e.Violations, isExpected) {
			caseResult.Failf("%s/%s failed to evaluate: %s", violation.Kind, violation.Constraint, violation.Message)
		}
	}
	return caseResult.Failures
}

// IsEmpty reports whether e asserts nothing.
func (e Expectation) IsEmpty() bool {
	return e.Allowed == nil && e.Mutated == nil && len(e.Object)+len(e.Stored) == 0 && e.Violations == nil
}

// MatchViolations returns a maximum matching, as a map from an index of violations to an index of e.Violations.
func (e Expectation) MatchViolations(violations []admission.Violation) map[int]int {
	expectedIndexes := map[int]int{}
	// assign finds an augmenting path: it moves an earlier expectation to another violation that it also matches.
	var assign func(expectedIndex int, visited map[int]bool) bool
	assign = func(expectedIndex int, visited map[int]bool) bool {
		for i, violation := range violations {
			if visited[i] || !e.Violations[expectedIndex].matches(violation) {
				continue
			}
			visited[i] = true
			if previous, exists := expectedIndexes[i]; !exists || assign(previous, visited) {
				expectedIndexes[i] = expectedIndex
				return true
			}
		}
		return false
	}
	for expectedIndex := range e.Violations {
		assign(expectedIndex, map[int]bool{})
	}
	return expectedIndexes
}

func (e Expectation) checkViolations(violations []admission.Violation, redactor *redact.Redactor, caseResult *result.Case) {
	expectedIndexes := e.MatchViolations(violations)
	matchedIndexes := slices.Collect(maps.Values(expectedIndexes))
	for expectedIndex, expected := range e.Violations {
		if !slices.Contains(matchedIndexes, expectedIndex) {
			expected.Message = redactor.RedactText(expected.Message)
			if expected.Details != nil {
				expected.Details, _ = redactor.RedactJSON(expected.Details).(map[string]any)
			}
			caseResult.Failf("missing violation: %s", manifest.FormatJSON(expected))
		}
	}
	for i, violation := range violations {
		if _, exists := expectedIndexes[i]; exists {
			continue
		}
		failure := "unexpected violation: " + violation.String()
		if slices.ContainsFunc(e.Violations, func(expected ExpectedViolation) bool { return expected.Details != nil }) {
			failure += "\n  details: " + manifest.FormatJSON(violation.Details)
		}
		caseResult.Failures = append(caseResult.Failures, failure)
	}
}

func (e ExpectedViolation) matches(violation admission.Violation) bool {
	violation = violation.Unredacted()
	return (e.Kind == "" || e.Kind == violation.Kind) &&
		(e.Constraint == "" || e.Constraint == violation.Constraint) &&
		(e.Action == "" || e.Action == violation.Action) &&
		strings.Contains(violation.Message, e.Message) &&
		(e.Details == nil || len(diffValues(nil, e.Details, violation.Details)) == 0)
}

// fieldDifference is a field whose actual value is not the expected one. A nil value means that it is absent.
type fieldDifference struct {
	path             []string
	expected, actual any
}

// formatMessage describes d, with pathPrefix before its path.
func (d fieldDifference) formatMessage(redactor *redact.Redactor, pathPrefix ...string) string {
	return fmt.Sprintf("%s: expected %s, got %s", manifest.FormatFieldPath(slices.Concat(pathPrefix, d.path)),
		formatValue(redactor.RedactField(d.path, d.expected)), formatValue(redactor.RedactField(d.path, d.actual)))
}

// diffValues returns the fields of expected, at path, that are missing or different in actual.
func diffValues(path []string, expected, actual any) []fieldDifference {
	var differences []fieldDifference
	switch expected := expected.(type) {
	case map[string]any:
		// An empty map would otherwise assert nothing.
		if fields, ok := actual.(map[string]any); (ok || actual == nil) && len(expected) > 0 {
			for _, key := range slices.Sorted(maps.Keys(expected)) {
				differences = append(differences, diffValues(append(slices.Clip(path), key), expected[key], fields[key])...)
			}
			return differences
		}
	case []any:
		if items, ok := actual.([]any); ok && len(items) == len(expected) {
			for i := range expected {
				differences = append(differences, diffValues(append(slices.Clip(path), fmt.Sprint(i)), expected[i], items[i])...)
			}
			return differences
		}
	}
	if manifest.FormatJSON(expected) == manifest.FormatJSON(actual) {
		return nil
	}
	return []fieldDifference{{path, expected, actual}}
}

func formatValue(value any) string {
	if value == nil {
		return "nothing"
	}
	return manifest.FormatJSON(value)
}
