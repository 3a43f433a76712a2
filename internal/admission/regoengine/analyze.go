package regoengine

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// The analysis is an abstract interpretation of the compiled modules. It follows OPA's order of evaluation, inlines
// functions, which cannot recurse, and treats the parameters as constants. It may over-approximate what a policy reads,
// and never under-approximates: an operation with no precise model reads its operands whole.

// maxAnalysisSteps bounds the expressions that one analysis visits, since inlining can take exponential time.
const maxAnalysisSteps = 200_000

// analysis is what one policy can read, for requests of one kind and operation.
type analysis struct {
	// input is the read set, rooted at input.
	input *readset.Field
	// isCacheable is false if the result can depend on more than the read set and the inventory.
	isCacheable bool

	namespaceReads map[expressionID][]namespaceRead
	// readsOtherNamespaces is false if every lookup in the map of Namespaces has the key input.review.namespace.
	readsOtherNamespaces bool

	// facts and absent are the arguments of analyze.
	facts       []readset.Fact
	absent      []*readset.Field
	refinements []*analysis
	mutex       sync.Mutex
}

// maxRefinements bounds the refinements of one analysis.
const maxRefinements = 32

// refine returns an analysis for inputs that lack the same fields as input. Many policies test for one optional field
// first, and read much more only if it is present.
func (a *analysis) refine(policy *Policy, input map[string]any) *analysis {
	absent := a.input.AppendAbsentFields(nil, input)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, refined := range a.refinements {
		if slices.Equal(refined.absent, absent) {
			return refined
		}
	}
	if len(a.refinements) == maxRefinements {
		return a
	}
	refined := analyze(policy, a.facts, absent)
	a.refinements = append(a.refinements, refined)
	return refined
}

type value = readset.Value[*ast.Term]

var unknown = value{Unknown: true}

func newConstant(term *ast.Term) value { return value{Constants: []*ast.Term{term}} }

type analyzer struct {
	*analysis
	index *programIndex
	// inventory is the root of the fields under data.inventory, which matter only for the detection of Namespaces.
	inventory  *readset.Field
	constants  map[*readset.Field]value
	ruleValues map[ruleKey]ruleValue

	expression expressionID
	stepCount  int
	// conflictCount increases at each construct that can raise a conflict error.
	conflictCount int
	// unsupported is set by a construct that has no model at all.
	unsupported bool
}

// scope is the state of the analysis within one rule body.
type scope struct {
	variables map[ast.Var]value
	// isOrdered is true where the number or order of solutions can be observed: in an array comprehension, or where OPA
	// stops at the first solution and so skips the errors of later ones.
	isOrdered bool
	// iterates is set once the body can have more than one solution.
	iterates bool
}

func (s *scope) newChild(isOrdered bool) *scope {
	return &scope{variables: maps.Clone(s.variables), isOrdered: s.isOrdered || isOrdered}
}

// getUnboundVar returns the variable that term is, if that has no value yet.
func (s *scope) getUnboundVar(term *ast.Term) (ast.Var, bool) {
	variable, isVar := term.Value.(ast.Var)
	_, isBound := s.variables[variable]
	return variable, isVar && !isBound && !ast.RootDocumentNames.Contains(term)
}

// analyze returns the analysis for inputs that have the values in facts, and lack the fields in absent.
func analyze(policy *Policy, facts []readset.Fact, absent []*readset.Field) *analysis {
	index := policy.program.getIndex()
	a := &analyzer{
		analysis: &analysis{
			input: &readset.Field{}, isCacheable: !index.usesWith, namespaceReads: map[expressionID][]namespaceRead{},
			facts: facts, absent: absent,
		},
		index:      index,
		inventory:  &readset.Field{},
		constants:  map[*readset.Field]value{},
		ruleValues: map[ruleKey]ruleValue{},
	}
	a.input.Child(missingNamespaceKey).Read(readset.Whole)
	if !index.usesWith {
		a.constants[a.input.Child("parameters")] = newConstant(policy.parametersTerm)
		for _, fact := range facts {
			a.constants[a.input.Descendant(fact.Path...)] = newConstant(ast.StringTerm(fact.Value))
		}
		for _, field := range absent {
			if path := field.Path(); path[0] == "review" { // The cache's input omits the parameters.
				a.constants[a.input.Descendant(path...)] = value{}
			}
		}
	}
	violations := a.analyzeRef(violationsRef, &scope{variables: map[ast.Var]value{}})
	a.expression = resultID
	a.read(violations, readset.Message)
	if a.unsupported {
		a.isCacheable = false
		a.assumeAllNamespaceReads()
	}
	return a.analysis
}

// read records that the current expression depends on extent of each field in operand.
func (a *analyzer) read(operand value, extent readset.Extent) {
	for _, field := range operand.AllFields() {
		field.Read(extent)
		a.recordExtentRead(field, extent)
	}
}

// analyzeBody binds the body's variables in s, and reports whether the body can succeed.
func (a *analyzer) analyzeBody(body ast.Body, s *scope) bool {
	canSucceed, initialConflictCount := true, a.conflictCount
	for _, expression := range body {
		a.stepCount++
		if a.stepCount > maxAnalysisSteps {
			a.unsupported = true
			return false
		}
		a.expression = expressionID{expression.Location, expression.Index}
		canSucceed = a.analyzeExpression(expression, s) && canSucceed
		// OPA's rule index reads the fields of later expressions too, and can skip the rule and with it an error.
		if !canSucceed && a.conflictCount == initialConflictCount {
			break
		}
	}
	return canSucceed
}

// analyzeNestedBody analyzes a body whose variables are local to it and which stops at its first solution.
func (a *analyzer) analyzeNestedBody(body ast.Body, s *scope) { a.analyzeBody(body, s.newChild(true)) }

func (a *analyzer) analyzeExpression(expression *ast.Expr, s *scope) (canSucceed bool) {
	for _, with := range expression.With {
		// Within a modifier the program reads the replacement value, which is read whole here. A replaced function
		// would receive arguments that are not tracked.
		target, _ := with.Target.Value.(ast.Ref)
		if len(target) == 0 || !ast.RootDocumentNames.Contains(target[0]) || a.index.compiler.GetArity(target) > 0 {
			a.unsupported = true
			return true
		}
		a.read(a.analyzeTerm(with.Value, s), readset.Whole)
	}
	if expression.Negated {
		a.analyzePositiveExpression(expression, s.newChild(true))
		return true
	}
	return a.analyzePositiveExpression(expression, s) || a.index.usesWith
}

func (a *analyzer) analyzePositiveExpression(expression *ast.Expr, s *scope) (canSucceed bool) {
	switch terms := expression.Terms.(type) {
	case *ast.Term:
		return canBeTrue(a.analyzeTerm(terms, s))
	case []*ast.Term:
		if !expression.IsEquality() {
			return a.analyzeCall(expression, s)
		}
		left, right := terms[1], terms[2]
		if _, isUnbound := s.getUnboundVar(right); isUnbound {
			left, right = right, left
		}
		return a.unify(left, a.analyzeTerm(right, s), s)
	case *ast.Every:
		child := s.newChild(true)
		keys, items := a.iterate(a.analyzeTerm(terms.Domain, s), child, namespaceRead{})
		if terms.Key != nil {
			a.unify(terms.Key, keys, child)
		}
		a.unify(terms.Value, items, child)
		a.analyzeBody(terms.Body, child)
	case *ast.Not:
		a.analyzeNestedBody(terms.Body, s)
	case *ast.LogicalAnd:
		a.analyzeNestedBody(terms.Lhs, s)
		a.analyzeNestedBody(terms.Rhs, s)
	case *ast.LogicalOr:
		a.analyzeNestedBody(terms.Lhs, s)
		a.analyzeNestedBody(terms.Rhs, s)
	default:
		a.unsupported = true
	}
	return true
}

// canBeTrue reads nothing, because the read set always includes a field's presence and the value of a boolean.
func canBeTrue(v value) bool {
	return !v.IsConstant() || slices.ContainsFunc(v.Constants, func(term *ast.Term) bool {
		return !term.Equal(ast.InternedTerm(false))
	})
}

// unify binds term to other if term is an unbound variable, and otherwise compares the two. It reports whether the
// unification can succeed.
func (a *analyzer) unify(term *ast.Term, other value, s *scope) bool {
	if variable, isUnbound := s.getUnboundVar(term); isUnbound {
		s.variables[variable] = other
		return !other.IsEmpty()
	}
	own := a.analyzeTerm(term, s)
	a.read(own, readset.Whole)
	a.read(other, readset.Whole)
	if own.IsConstant() && other.IsConstant() {
		return slices.ContainsFunc(own.Constants, func(constant *ast.Term) bool {
			return slices.ContainsFunc(other.Constants, func(term *ast.Term) bool { return ast.Compare(constant, term) == 0 })
		})
	}
	return !own.IsEmpty() && !other.IsEmpty()
}

func (a *analyzer) analyzeTerms(terms []*ast.Term, s *scope) []value {
	values := make([]value, len(terms))
	for i, term := range terms {
		values[i] = a.analyzeTerm(term, s)
	}
	return values
}

func (a *analyzer) analyzeTerm(term *ast.Term, s *scope) value {
	if ast.IsScalar(term.Value) {
		return newConstant(term)
	}
	switch typed := term.Value.(type) {
	case ast.Var:
		return a.analyzeRef(ast.Ref{term}, s)
	case ast.Ref:
		return a.analyzeRef(typed, s)
	case *ast.Array:
		items := a.analyzeTerms(getArrayItems(typed), s)
		if folded, ok := foldConstants(items, func(terms []*ast.Term) *ast.Term { return ast.ArrayTerm(terms...) }); ok {
			return folded
		}
		return value{Items: new(joinValues(items))}
	case ast.Set:
		members := a.analyzeTerms(typed.Slice(), s)
		if folded, ok := foldConstants(members, func(terms []*ast.Term) *ast.Term { return ast.SetTerm(terms...) }); ok {
			return folded
		}
		return value{Members: new(joinValues(members))}
	case ast.Object:
		var items value
		typed.Foreach(func(key, item *ast.Term) {
			a.read(a.analyzeTerm(key, s), readset.Whole)
			items = items.Join(a.analyzeTerm(item, s))
		})
		return value{Items: &items}
	case *ast.ArrayComprehension:
		return value{Items: new(a.analyzeComprehension(typed.Body, s.newChild(true), typed.Term))}
	case *ast.SetComprehension:
		return value{Members: new(a.analyzeComprehension(typed.Body, s.newChild(false), typed.Term))}
	case *ast.ObjectComprehension:
		// Two values for one key are compared.
		a.read(a.analyzeComprehension(typed.Body, s.newChild(false), typed.Key, typed.Value), readset.Whole)
		a.conflictCount++
	default:
		a.unsupported = true
	}
	return unknown
}

// analyzeComprehension returns the union of the values that heads can have after body.
func (a *analyzer) analyzeComprehension(body ast.Body, s *scope, heads ...*ast.Term) value {
	defer func(outer expressionID) { a.expression = outer }(a.expression)
	if !a.analyzeBody(body, s) {
		return value{}
	}
	return joinValues(a.analyzeTerms(heads, s))
}

func joinValues(values []value) (union value) {
	for _, v := range values {
		union = union.Join(v)
	}
	return union
}

func getArrayItems(array *ast.Array) []*ast.Term {
	items := make([]*ast.Term, array.Len())
	for i := range items {
		items[i] = array.Elem(i)
	}
	return items
}
