package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type validatingPolicy struct {
	policy
	typed      *validating.Policy
	bindings   []*validating.PolicyBinding
	getProgram func() compiledValidating
	// constraintKind is set for a fallback policy, to the kind of the constraint whose rule it repeats.
	constraintKind string
	// isGenerated marks a policy that Gatekeeper generates from a constraint. It has the constraint's name.
	isGenerated bool
}

func (c *Compiler) addValidating(s *Set, object *manifest.Object, bindings []*manifest.Object, isTrusted bool) (*validatingPolicy, error) {
	typed, err := decodeAll[validating.Policy](isTrusted, object)
	if err != nil {
		return nil, err
	}
	common, specJSON := newPolicy(object)
	p := &validatingPolicy{policy: common, typed: typed[0]}
	p.getProgram = compileOnce(&c.validating, fmt.Sprint(specJSON, isTrusted), func() compiledValidating {
		return c.compileValidating(&p.typed.Spec, isTrusted)
	})
	// Rego cannot query the authorizer, so a policy that does is not a copy of a constraint's rule.
	if !strings.Contains(specJSON, "authorizer") {
		p.constraintKind = object.GetAnnotations()[FollowsAnnotation]
	}
	s.validating = append(s.validating, p)
	p.bindings, err = decodeAll[validating.PolicyBinding](isTrusted, bindings...)
	return p, err
}

// AddGenerated adds to s the policy and binding that Gatekeeper generates for constraint.
func (c *Compiler) AddGenerated(s *Set, constraint admission.Name, policy, binding *manifest.Object) error {
	p, err := c.addValidating(s, policy, []*manifest.Object{binding}, false)
	if err == nil {
		p.name, p.isGenerated = constraint, true
	}
	return err
}

func (p *validatingPolicy) getValidationName(i int) admission.Name {
	return admission.Name{Kind: p.name.Kind, Name: fmt.Sprintf("%s validations[%d]", p.name.Name, i)}
}

// FallbackPolicy is a policy that repeats a constraint's rule, to enforce it while Gatekeeper is down.
type FallbackPolicy struct {
	admission.Name
	// ConstraintKind is the constraint's kind.
	ConstraintKind string
	// Partial is true if the policy reads parameters in place of the constraint's inventory, and so may deny fewer requests.
	Partial bool
}

// ListFallbackPolicies returns the fallback policies of s.
func (s *Set) ListFallbackPolicies() (policies []FallbackPolicy) {
	for _, p := range s.validating {
		if p.constraintKind != "" {
			policies = append(policies, FallbackPolicy{p.name, p.constraintKind, p.typed.Spec.ParamKind != nil})
		}
	}
	return policies
}

// Validate runs the ValidatingAdmissionPolicies on the review's objects. It must run after the constraints, so that it can
// skip redundant fallback policies. Unlike the API server, it reports every denial.
func (s *Set) Validate(ctx context.Context, call *apiserver.Call) error {
	if len(s.validating) == 0 || call.Attributes == nil || IsExempt(call.Attributes) {
		return nil
	}
	dispatcher := validating.NewDispatcher(call, generic.NewPolicyMatcher(newMatcher(call)))
	run := &validationRun{call: call, attributes: call.EncodeAttributes(), dispatcher: dispatcher}
	for _, p := range s.validating {
		for _, binding := range p.bindings {
			if p.isRedundant(call, getStrongestAction(binding.Spec.ValidationActions)) {
				call.Verdict.Matched = append(call.Verdict.Matched, p.name)
				call.AddStep(p.name, admission.Skipped, p.constraintKind+" has reported the violation")
				continue
			}
			err := run.dispatch(ctx, p, binding)
			_, isNamespaceMissing := errors.AsType[*admission.MissingNamespaceError](err)
			isOwnConstraint := func(name admission.Name) bool { return name.Kind == p.constraintKind }
			if isNamespaceMissing && !call.ReportAllFallbacks && slices.ContainsFunc(call.Verdict.Matched, isOwnConstraint) {
				call.AddStep(p.name, admission.Skipped, p.constraintKind+" has evaluated the request without the Namespace")
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// isRedundant reports whether p is a fallback policy whose constraint has reported a violation with action, or a denial.
func (p *validatingPolicy) isRedundant(call *apiserver.Call, action string) bool {
	return !call.ReportAllFallbacks && slices.ContainsFunc(call.Verdict.Violations, func(v admission.Violation) bool {
		return v.Kind == p.constraintKind && (v.Action == action || v.Action == admission.Deny)
	})
}

type validationRun struct {
	call       *apiserver.Call
	attributes apiadmission.Attributes
	dispatcher generic.Dispatcher[validating.PolicyHook]
	request    *celengine.Request
}

func (r *validationRun) dispatch(ctx context.Context, p *validatingPolicy, binding *validating.PolicyBinding) error {
	call := r.call
	policyAccessor := validating.NewValidatingAdmissionPolicyAccessor(p.typed)
	bindingAccessor := validating.NewValidatingAdmissionPolicyBindingAccessor(binding)
	if selectsByMissingLabels(call, policyAccessor, bindingAccessor) {
		return call.NewMissingNamespaceError(p.name)
	}
	recorder := &recordingValidator{run: r, policy: p}
	hook := validating.PolicyHook{Policy: p.typed, Bindings: []*validating.PolicyBinding{binding}, Evaluator: recorder}
	hook.ParamInformer, hook.ParamScope = getParameterInformer(call, p.typed.Spec.ParamKind)
	denial := r.dispatcher.Dispatch(ctx, r.attributes, call.Server.NewObjectInterfaces(), []validating.PolicyHook{hook})
	switch {
	case recorder.err != nil:
		return recorder.err
	case recorder.isEvaluated && p.readsNamespace && call.IsNamespaceMissing():
		return call.NewMissingNamespaceError(p.name)
	case !recorder.isEvaluated && denial == nil:
		if call.Explain {
			call.AddStep(p.name, admission.Skipped, explainSkip(call, policyAccessor, bindingAccessor))
		}
		return nil
	}
	call.Verdict.Matched = append(call.Verdict.Matched, p.name)
	action := getStrongestAction(binding.Spec.ValidationActions)
	addViolation := func(action, message string, isError bool) {
		call.Verdict.AddViolation(admission.Violation{
			Kind: p.name.Kind, Constraint: p.name.Name, Action: action, Message: message, IsError: isError,
		})
	}
	if denial != nil && (action != admission.Deny || len(recorder.failures) == 0) {
		// A missing parameter or a failed audit annotation denies the request regardless of the binding's actions.
		_, message, _ := strings.Cut(denial.Error(), "denied request: ")
		addViolation(admission.Deny, message, true)
	}
	for _, failure := range recorder.failures {
		isError := failure.Evaluation == validating.EvalError
		addViolation(action, failure.Message, isError)
		if !isError {
			call.Verdict.Fired = append(call.Verdict.Fired, p.getValidationName(failure.index))
		}
	}
	if len(recorder.failures) == 0 && denial == nil {
		call.AddStep(p.name, admission.Passed, "no violation under binding "+binding.Name)
	} else {
		call.Verdict.Fired = append(call.Verdict.Fired, p.name)
		call.AddStep(p.name, admission.Fired, fmt.Sprintf("violations under binding %s: %d", binding.Name, max(len(recorder.failures), 1)))
	}
	return nil
}

func getStrongestAction(actions []registrationv1.ValidationAction) string {
	switch {
	case slices.Contains(actions, registrationv1.Deny):
		return admission.Deny
	case slices.Contains(actions, registrationv1.Warn):
		return admission.Warn
	}
	return admission.DryRun
}

// recordingValidator evaluates a policy for the dispatcher and records every failed validation.
type recordingValidator struct {
	run         *validationRun
	policy      *validatingPolicy
	isEvaluated bool
	failures    []failure
	err         error
}

type failure struct {
	validating.PolicyDecision
	index int
}

func (*recordingValidator) CompileError() error { return nil }

func (v *recordingValidator) Validate(
	ctx context.Context, resource schema.GroupVersionResource, attributes *apiadmission.VersionedAttributes,
	params runtime.Object, namespace *corev1.Namespace, budget int64, requestAuthorizer authorizer.UnconditionalAuthorizer,
) validating.ValidateResult {
	call, request := v.run.call, v.run.request
	if request == nil || request.Resource != resource || request.Attributes.VersionedKind != attributes.VersionedKind {
		request = &celengine.Request{Resource: resource, Attributes: attributes, Namespace: namespace, DisableCache: call.DisableCache}
		v.run.request = request
	}
	request.Authorizer, request.CostBudget = requestAuthorizer, budget
	result, err := v.evaluate(ctx, params)
	v.err = cmp.Or(v.err, err)
	v.isEvaluated = v.isEvaluated || len(result.Decisions)+len(result.AuditAnnotations) > 0
	for i, decision := range result.Decisions {
		if decision.Action == validating.ActionDeny {
			v.failures = append(v.failures, failure{decision, i})
		}
	}
	return result
}

func (v *recordingValidator) evaluate(ctx context.Context, params runtime.Object) (validating.ValidateResult, error) {
	call, program := v.run.call, v.policy.getProgram()
	if program.err != nil {
		return validating.ValidateResult{}, fmt.Errorf("%s: %w", v.policy.name, program.err)
	}
	ctx, stop := call.StartEvaluation(ctx, v.policy.name)
	defer stop()
	result, cacheHit, err := program.Validate(ctx, v.run.request, params)
	call.Verdict.CountCacheHit(cacheHit)
	switch {
	case ctx.Err() != nil:
		return result, admission.NewStoppedError(ctx, v.policy.name)
	case err != nil:
		return result, fmt.Errorf("%s: %w", v.policy.name, err)
	}
	return result, nil
}
