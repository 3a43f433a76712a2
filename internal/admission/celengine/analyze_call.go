package celengine

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// analyzeCall reads nothing for a condition, because a read set always includes the type of a field and the value of
// a boolean.
func (a *analyzer) analyzeCall(call ast.CallExpr, s scope) value {
	name, operands := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	if len(operands) == 0 {
		return unknown
	}
	first := a.analyze(operands[0], s)
	condition, isKnownCondition := getConstant(first).(bool)
	switch {
	case name == operators.Conditional && isKnownCondition && condition:
		return a.analyze(operands[1], s)
	case name == operators.Conditional && isKnownCondition:
		return a.analyze(operands[2], s)
	case name == operators.LogicalAnd || name == operators.LogicalOr:
		// true decides ||, and false decides &&, even if the other operand fails.
		decisive := name == operators.LogicalOr
		if isKnownCondition && condition == decisive {
			return first
		}
		second := a.analyze(operands[1], s)
		if right, isKnown := getConstant(second).(bool); isKnown && (isKnownCondition || right == decisive) {
			return second
		}
		return unknown
	case name == operators.LogicalNot && isKnownCondition:
		return newConstant(!condition)
	}

	arguments := []value{first}
	for _, operand := range operands[1:] {
		arguments = append(arguments, a.analyze(operand, s))
	}
	return a.analyzeFunction(name, arguments)
}

func (a *analyzer) analyzeFunction(name string, arguments []value) value {
	first, last := arguments[0], arguments[len(arguments)-1]
	switch name {
	case operators.Conditional:
		return arguments[1].Join(last).Join(unknown)
	case operators.Index:
		return a.lookUp(first, last)
	case operators.OptIndex:
		// An optional is modeled as its content.
		return a.lookUp(first, last).Join(unknown)
	case operators.OptSelect:
		if field, isName := getConstant(last).(string); isName {
			return a.selectField(first, field).Join(unknown)
		}
	case "orValue", "or", "value", overloads.TypeConvertDyn:
		return first.Join(last).Join(unknown)
	case "hasValue", operators.LogicalNot, operators.NotStrictlyFalse:
		return unknown
	case overloads.Size:
		read(value{Fields: first.Fields, Sources: first.Sources}, readset.Size)
		return unknown
	case operators.Add:
		return analyzeAddition(first.Join(last))
	case operators.In:
		read(first, readset.Whole)
		if key, isName := getConstant(first).(string); isName {
			a.lookUp(last, newConstant(key))
		} else {
			read(value{Fields: last.Fields}, readset.Size)
		}
		read(value{Fields: last.Fields}, readset.ListItems)
		read(value{Sources: last.Sources, Items: last.Items}, readset.Whole)
		return unknown
	case operators.Equals, operators.NotEquals:
		left, right := getConstant(first), getConstant(last)
		if left != nil && right != nil {
			return newConstant((left == right) == (name == operators.Equals))
		}
		if left == (null{}) || right == (null{}) { // The cost depends on the size of the other operand.
			operands := first.Join(last)
			read(value{Fields: operands.Fields, Sources: operands.Sources}, readset.Size)
			return unknown
		}
	}
	for _, argument := range arguments {
		read(argument, readset.Whole)
	}
	return unknown
}

// analyzeAddition returns the result of + on operands. Whether it fails, and its cost, depend on types, sizes and the
// values of numbers, and not on the content of strings or lists.
func analyzeAddition(operands value) value {
	items := value{Unknown: true}
	if operands.Items != nil {
		items = *operands.Items
	}
	for _, field := range operands.Fields {
		field.Read(readset.Size)
		items = items.Join(value{Fields: []*readset.Field{field.Wildcard()}})
	}
	return value{Sources: operands.Sources, Items: &items, Unknown: true}.Join(value{Sources: operands.Fields})
}
