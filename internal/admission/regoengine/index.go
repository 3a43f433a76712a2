package regoengine

import (
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"
)

// programIndex holds the properties of a compiled program that depend on neither parameters nor requests.
type programIndex struct {
	compiler *ast.Compiler
	// usesWith is true if an expression has a with modifier, under which any rule can have another value.
	usesWith bool
	// isReadOnly is true if the program cannot modify a value. OPA wraps stored maps in lazy objects whose Copy method
	// returns the object itself, so with and some built-in functions modify their operands.
	isReadOnly bool
	// getIndependentRules returns the paths of the rules whose values do not depend on the request.
	getIndependentRules func() []ast.Ref

	readsRequest map[*ast.Rule]bool
}

// readOnlyBuiltins accept objects, and do not modify them.
var readOnlyBuiltins = []*ast.Builtin{
	ast.Equality, ast.Assign, ast.Equal, ast.NotEqual, ast.LessThan, ast.LessThanEq, ast.GreaterThan, ast.GreaterThanEq,
	ast.Member, ast.MemberWithKey, ast.And, ast.Or, ast.Minus, ast.Union, ast.Intersection,
	ast.Count, ast.Sort, ast.Max, ast.Min, ast.Any, ast.All, ast.ArrayConcat, ast.ArraySlice, ast.ArrayReverse,
	ast.IsArray, ast.IsBoolean, ast.IsNull, ast.IsNumber, ast.IsObject, ast.IsSet, ast.IsString, ast.TypeNameBuiltin,
	ast.ObjectGet, ast.ObjectKeys, ast.ObjectRemove, ast.ObjectUnion, ast.ObjectSubset, ast.JSONRemove, ast.JSONMarshal,
	ast.WalkBuiltin, ast.Sprintf, ast.InternalPrint,
}

func newProgramIndex(compiler *ast.Compiler) *programIndex {
	index := &programIndex{compiler: compiler, isReadOnly: true, readsRequest: map[*ast.Rule]bool{}}
	index.walkExpressions(func(expression *ast.Expr) {
		if len(expression.With) > 0 {
			index.usesWith, index.isReadOnly = true, false
		}
		builtin := ast.BuiltinMap[expression.Operator().String()]
		if builtin != nil && !slices.Contains(readOnlyBuiltins, builtin) &&
			slices.ContainsFunc(builtin.Decl.FuncArgs().Args, canContainObject) {
			index.isReadOnly = false
		}
	})
	index.getIndependentRules = sync.OnceValue(index.findIndependentRules)
	return index
}

func (p *programIndex) findIndependentRules() (paths []ast.Ref) {
	for _, module := range p.compiler.Modules {
		for _, rule := range module.Rules {
			path := rule.Ref().GroundPrefix()
			if len(rule.Head.Args) == 0 && !containsRef(paths, path) && !p.refReadsRequest(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (p *programIndex) walkExpressions(visit func(*ast.Expr)) {
	for _, module := range p.compiler.Modules {
		ast.WalkExprs(module, func(expression *ast.Expr) bool {
			visit(expression)
			return false
		})
	}
}

func containsRef(refs []ast.Ref, ref ast.Ref) bool {
	return slices.ContainsFunc(refs, func(other ast.Ref) bool { return other.Equal(ref) })
}

func canContainObject(operand types.Type) bool {
	switch operand := operand.(type) {
	case types.Null, types.Boolean, types.Number, types.String:
		return false
	case types.Any:
		return len(operand) == 0 || slices.ContainsFunc(operand, canContainObject)
	case *types.Array, *types.Set:
		return canContainObject(types.Values(operand))
	default:
		return true
	}
}

var parametersRef = ast.InputRootRef.Append(ast.StringTerm("parameters"))

// refReadsRequest reports whether ref can depend on the request, or on anything else that differs between two queries,
// such as the clock.
func (p *programIndex) refReadsRequest(ref ast.Ref) bool {
	switch {
	case ref.HasPrefix(parametersRef), ref.HasPrefix(InventoryRef):
		return false
	case ref.HasPrefix(ast.InputRootRef):
		return true
	case ref.HasPrefix(ast.DefaultRootRef):
		return slices.ContainsFunc(p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{}), p.ruleReadsRequest)
	}
	name := ref.String()
	builtin := ast.BuiltinMap[name]
	return name == ExternalData.Name || builtin != nil && builtin.Nondeterministic
}

func (p *programIndex) ruleReadsRequest(rule *ast.Rule) bool {
	reads, visited := p.readsRequest[rule]
	if !visited {
		p.readsRequest[rule] = true // A dynamic reference can match the rule that contains it.
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			reads = reads || p.refReadsRequest(ref)
			return reads
		})
		p.readsRequest[rule] = reads
	}
	return reads
}
