package regoengine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// ruleKey identifies the analysis of one rule alone, or of all the rules at its path.
type ruleKey struct {
	firstRule *ast.Rule
	ruleCount int
	isOrdered bool
}

type ruleValue struct {
	value
	canConflict bool
}

// analyzeVirtualDocument returns the value of the rules that ref refers to, and the keys that follow their path.
func (a *analyzer) analyzeVirtualDocument(ref ast.Ref, s *scope) (value, []*ast.Term) {
	rules := a.index.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})
	slices.SortFunc(rules, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	if len(rules) > 0 {
		path := rules[0].Ref()
		isOtherDocument := func(rule *ast.Rule) bool { return !rule.Ref().Equal(path) || len(rule.Head.Args) > 0 }
		if path.IsGround() && ref.HasPrefix(path) && !slices.ContainsFunc(rules, isOtherDocument) {
			keys := ref[len(path):]
			if len(keys) > 0 && rules[0].Head.RuleKind() == ast.MultiValue {
				if pattern, isObject := keys[0].Value.(ast.Object); isObject {
					return a.analyzeRules(rules, nil, pattern, s.isOrdered), keys
				}
			}
			return a.getRuleValue(rules, s.isOrdered), keys
		}
	}
	// The reference is to a package or a partial object, whose values OPA compares when it merges them.
	for _, rule := range rules {
		if len(rule.Head.Args) == 0 {
			a.read(a.getRuleValue([]*ast.Rule{rule}, true), readset.Whole)
		}
	}
	a.conflictCount++
	if len(ref.GroundPrefix()) == 1 {
		a.read(value{Fields: []*readset.Field{a.inventory}}, readset.Whole)
	}
	return unknown, ref[1:]
}

func (a *analyzer) getRuleValue(rules []*ast.Rule, isOrdered bool) value {
	key := ruleKey{rules[0], len(rules), isOrdered}
	result, found := a.ruleValues[key]
	if !found {
		a.ruleValues[key] = ruleValue{value: unknown} // A dynamic reference can match the rule that contains it.
		initialConflictCount := a.conflictCount
		result.value = a.analyzeRules(rules, nil, nil, isOrdered)
		result.canConflict = a.conflictCount > initialConflictCount
		a.ruleValues[key] = result
	}
	if result.canConflict {
		a.conflictCount++
	}
	return result.value
}

// solution is the value of one definition of a rule, and the last expression that is evaluated to produce it.
type solution struct {
	value      value
	expression expressionID
}

// analyzeRules returns the value of the definitions of one rule, or of one function called with arguments.
// For a set, pattern may be the object that is looked up in it, and the value then need only have the members that match.
func (a *analyzer) analyzeRules(rules []*ast.Rule, arguments []value, pattern ast.Object, isOrdered bool) value {
	defer func(outer expressionID) { a.expression = outer }(a.expression)
	isSet := rules[0].Head.RuleKind() == ast.MultiValue
	var result, defaultValue value
	var solutions []solution
	maxSolutionCount := 0
	for _, definition := range rules {
		solutionCount := 0
		for rule := definition; rule != nil; rule = rule.Else {
			s := &scope{variables: map[ast.Var]value{}, isOrdered: isOrdered || !isSet}
			if pattern != nil {
				bindPattern(rule.Head.Key, pattern, s)
			}
			head, canSucceed := a.analyzeRule(rule, arguments, s)
			switch {
			case rule.Default:
				defaultValue = head
			case canSucceed:
				result, solutions = result.Join(head), append(solutions, solution{head, a.expression})
				solutionCount = max(solutionCount, 1)
				if s.iterates {
					solutionCount = 2
				}
			}
		}
		maxSolutionCount += solutionCount
	}
	if a.index.usesWith {
		result = result.Join(unknown)
	}
	if isSet {
		return value{Members: &result, Unknown: a.index.usesWith}
	}
	if maxSolutionCount > 1 && (!result.IsConstant() || len(result.Constants) > 1) {
		// OPA compares the solutions, and raises a conflict error if two differ.
		a.conflictCount++
		for _, solution := range solutions {
			a.expression = solution.expression
			a.read(solution.value, readset.Whole)
		}
	}
	return result.Join(defaultValue)
}

// analyzeRule returns the value of the head of one definition or else branch.
func (a *analyzer) analyzeRule(rule *ast.Rule, arguments []value, s *scope) (head value, canSucceed bool) {
	for i, parameter := range rule.Head.Args {
		if !a.unify(parameter, arguments[i], s) && !a.index.usesWith {
			return value{}, false
		}
	}
	if !a.analyzeBody(rule.Body, s) {
		return value{}, false
	}
	for _, key := range rule.Head.Ref()[1:] {
		a.read(a.analyzeTerm(key, s), readset.Whole)
	}
	if rule.Head.RuleKind() == ast.MultiValue {
		return a.analyzeTerm(rule.Head.Key, s), true
	}
	return a.analyzeTerm(rule.Head.Value, s), true
}

// bindPattern binds each variable in the object key to the scalar that pattern has under the same name. OPA does the
// same before it evaluates the body, as for general_violation[{"msg": msg, "field": "containers"}].
func bindPattern(key *ast.Term, pattern ast.Object, s *scope) {
	if _, isObject := key.Value.(ast.Object); !isObject {
		return
	}
	forEachEntry(key, func(name, item *ast.Term) {
		variable, isVar := item.Value.(ast.Var)
		if scalar := pattern.Get(name); isVar && ast.IsScalar(name.Value) && scalar != nil && ast.IsScalar(scalar.Value) {
			s.variables[variable] = newConstant(scalar)
		}
	})
}
