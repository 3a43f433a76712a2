package table

import (
	"context"
	"errors"
	"slices"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
)

// AdmitWithFallbackPolicies evaluates c, a case of the built-in library, with the API server's stages, regardless of
// t.Server. It returns the verdicts with and without mutation. Each has the violations of both a fallback policy and
// its constraint.
func (t *Table) AdmitWithFallbackPolicies(ctx context.Context, c *Case) ([]*admission.Verdict, []native.FallbackPolicy, error) {
	sim, err := t.loadSimulator(c.Environment, simulatorKey{t.harness.Engines[0], true})
	if err != nil || c.Request.Point != admission.Webhook {
		return nil, nil, err
	}
	var verdicts []*admission.Verdict
	request := c.Request
	request.ReportAllFallbacks, request.GatekeeperDown = true, false
	for _, request.SkipMutation = range []bool{false, true} {
		verdict, err := sim.Admit(ctx, request)
		if _, missing := errors.AsType[*admission.MissingNamespaceError](err); missing {
			continue // The case's own verdict did not depend on the Namespace.
		} else if err != nil {
			return nil, nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, sim.Native.ListFallbackPolicies(), nil
}

// recordFallbackCoverage records the native policies that fire for c. If c cannot be evaluated, it records none.
func (t *Table) recordFallbackCoverage(ctx context.Context, c *Case) {
	_, _ = t.loadSimulator(t.Environment, simulatorKey{t.harness.Engines[0], true})
	verdicts, _, _ := t.AdmitWithFallbackPolicies(ctx, c)
	for _, verdict := range verdicts {
		nativePolicies := slices.DeleteFunc(verdict.Fired, func(name admission.Name) bool {
			return name.Kind != native.Validating && name.Kind != native.Mutating
		})
		t.harness.Recorder.RecordVerdict(&admission.Verdict{Fired: nativePolicies})
	}
}
