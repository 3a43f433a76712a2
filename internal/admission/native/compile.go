package native

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"

	"github.com/tenantgate/tenantgate/internal/admission/celengine"
)

// The API server does not export the functions that compile a policy, so this file assembles the same parts.

// newSource returns the parts that validating and mutating policies have in common.
func newSource(
	paramKind *registrationv1.ParamKind, variables []registrationv1.Variable, conditions []registrationv1.MatchCondition,
) celengine.Source {
	options := cel.OptionalVariableDeclarations{HasParams: paramKind != nil, HasAuthorizer: true}
	source := celengine.Source{VariableOptions: options, Options: options}
	for _, variable := range variables {
		source.Variables = append(source.Variables, &validating.Variable{Name: variable.Name, Expression: variable.Expression})
	}
	for i := range conditions {
		source.MatchConditions = append(source.MatchConditions, (*matchconditions.MatchCondition)(&conditions[i]))
	}
	return source
}

// compiledValidating is the result of compileValidating.
type compiledValidating struct {
	*celengine.Policy
	err error
}

func (c *Compiler) compileValidating(spec *registrationv1.ValidatingAdmissionPolicySpec, isTrusted bool) compiledValidating {
	source := newSource(spec.ParamKind, spec.Variables, spec.MatchConditions)
	source.FailurePolicy, source.HasCheapMessages = spec.FailurePolicy, isTrusted
	source.Messages = make([]cel.ExpressionAccessor, len(spec.Validations))
	for i, validation := range spec.Validations {
		source.Validations = append(source.Validations,
			&validating.ValidationCondition{Expression: validation.Expression, Message: validation.Message, Reason: validation.Reason})
		if validation.MessageExpression != "" {
			source.Messages[i] = &validating.MessageExpressionCondition{MessageExpression: validation.MessageExpression}
		}
	}
	for _, annotation := range spec.AuditAnnotations {
		source.AuditAnnotations = append(source.AuditAnnotations,
			&validating.AuditAnnotationCondition{Key: annotation.Key, ValueExpression: annotation.ValueExpression})
	}
	program, err := c.cel.Compile(source)
	return compiledValidating{celengine.NewPolicy(program, false), err}
}

func (c *Compiler) compileMutating(spec *registrationv1.MutatingAdmissionPolicySpec) mutating.PolicyEvaluator {
	compiler, err := c.cel.NewPolicyCompiler()
	if err != nil {
		return mutating.PolicyEvaluator{Error: err}
	}
	source := newSource(spec.ParamKind, spec.Variables, spec.MatchConditions)
	compiler.CompileAndStoreVariables(source.Variables, source.Options, celengine.Mode)
	evaluator := mutating.PolicyEvaluator{CompositedCompiler: compiler}
	if source.MatchConditions != nil {
		conditions := compiler.CompileCondition(source.MatchConditions, source.Options, celengine.Mode)
		evaluator.Matcher = matchconditions.NewMatcher(conditions, spec.FailurePolicy, "policy", "validate", "")
	}
	source.Options.HasPatchTypes = true
	compile := func(expression cel.ExpressionAccessor) cel.MutatingEvaluator {
		return compiler.CompileMutatingEvaluator(expression, source.Options, celengine.Mode)
	}
	for _, mutation := range spec.Mutations {
		switch {
		case mutation.JSONPatch != nil:
			condition := &patch.JSONPatchCondition{Expression: mutation.JSONPatch.Expression}
			evaluator.Mutators = append(evaluator.Mutators, patch.NewJSONPatcher(compile(condition)))
		case mutation.ApplyConfiguration != nil:
			condition := &patch.ApplyConfigurationCondition{Expression: mutation.ApplyConfiguration.Expression}
			evaluator.Mutators = append(evaluator.Mutators, patch.NewApplyConfigurationPatcher(compile(condition)))
		}
	}
	return evaluator
}
