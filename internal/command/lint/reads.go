package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// path is a Rego reference that starts at input or data.
type path []string

// anySegment represents an index, or a key that is known only at run time.
const anySegment = "[_]"

func (p path) hasPrefix(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal([]string(p[:len(prefix)]), prefix)
}

func (p path) String() string {
	var text strings.Builder
	for i, segment := range p {
		switch {
		case i == 0 || segment == anySegment:
			text.WriteString(segment)
		case ast.IsVarCompatibleString(segment):
			text.WriteString("." + segment)
		default:
			fmt.Fprintf(&text, "[%q]", segment)
		}
	}
	return text.String()
}

// dataRead is an expression in a template that reads input or data.
type dataRead struct {
	path   path
	origin manifest.Origin
}

// findReads traces the violation rules through variables, object.get, other rules and function arguments. It omits what it cannot
// trace, so it has no false positives.
func (s *regoSource) findReads() []dataRead {
	t := &readTracer{regoSource: s, values: map[ruleCall]path{}}
	for _, rule := range listViolationRules(s.compiler.Modules[s.modules[0].ID]) {
		t.visitRule(rule, nil)
	}
	return t.reads
}

type readTracer struct {
	*regoSource
	reads  []dataRead
	values map[ruleCall]path
}

// ruleCall is a rule together with the paths of its arguments.
type ruleCall struct {
	rule      *ast.Rule
	arguments string
}

// maxRuleCalls bounds the analysis of a template whose number of calls grows exponentially.
const maxRuleCalls = 10_000

// bindings maps each variable to the path that it refers to.
type bindings map[ast.Var]path

// visitRule traces rule, and returns the path of its value if it has exactly one.
func (t *readTracer) visitRule(rule *ast.Rule, arguments []path) path {
	key := ruleCall{rule, fmt.Sprint(arguments)}
	if value, seen := t.values[key]; seen || len(t.values) >= maxRuleCalls {
		return value
	}
	t.values[key] = nil
	for branch := rule; branch != nil; branch = branch.Else {
		scope := bindings{}
		for i, argument := range arguments[:min(len(arguments), len(branch.Head.Args))] {
			scope.bind(branch.Head.Args[i], argument)
		}
		t.visitBody(branch.Body, scope)
		if branch.Head.Value != nil && rule.Else == nil {
			t.values[key] = t.visitTerm(branch.Head.Value, scope)
		}
	}
	return t.values[key]
}

func (b bindings) bind(term *ast.Term, value path) {
	if name, ok := term.Value.(ast.Var); ok && value != nil && b[name] == nil {
		b[name] = value
	}
}

// visitBody traces body, which must be compiled, so that calls are not nested and variables are bound before use.
func (t *readTracer) visitBody(body ast.Body, scope bindings) {
	for _, expression := range body {
		if len(expression.With) > 0 {
			continue // The with keyword replaces input or data.
		}
		switch terms := expression.Terms.(type) {
		case *ast.Term:
			t.visitTerm(terms, scope)
		case *ast.Every:
			inner := maps.Clone(scope)
			inner.bind(terms.Value, extendPath(t.visitTerm(terms.Domain, scope), anySegment))
			t.visitBody(terms.Body, inner)
		case *ast.Not:
			t.visitBody(terms.Body, maps.Clone(scope))
		case *ast.LogicalAnd:
			t.visitBody(terms.Lhs, maps.Clone(scope))
			t.visitBody(terms.Rhs, maps.Clone(scope))
		case *ast.LogicalOr:
			t.visitBody(terms.Lhs, maps.Clone(scope))
			t.visitBody(terms.Rhs, maps.Clone(scope))
		case []*ast.Term:
			t.visitCall(expression, scope)
		}
	}
}

func (t *readTracer) visitCall(expression *ast.Expr, scope bindings) {
	if expression.Negated {
		scope = maps.Clone(scope)
	}
	operands := expression.Operands()
	values := make([]path, len(operands))
	for i, operand := range operands {
		values[i] = t.visitTerm(operand, scope)
	}
	switch operator := expression.Operator(); {
	case expression.IsEquality():
		scope.bind(operands[0], values[1])
		scope.bind(operands[1], values[0])
	case operator.Equal(ast.ObjectGet.Ref()):
		keys := []*ast.Term{operands[1]}
		if list, ok := operands[1].Value.(*ast.Array); ok {
			keys = nil
			list.Foreach(func(key *ast.Term) { keys = append(keys, key) })
		} else if !ast.IsScalar(operands[1].Value) {
			return // The operand may be one key or a list of keys.
		}
		value := t.recordRead(extendPath(values[0], toSegments(keys)...), expression.Location)
		if len(operands) > 3 {
			scope.bind(operands[3], value)
		}
	default:
		for _, function := range t.compiler.GetRulesExact(operator) {
			t.visitRule(function, values)
		}
	}
}

// visitTerm traces term, and returns the path that it refers to, or nil.
func (t *readTracer) visitTerm(term *ast.Term, scope bindings) path {
	switch value := term.Value.(type) {
	case ast.Var:
		return scope[value]
	case ast.Ref:
		return t.recordRead(t.visitRef(value, scope), term.Location)
	}
	ast.WalkClosures(term, func(closure any) bool {
		switch closure := closure.(type) {
		case *ast.ArrayComprehension:
			t.visitBody(closure.Body, maps.Clone(scope))
		case *ast.SetComprehension:
			t.visitBody(closure.Body, maps.Clone(scope))
		case *ast.ObjectComprehension:
			t.visitBody(closure.Body, maps.Clone(scope))
		}
		return true
	})
	return nil
}

func (t *readTracer) visitRef(ref ast.Ref, scope bindings) path {
	root, _ := ref[0].Value.(ast.Var)
	switch {
	case ref.HasPrefix(ast.InputRootRef):
		return extendPath(path{"input"}, toSegments(ref[1:])...)
	case !ref.HasPrefix(ast.DefaultRootRef):
		return extendPath(scope[root], toSegments(ref[1:])...)
	}
	rules := t.compiler.GetRules(ref.GroundPrefix())
	if len(rules) == 0 {
		return extendPath(path{"data"}, toSegments(ref[1:])...)
	}
	var value path
	for _, rule := range rules {
		value = t.visitRule(rule, nil)
	}
	if name := rules[0].Ref(); len(rules) == 1 && name.IsGround() && len(name) <= len(ref) {
		return extendPath(value, toSegments(ref[len(name):])...)
	}
	return nil
}

func (t *readTracer) recordRead(value path, location *ast.Location) path {
	if value != nil {
		t.reads = append(t.reads, dataRead{value, t.getOrigin(location)})
	}
	return value
}

func extendPath(parent path, segments ...string) path {
	if parent == nil {
		return nil
	}
	return slices.Concat(parent, segments)
}

func toSegments(keys []*ast.Term) []string {
	result := make([]string, len(keys))
	for i, key := range keys {
		result[i] = anySegment
		if name, ok := key.Value.(ast.String); ok {
			result[i] = string(name)
		}
	}
	return result
}
