package regoengine

import (
	"context"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// maxConstantSize bounds the length of a string or array that constant folding produces.
const maxConstantSize = 1024

// foldableBuiltins are deterministic and cheap. Policies use them to build keys and to branch on the kind.
var foldableBuiltins = []*ast.Builtin{
	ast.Equal, ast.NotEqual, ast.Member, ast.Contains, ast.StartsWith, ast.EndsWith, ast.RegexMatch,
	ast.Concat, ast.Split, ast.ArrayConcat,
}

// typeBuiltins depend only on the type of their operand.
var typeBuiltins = []*ast.Builtin{
	ast.IsArray, ast.IsBoolean, ast.IsNull, ast.IsNumber, ast.IsObject, ast.IsSet, ast.IsString, ast.TypeNameBuiltin,
}

func (a *analyzer) analyzeCall(call *ast.Expr, s *scope) (canSucceed bool) {
	operator, operands := call.Operator(), call.Operands()
	arity := a.index.compiler.GetArity(operator)
	if arity < 0 || arity > len(operands) {
		a.unsupported = true
		return true
	}
	var result value
	arguments := a.analyzeTerms(operands[:arity], s)
	if operator.HasPrefix(ast.DefaultRootRef) {
		result = a.analyzeRules(a.index.compiler.GetRulesExact(operator), arguments, nil, true)
	} else {
		result = a.analyzeBuiltin(operator.String(), operands, arguments, s)
	}
	if len(operands) > arity {
		return a.unify(operands[arity], result, s)
	}
	return canBeTrue(result)
}

func (a *analyzer) analyzeBuiltin(name string, operands []*ast.Term, arguments []value, s *scope) value {
	builtin := ast.BuiltinMap[name]
	if slices.Contains(foldableBuiltins, builtin) {
		if folded, ok := foldConstants(arguments, func(terms []*ast.Term) *ast.Term { return callBuiltin(name, terms) }); ok {
			return folded
		}
	}
	switch {
	case builtin == nil: // external_data
		a.isCacheable = false
	case builtin.Relation:
		s.iterates = true
	case slices.Contains(typeBuiltins, builtin):
		return unknown
	case builtin == ast.ObjectGet:
		return a.analyzeObjectGet(operands[1], arguments[0], arguments[1], s).Join(arguments[2])
	case builtin == ast.Count, builtin == ast.ObjectKeys:
		collection := arguments[0]
		a.read(value{Fields: collection.Fields}, readset.Size)
		a.read(value{Sources: collection.Sources, Members: collection.Members}, readset.Whole)
		return unknown
	case builtin == ast.ArrayConcat:
		// A set is not a valid operand, so the order of its members does not matter.
		_, items := a.iterate(arguments[0].Join(arguments[1]), &scope{}, namespaceRead{})
		return value{Items: &items}
	case builtin == ast.Sprintf:
		// It is defined for any array of values, so they matter only where the string does.
		a.read(arguments[0], readset.Whole)
		sources := arguments[1].AllFields()
		for _, field := range sources {
			a.recordExtentRead(field, readset.Whole)
		}
		return value{Sources: sources, Unknown: true}
	}
	a.read(joinValues(arguments), readset.Whole)
	return unknown
}

// analyzeObjectGet returns what object.get finds in object. key is the value of keyTerm: one key, or an array of keys.
func (a *analyzer) analyzeObjectGet(keyTerm *ast.Term, object, key value, s *scope) value {
	followPath := func(path []*ast.Term) value {
		result := object
		for i, step := range path {
			result = a.lookUp(result, a.analyzeTerm(step, s), namespaceRead{keyTerm, i + 1})
		}
		return result
	}
	if literal, isArray := keyTerm.Value.(*ast.Array); isArray {
		return followPath(getArrayItems(literal))
	}
	if !key.IsConstant() {
		a.read(object.Join(key), readset.Whole)
		for _, field := range object.Fields {
			if distance := field.DistanceTo(a.inventory, namespacesPath...); distance >= 0 {
				a.addNamespaceRead(namespaceRead{keyTerm, distance + 1})
				a.readsOtherNamespaces = true
			}
		}
		return unknown
	}
	var result value
	for _, constant := range key.Constants {
		path := []*ast.Term{constant}
		if array, isArray := constant.Value.(*ast.Array); isArray {
			path = getArrayItems(array)
		}
		result = result.Join(followPath(path))
	}
	return result
}

// foldConstants applies operation to every combination of the operands' constants. ok is false if an operand is not
// constant, if there are too many combinations, or if operation returns nil.
func foldConstants(operands []value, operation func([]*ast.Term) *ast.Term) (result value, ok bool) {
	combinations := [][]*ast.Term{nil}
	for _, operand := range operands {
		if !operand.IsConstant() || len(combinations)*len(operand.Constants) > readset.MaxConstants {
			return value{}, false
		}
		var extended [][]*ast.Term
		for _, combination := range combinations {
			for _, constant := range operand.Constants {
				extended = append(extended, append(slices.Clip(combination), constant))
			}
		}
		combinations = extended
	}
	for _, combination := range combinations {
		folded := operation(combination)
		if folded == nil {
			return value{}, false
		}
		result = result.Join(newConstant(folded))
	}
	return result, true
}

// callBuiltin returns OPA's result for constant operands, or nil if the call fails or its result is large.
func callBuiltin(name string, operands []*ast.Term) (result *ast.Term) {
	builtinContext := topdown.BuiltinContext{Context: context.Background(), Cancel: topdown.NewCancel()}
	err := topdown.GetBuiltin(name)(builtinContext, operands, func(term *ast.Term) error {
		result = term
		return nil
	})
	if err != nil || result == nil {
		return nil
	}
	text, _ := result.Value.(ast.String)
	if array, isArray := result.Value.(*ast.Array); len(text) > maxConstantSize || isArray && array.Len() > maxConstantSize {
		return nil
	}
	return result
}
