package rego_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite"
)

// A fallback policy enforces its constraint's rule while Gatekeeper is down, so the two must agree on every table
// case that both evaluate, with and without mutation.
func TestFallbackPoliciesAgreeWithTheirConstraints(t *testing.T) {
	plan, err := suite.Load([]string{"../testdata"}, suite.Options{})
	requireNoError(t, err)
	agreementCounts := map[native.FallbackPolicy]map[bool]int{}
	for _, file := range plan.Files {
		if file.Table == nil || file.Table.Policies != nil {
			continue
		}
		for _, c := range file.Table.Cases {
			verdicts, fallbacks, err := file.Table.AdmitWithFallbackPolicies(t.Context(), c)
			requireNoError(t, err)
			for _, fallback := range fallbacks {
				if agreementCounts[fallback] == nil {
					agreementCounts[fallback] = map[bool]int{}
				}
				for _, verdict := range verdicts {
					if c.Skip || !isEvaluatedByBoth(verdict, fallback) {
						continue
					}
					rego, cel := filterViolations(verdict, fallback.ConstraintKind, ""), filterViolations(verdict, fallback.Kind, fallback.Name.Name)
					hasError := slices.ContainsFunc(cel, func(v admission.Violation) bool { return v.IsError })
					// A partial fallback policy must still deny what only a mutator would have fixed.
					mayMiss := fallback.Partial && filterViolations(verdicts[0], fallback.ConstraintKind, "") != nil || omitsNodePort(verdict.Stored)
					if cel == nil && rego != nil && mayMiss {
						continue
					}
					if hasError || (rego == nil) != (cel == nil) || rego != nil && rego[0].Action != cel[0].Action {
						t.Errorf("%s: %s:\n  %s finds %q\n  %s finds %q", c.Origin, c.Name, fallback.ConstraintKind, rego, fallback.Name.Name, cel)
					}
					agreementCounts[fallback][cel != nil]++
				}
			}
		}
	}
	for fallback, counts := range agreementCounts {
		t.Logf("%s: both deny %d requests and admit %d", fallback.Name.Name, counts[true], counts[false])
	}
	if len(agreementCounts) == 0 {
		t.Error("the library has no fallback policy")
	}
}

// isEvaluatedByBoth is false for a request that the API server rejects before admission.
func isEvaluatedByBoth(verdict *admission.Verdict, fallback native.FallbackPolicy) bool {
	return slices.Contains(verdict.Matched, fallback.Name) &&
		slices.ContainsFunc(verdict.Matched, func(name admission.Name) bool { return name.Kind == fallback.ConstraintKind }) &&
		!slices.ContainsFunc(filterViolations(verdict, admission.Invalid, ""), func(v admission.Violation) bool { return v.Action == admission.Deny })
}

func filterViolations(verdict *admission.Verdict, kind, name string) (found []admission.Violation) {
	for _, violation := range verdict.Violations {
		if violation.Kind == kind && (name == "" || violation.Constraint == name) {
			found = append(found, violation)
		}
	}
	return found
}

// omitsNodePort reports whether object is a Service for which the API server would allocate a node port before admission.
func omitsNodePort(object *manifest.Object) bool {
	var service corev1.Service
	if object == nil || !object.Is("", "Service") || object.DecodeInto(&service) != nil || service.Spec.Type == corev1.ServiceTypeClusterIP {
		return false
	}
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.NodePort == 0 }) ||
		service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && service.Spec.HealthCheckNodePort == 0
}
