package check

import (
	"context"
	"slices"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// AllEngines selects the verdicts of CEL, as Gatekeeper does, and also reports where a template's Rego disagrees.
const AllEngines admission.Engine = "all"

func (j Job) newDualEngineEvaluator(ctx context.Context, set ObjectSet, loader *simulator.Loader) (*Evaluator, error) {
	j.Engine = admission.CEL
	e, err := j.NewEvaluator(ctx, set, loader)
	if err != nil || !e.Simulator.Constraints.HasBothEngines() {
		return e, err
	}
	j.Engine, j.Encode, j.Explain = admission.Rego, nil, false
	e.rego, err = j.NewEvaluator(ctx, set, loader)
	return e, err
}

// addEngineMismatches evaluates object with Rego, and adds a violation to celResults for each constraint that only
// one engine reports. It compares neither the messages nor their number.
func (e *Evaluator) addEngineMismatches(ctx context.Context, object *manifest.Object, celResults []result.Object) error {
	regoResults, err := e.rego.admitWithPod(ctx, object)
	// Only one of the engines may have a result for the workload's Pod.
	for i := range min(len(celResults), len(regoResults)) {
		cel, rego := celResults[i].Violations, regoResults[i].Violations
		celResults[i].Violations = slices.Concat(cel, findMismatches("Rego", rego, cel), findMismatches("CEL", cel, rego))
	}
	return err
}

func findMismatches(engine string, violations, others []result.Violation) (mismatches []result.Violation) {
	for _, v := range violations {
		// An evaluation error does not count as agreement with a violation.
		if !slices.ContainsFunc(others, func(o result.Violation) bool {
			return o.Kind == v.Kind && o.Constraint == v.Constraint && o.IsError == v.IsError
		}) {
			verb := map[bool]string{true: "denies", false: "reports"}[v.Action == result.Deny]
			v.Action, v.Message = result.EngineMismatch, "only the "+engine+" "+verb+" it: "+v.Message
			mismatches = append(mismatches, v)
		}
	}
	return mismatches
}
