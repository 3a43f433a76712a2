package native

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type mutatingPolicy struct {
	policy
	typed      *mutating.Policy
	bindings   []*mutating.PolicyBinding
	getProgram func() mutating.PolicyEvaluator
}

func (c *Compiler) addMutating(s *Set, object *manifest.Object, bindings []*manifest.Object, isTrusted bool) error {
	typed, err := decodeAll[mutating.Policy](isTrusted, object)
	if err != nil {
		return err
	}
	common, specJSON := newPolicy(object)
	p := &mutatingPolicy{policy: common, typed: typed[0]}
	p.getProgram = compileOnce(&c.mutating, specJSON, func() mutating.PolicyEvaluator { return c.compileMutating(&p.typed.Spec) })
	s.mutating = append(s.mutating, p)
	p.bindings, err = decodeAll[mutating.PolicyBinding](isTrusted, bindings...)
	return err
}

var policyDenialPattern = regexp.MustCompile(`(?s)^policy ['"](.*?)['"].*? denied request: (.*)`)

func (p *mutatingPolicy) newAccessors(binding *mutating.PolicyBinding) (generic.PolicyAccessor, generic.BindingAccessor) {
	return mutating.NewMutatingAdmissionPolicyAccessor(p.typed), mutating.NewMutatingAdmissionPolicyBindingAccessor(binding)
}

// Mutate runs the MutatingAdmissionPolicies on the object of call. On reinvocation, only those with reinvocationPolicy
// IfNeeded run.
func (s *Set) Mutate(ctx context.Context, call *apiserver.Call) error {
	if len(s.mutating) == 0 || call.Attributes == nil || IsExempt(call.Attributes) || call.Header.Operation == admissionv1.Delete {
		return nil
	}
	run := &mutationRun{call: call, hasRun: map[*mutatingPolicy]bool{}}
	var hooks []mutating.PolicyHook
	for _, p := range s.mutating {
		for _, binding := range p.bindings {
			if policyAccessor, bindingAccessor := p.newAccessors(binding); selectsByMissingLabels(call, policyAccessor, bindingAccessor) {
				return call.NewMissingNamespaceError(p.name)
			}
		}
		if !call.IsMutatorDisabled(p.name) {
			hooks = append(hooks, run.newHook(p))
		}
	}
	denial := mutating.NewDispatcher(call, newMatcher(call), call.Server).Dispatch(ctx, call.Attributes, call.Server.NewObjectInterfaces(), hooks)
	for _, p := range s.mutating {
		if run.hasRun[p] && p.readsNamespace && call.IsNamespaceMissing() {
			return call.NewMissingNamespaceError(p.name)
		}
		if call.Explain && !call.Attributes.GetReinvocationContext().IsReinvoke() {
			run.addSteps(p)
		}
	}
	if run.err != nil {
		return run.err
	}
	if denial != nil {
		run.recordDenial(denial)
	}
	return nil
}

type mutationRun struct {
	call     *apiserver.Call
	hasRun   map[*mutatingPolicy]bool
	lastName string // of the policy that ran last
	// err is set if a policy exceeds a limit.
	err error
}

func (r *mutationRun) newHook(p *mutatingPolicy) mutating.PolicyHook {
	hook := mutating.PolicyHook{Policy: p.typed, Bindings: p.bindings, Evaluator: p.getProgram()}
	hook.ParamInformer, hook.ParamScope = getParameterInformer(r.call, p.typed.Spec.ParamKind)
	hook.Evaluator.Mutators = slices.Clone(hook.Evaluator.Mutators)
	for i, patcher := range hook.Evaluator.Mutators {
		hook.Evaluator.Mutators[i] = recordingPatcher{patcher, r, p}
	}
	return hook
}

func (r *mutationRun) recordDenial(denial error) {
	messages := []string{denial.Error()}
	if status, ok := errors.AsType[*apierrors.StatusError](denial); ok && policyDenialPattern.MatchString(denial.Error()) {
		messages = nil
		for _, cause := range status.ErrStatus.Details.Causes {
			messages = append(messages, cause.Message)
		}
	}
	for _, message := range messages {
		violation := admission.Violation{Kind: Mutating, Constraint: r.lastName, Action: admission.Deny, Message: message, IsError: true}
		if parts := policyDenialPattern.FindStringSubmatch(message); parts != nil {
			violation.Constraint, violation.Message = parts[1], parts[2]
		}
		r.call.Verdict.AddViolation(violation)
	}
}

func (r *mutationRun) addSteps(p *mutatingPolicy) {
	switch call := r.call; {
	case slices.Contains(call.Verdict.Fired, p.name):
		call.AddStep(p.name, admission.Fired, "changed the object")
	case r.hasRun[p]:
		call.AddStep(p.name, admission.Passed, "nothing to change")
	default:
		for _, binding := range p.bindings {
			policyAccessor, bindingAccessor := p.newAccessors(binding)
			call.AddStep(p.name, admission.Skipped, explainSkip(call, policyAccessor, bindingAccessor))
		}
	}
}

// recordingPatcher records a mutation's result before the API server applies defaults.
type recordingPatcher struct {
	patch.Patcher
	run    *mutationRun
	policy *mutatingPolicy
}

func (r recordingPatcher) Patch(ctx context.Context, request patch.Request, budget int64) (runtime.Object, error) {
	r.run.hasRun[r.policy], r.run.lastName = true, r.policy.name.Name
	ctx, stop := r.run.call.StartEvaluation(ctx, r.policy.name)
	defer stop()
	result, err := r.Patcher.Patch(ctx, request, budget)
	if ctx.Err() != nil {
		r.run.err = admission.NewStoppedError(ctx, r.policy.name)
	}
	if err != nil {
		return nil, err
	}
	call := r.run.call
	before, beforeErr := call.ConvertToRequestedVersion(request.VersionedAttributes.VersionedObject.Object())
	after, afterErr := call.ConvertToRequestedVersion(result)
	if !reflect.DeepEqual(before, after) {
		call.RecordMutation(before, after)
		call.Verdict.Fired = append(call.Verdict.Fired, r.policy.name)
	}
	return result, errors.Join(beforeErr, afterErr)
}
