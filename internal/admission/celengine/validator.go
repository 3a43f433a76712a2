package celengine

import (
	"context"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// Source is the CEL of one validating policy.
type Source struct {
	Name      string
	Variables []cel.NamedExpressionAccessor
	// Messages has an entry for each of Validations, which is nil if that has no messageExpression.
	MatchConditions, Validations, Messages, AuditAnnotations []cel.ExpressionAccessor
	FailurePolicy                                            *registrationv1.FailurePolicyType
	// VariableOptions apply to Variables, and Options to the other expressions.
	VariableOptions, Options cel.OptionalVariableDeclarations
	// HasCheapMessages promises that the messages cannot exhaust the cost budget, so that they need to be evaluated only
	// after a failure. A server always evaluates them.
	HasCheapMessages bool
}

// Program is a compiled Source. It is safe for concurrent use.
type Program struct {
	source                             Source
	compiler                           *cel.CompositedCompiler
	matcher                            matchconditions.Matcher
	validations, messages, annotations cel.ConditionEvaluator
	analyzer                           *programAnalyzer
}

// Compile compiles source. As on a server, an expression that does not compile fails when it is evaluated.
func (c *Compiler) Compile(source Source) (*Program, error) {
	compiler, err := c.NewPolicyCompiler()
	if err != nil {
		return nil, err
	}
	compiler.CompileAndStoreVariables(source.Variables, source.VariableOptions, Mode)
	p := &Program{
		source:      source,
		compiler:    compiler,
		validations: compiler.ConditionCompiler.CompileCondition(source.Validations, source.Options, Mode),
		messages: compiler.ConditionCompiler.CompileCondition(
			source.Messages, cel.OptionalVariableDeclarations{HasParams: source.Options.HasParams}, Mode),
		annotations: compiler.CompileCondition(source.AuditAnnotations, source.Options, Mode),
	}
	p.analyzer = newProgramAnalyzer(p)
	if len(source.MatchConditions) > 0 {
		conditions := compiler.CompileCondition(source.MatchConditions, source.Options, Mode)
		p.matcher = matchconditions.NewMatcher(conditions, source.FailurePolicy, "policy", "validate", source.Name)
	}
	return p, nil
}

// newValidator returns the server's validator, for one request.
func (p *Program) newValidator() validating.Validator {
	run := &validationRun{program: p}
	return validating.NewValidator(
		stage{p.validations, run, false}, p.matcher, p.annotations, stage{p.messages, run, true}, p.source.FailurePolicy, nil)
}

// validationRun is the state that the validations of one request pass to its messages.
type validationRun struct {
	cel.CompositionContext
	program   *Program
	hasFailed bool
	variables ref.Val
	cost      int64
}

// Variables lets the messages reuse the variables that the validations computed. On a server the messages pay for them
// again, so they are computed again wherever that could exhaust the budget.
func (r *validationRun) Variables(activation any) ref.Val {
	if r.variables == nil || r.cost > celconfig.PerCallLimit/100 || r.program.source.Options.HasAuthorizer {
		r.variables = r.CompositionContext.Variables(activation)
	}
	return r.variables
}

func (r *validationRun) GetAndResetCost() int64 {
	cost := r.CompositionContext.GetAndResetCost()
	r.cost += cost
	return cost
}

// stage evaluates the validations or the messages of a validationRun.
type stage struct {
	cel.ConditionEvaluator
	run        *validationRun
	isMessages bool
}

func (s stage) ForInput(
	ctx context.Context, attributes *admission.VersionedAttributes, request *admissionv1.AdmissionRequest,
	bindings cel.OptionalVariableBindings, namespace *corev1.Namespace, budget int64,
) ([]cel.EvaluationResult, int64, error) {
	if s.isMessages && s.run.program.source.HasCheapMessages && !s.run.hasFailed {
		return nil, budget, nil
	}
	if s.run.CompositionContext == nil {
		s.run.CompositionContext = s.run.program.compiler.CreateContext(ctx)
	}
	results, remaining, err := s.ConditionEvaluator.ForInput(s.run, attributes, request, bindings, namespace, budget)
	s.run.hasFailed = slices.ContainsFunc(results, func(r cel.EvaluationResult) bool { return r.EvalResult != types.True })
	return results, remaining, err
}
