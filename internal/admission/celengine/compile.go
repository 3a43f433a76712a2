// Package celengine compiles and evaluates CEL with the API server's own compiler and validator, and caches the
// results. It serves both native policies and the CEL engine of a ConstraintTemplate.
package celengine

import (
	"fmt"
	"maps"
	"strings"
	"sync"

	"k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// Mode is the environment in which a server evaluates the expressions that it has stored.
const Mode = environment.StoredExpressions

// Compiler compiles each distinct expression once, for any number of policies.
// The zero value is ready and safe for concurrent use.
type Compiler struct {
	// results is keyed by everything that a compilation depends on. Policies often repeat each other's variables.
	results sync.Map
	// idleCompilers holds *pooledCompiler. Creating one takes longer than compiling most policies.
	idleCompilers sync.Pool
}

// variableTypes holds the variables that a policy has declared so far.
type variableTypes = map[string]*apiservercel.DeclField

type pooledCompiler struct {
	cel.Compiler
	variables variableTypes
}

// NewPolicyCompiler returns a compiler for the variables and expressions of one policy.
func (c *Compiler) NewPolicyCompiler() (*cel.CompositedCompiler, error) {
	composited, variables, err := newCompositedCompiler(cel.NewCompositedCompilerForTypeChecking)
	if err != nil {
		return nil, err
	}
	shared := policyCompiler{c, variables}
	composited.Compiler, composited.ConditionCompiler, composited.MutatingCompiler = shared, shared, shared
	return composited, nil
}

func newCompositedCompiler(
	construct func(*environment.EnvSet) (*cel.CompositedCompiler, error),
) (*cel.CompositedCompiler, variableTypes, error) {
	composited, err := construct(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		return nil, nil, fmt.Errorf("create a CEL compiler: %w", err)
	}
	env, err := composited.Env(Mode)
	if err != nil {
		return nil, nil, fmt.Errorf("load the CEL environment: %w", err)
	}
	provider, _ := env.CELTypeProvider().(*apiservercel.DeclTypeProvider)
	variables, _ := provider.FindDeclType("kubernetes.variables")
	return composited, variables.Fields, nil
}

type policyCompiler struct {
	*Compiler
	variables variableTypes
}

func (c policyCompiler) CompileCELExpression(
	expression cel.ExpressionAccessor, declared cel.OptionalVariableDeclarations, mode environment.Type,
) cel.CompilationResult {
	text, referencedTypes := expression.GetExpression(), map[string]string{}
	// The type of a variable matters only to an expression that names it. A name that contains __ may be escaped.
	for name, field := range c.variables {
		if strings.Contains(text, name) || strings.Contains(text, "__") {
			referencedTypes[name] = field.Type.CelType().String()
		}
	}
	key := fmt.Sprintf("%q %v %v %v %q", text, expression.ReturnTypes(), declared, mode, referencedTypes)
	stored, found := c.results.Load(key)
	if !found {
		stored = c.compile(expression, declared, mode)
		c.results.Store(key, stored)
	}
	result, _ := stored.(cel.CompilationResult)
	result.ExpressionAccessor = expression
	if result.Program != nil {
		result.Program = sortingProgram{result.Program}
	}
	return result
}

func (c policyCompiler) compile(
	expression cel.ExpressionAccessor, declared cel.OptionalVariableDeclarations, mode environment.Type,
) cel.CompilationResult {
	pooled, found := c.idleCompilers.Get().(*pooledCompiler)
	if !found {
		composited, variables, _ := newCompositedCompiler(cel.NewCompositedCompiler) // NewPolicyCompiler has succeeded.
		pooled = &pooledCompiler{composited.Compiler, variables}
	}
	defer c.idleCompilers.Put(pooled)
	clear(pooled.variables)
	maps.Copy(pooled.variables, c.variables)
	return pooled.CompileCELExpression(expression, declared, mode)
}

func (c policyCompiler) CompileMutatingEvaluator(
	expression cel.ExpressionAccessor, declared cel.OptionalVariableDeclarations, mode environment.Type,
) cel.MutatingEvaluator {
	return cel.NewMutatingEvaluator(c.CompileCELExpression(expression, declared, mode))
}

func (c policyCompiler) CompileCondition(
	expressions []cel.ExpressionAccessor, declared cel.OptionalVariableDeclarations, mode environment.Type,
) cel.ConditionEvaluator {
	results := make([]cel.CompilationResult, len(expressions))
	for i, expression := range expressions {
		if expression != nil {
			results[i] = c.CompileCELExpression(expression, declared, mode)
		}
	}
	return cel.NewCondition(results)
}
