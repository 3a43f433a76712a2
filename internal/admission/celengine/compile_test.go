package celengine

import (
	"testing"

	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/cel/environment"
)

func TestPolicyCompilesWithOnlyItsOwnVariables(t *testing.T) {
	var shared Compiler
	for _, policy := range []struct {
		name, expression string
		compiles         bool
	}{{"size", "1", true}, {"size", `"one"`, false}, {"other", "1", false}, {"size", "2", true}} {
		compiler, err := shared.NewPolicyCompiler()
		if err != nil {
			t.Fatal(err)
		}
		var declared cel.OptionalVariableDeclarations
		compiler.CompileAndStoreVariable(&validating.Variable{Name: policy.name, Expression: policy.expression}, declared, environment.StoredExpressions)
		check := &validating.ValidationCondition{Expression: "variables.size > 0"}
		if result := compiler.CompileCELExpression(check, declared, environment.StoredExpressions); (result.Error == nil) != policy.compiles {
			t.Errorf("with %s = %s: %v", policy.name, policy.expression, result.Error)
		}
	}
}
