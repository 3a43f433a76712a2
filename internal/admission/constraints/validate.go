// Package constraints runs Gatekeeper's ConstraintTemplates and constraints, in Rego and in CEL.
package constraints

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

var enforcementPoints = [...]string{
	admission.Webhook: util.WebhookEnforcementPoint,
	admission.Audit:   util.AuditEnforcementPoint,
	admission.Gator:   util.GatorEnforcementPoint,
}

// Validate evaluates the constraints on the request of parent, with object in place of the request's object.
func (s *Set) Validate(ctx context.Context, parent *admission.Review, object *manifest.Object) error {
	return (&review{Review: parent, set: s, object: object, oldObject: parent.OldObject, source: types.SourceTypeOriginal}).validate(ctx)
}

// ValidateImplied evaluates the constraints on implied, an object that the request's object expands to.
func (s *Set) ValidateImplied(ctx context.Context, parent *admission.Review, implied *expansion.Resultant) error {
	r := &review{
		Review: parent, set: s, object: manifest.New(implied.Obj.Object), source: types.SourceTypeGenerated,
		expansion: implied.TemplateName, actionOverride: implied.EnforcementAction,
	}
	if parent.Header.Operation == admissionv1.Delete {
		r.object, r.oldObject = nil, r.object
	}
	return r.validate(ctx)
}

func (r *review) validate(ctx context.Context) error {
	var applicable []*constraint
	for _, c := range r.set.constraints {
		isApplicable, err := r.isApplicable(c)
		if err != nil {
			return err
		}
		if isApplicable {
			applicable = append(applicable, c)
			// The first request would otherwise compile its templates one after another.
			c.template.warmUp.Do(func() { go r.selectProgram(c)() }) //nolint:errcheck // evaluate gets the same error
		}
	}
	for _, c := range applicable {
		violations, err := r.evaluate(ctx, c)
		if err != nil {
			return err
		}
		r.Verdict.Matched = append(r.Verdict.Matched, c.name)
		r.recordViolations(c, violations)
	}
	return nil
}

func (r *review) isApplicable(c *constraint) (bool, error) {
	point := enforcementPoints[r.Point]
	if len(c.actions[point]) == 0 {
		r.addStep(c.name, admission.Skipped, func() string { return "none of its scoped actions is for " + point })
		return false, nil
	}
	// Like Gatekeeper, match both the new and the old object, so that an update cannot leave the constraint's scope
	// unchecked.
	for _, object := range []*manifest.Object{r.object, r.oldObject} {
		if object == nil {
			continue
		}
		matches, err := r.Matches(c.name, &c.match, r.newMatchable(object))
		switch {
		case err != nil:
			return false, err
		case matches && r.Point == admission.Webhook && !c.template.handlesOperation(r.Header.Operation):
			r.addStep(c.name, admission.Skipped, func() string { return "its template does not list " + string(r.Header.Operation) })
			return false, nil
		case matches:
			return true, nil
		}
	}
	r.addStep(c.name, admission.Skipped, func() string { return admission.ExplainMismatch(&c.match, r.newMatchable(r.getSubject())) })
	return false, nil
}

func (r *review) newMatchable(object *manifest.Object) *match.Matchable {
	return &match.Matchable{Object: &object.Unstructured, Namespace: r.NamespaceObject(), Source: r.source}
}

func (r *review) selectProgram(c *constraint) func() (program, error) {
	engine := c.template.selectEngine(r.set.engine)
	if engine == admission.Rego && r.Explain {
		return c.template.getProgramWithPrint
	}
	return c.template.programs[engine]
}

func (r *review) evaluate(ctx context.Context, c *constraint) ([]admission.Violation, error) {
	compiled, err := r.selectProgram(c)()
	if err != nil {
		return nil, err
	}
	evaluate, err := c.evaluators.GetOrCompute(compiled, func() (evaluator, error) { return compiled.bind(c) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	ctx, stop := r.StartEvaluation(ctx, c.name)
	defer stop()
	violations, err := evaluate(ctx, r)
	if ctx.Err() != nil {
		return nil, admission.NewStoppedError(ctx, c.name)
	}
	return violations, err
}

func (r *review) recordViolations(c *constraint, violations []admission.Violation) {
	actions := c.actions[enforcementPoints[r.Point]]
	if r.actionOverride != "" {
		actions = []string{r.actionOverride}
	}
	// A violation is reported once, under the strongest of its actions.
	action := actions[len(actions)-1]
	if actions[0] == admission.Deny {
		action = admission.Deny
	}
	for _, violation := range violations {
		violation.Kind, violation.Constraint, violation.Action = c.name.Kind, c.name.Name, action
		if r.source == types.SourceTypeGenerated {
			violation.Message = "[Implied by " + r.expansion + "] " + violation.Message
		}
		r.Verdict.Violations = append(r.Verdict.Violations, violation)
	}
	if len(violations) == 0 {
		r.addStep(c.name, admission.Passed, func() string { return "no violation" })
	} else {
		r.Verdict.Fired = append(r.Verdict.Fired, c.name)
		r.addStep(c.name, admission.Fired, func() string { return "violations: " + strconv.Itoa(len(violations)) })
	}
}

// addStep appends a step if Explain is set. formatReason is called only then.
func (r *review) addStep(policy admission.Name, outcome admission.Outcome, formatReason func() string) {
	if !r.Explain {
		return
	}
	step := admission.Step{Policy: policy, Outcome: outcome, Reason: formatReason()}
	if r.source == types.SourceTypeGenerated {
		step.Reason += " (on the " + r.getSubject().GetKind() + " implied by " + r.expansion + ")"
	}
	r.Verdict.Steps = append(r.Verdict.Steps, step)
}

// review is the evaluation of one object against the constraints: the request's object, or one that it expands to. Its input
// is built once for all constraints.
type review struct {
	*admission.Review
	set               *Set
	object, oldObject *manifest.Object
	source            types.SourceType
	// For an expanded object: the ExpansionTemplate's name and enforcement action.
	expansion, actionOverride string

	regoRequest *regoengine.Request
	celRequest  *celengine.Request
}

func (r *review) getSubject() *manifest.Object { return cmp.Or(r.object, r.oldObject) }

// buildHeader returns the AdmissionRequest that Gatekeeper would receive, without its objects.
func (r *review) buildHeader() admissionv1.AdmissionRequest {
	header := r.Header
	if r.source == types.SourceTypeGenerated {
		header = admissionv1.AdmissionRequest{Operation: r.Header.Operation}
	} else if r.Verbatim {
		return header
	}
	subject := r.getSubject()
	kind := subject.GroupVersionKind()
	header.Kind = cmp.Or(header.Kind, metav1.GroupVersionKind(kind))
	header.Name = cmp.Or(header.Name, subject.GetName())
	header.Namespace = cmp.Or(r.Namespace(), subject.GetNamespace())
	if r.Point == admission.Webhook && r.source == types.SourceTypeOriginal {
		header.Resource = cmp.Or(header.Resource, metav1.GroupVersionResource(kube.GetResource(kind)))
		header.RequestKind = cmp.Or(header.RequestKind, new(header.Kind))
		header.RequestResource = cmp.Or(header.RequestResource, new(header.Resource))
		header.RequestSubResource = cmp.Or(header.RequestSubResource, header.SubResource)
		header.DryRun = cmp.Or(header.DryRun, new(false))
	}
	return header
}

// getMissingNamespace returns the name of the request's Namespace if a policy could read it and it was not supplied.
func (r *review) getMissingNamespace() string {
	if r.Point == admission.Gator || !r.IsNamespaceMissing() {
		return ""
	}
	return r.Namespace()
}
