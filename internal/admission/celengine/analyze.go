package celengine

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	"k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// The analysis is an abstract interpretation of the parsed expressions. It may over-approximate what a policy reads,
// and never under-approximates: a function with no precise model reads its arguments whole. The read set also decides
// the runtime cost, which depends on the lengths of lists and of the strings that an operation reads.

// specializedPaths are the fields whose values an analysis treats as constants.
var specializedPaths = [][]string{{cel.RequestVarName, "operation"}, {cel.RequestVarName, "kind", "kind"}}

// programAnalyzer computes the read sets of one Program.
type programAnalyzer struct {
	program        *Program
	readsNamespace bool
	readSets       readset.Specializer[*readset.Field]
	syntaxTrees    sync.Map // the text of an expression -> ast.Expr
}

func newProgramAnalyzer(program *Program) *programAnalyzer {
	source := program.source
	expressions := slices.Concat(source.MatchConditions, source.Validations, source.Messages, source.AuditAnnotations)
	for _, variable := range source.Variables {
		expressions = append(expressions, variable)
	}
	return &programAnalyzer{program: program, readsNamespace: slices.ContainsFunc(expressions, func(e cel.ExpressionAccessor) bool {
		return e != nil && strings.Contains(e.GetExpression(), cel.NamespaceVarName)
	})}
}

// getReadSet returns the read set for requests of the kind and operation in variables, or nil if the result can depend
// on more than the variables.
func (p *programAnalyzer) getReadSet(variables map[string]any) *readset.Field {
	return p.readSets.Get(variables, specializedPaths, func(facts []readset.Fact) *readset.Field {
		a := &analyzer{programAnalyzer: p, root: &readset.Field{}, constants: map[*readset.Field]constant{}, variables: map[string]value{}}
		for _, fact := range facts {
			a.constants[a.root.Descendant(fact.Path...)] = constant{fact.Value}
		}
		source := p.program.source
		for _, expression := range slices.Concat(source.MatchConditions, source.Validations, source.AuditAnnotations) {
			read(a.analyzeText(expression.GetExpression()), readset.Whole)
		}
		for _, message := range source.Messages {
			if message != nil {
				read(a.analyzeText(message.GetExpression()), readset.Message)
			}
		}
		if a.unsupported {
			return nil
		}
		return a.root
	})
}

// parse returns the syntax tree of text with its macros expanded, or nil if it does not parse.
func (p *programAnalyzer) parse(text string) ast.Expr {
	stored, found := p.syntaxTrees.Load(text)
	if !found {
		env, _ := p.program.compiler.Env(Mode) // NewPolicyCompiler has loaded it.
		if parsed, issues := env.Parse(text); issues.Err() == nil {
			stored = parsed.NativeRep().Expr()
		}
		p.syntaxTrees.Store(text, stored)
	}
	tree, _ := stored.(ast.Expr)
	return tree
}

// constant holds a string, a bool or null. Other literals are unknown values.
type constant struct{ value any }

type null struct{}

func (c constant) Equal(other constant) bool { return c == other }

type value = readset.Value[constant]

var unknown = value{Unknown: true}

func newConstant(literal any) value { return value{Constants: []constant{{literal}}} }

// getConstant returns the only value that v can have, or nil. Such an expression cannot fail either, because every
// operation that can fail adds an unknown alternative.
func getConstant(v value) any {
	if !v.IsConstant() || len(v.Constants) != 1 {
		return nil
	}
	return v.Constants[0].value
}

func read(operand value, extent readset.Extent) {
	for _, field := range operand.AllFields() {
		field.Read(extent)
	}
}

type analyzer struct {
	*programAnalyzer
	root      *readset.Field
	constants map[*readset.Field]constant
	// variables holds the value of each of the policy's variables that an expression has referred to.
	variables   map[string]value
	unsupported bool
}

// scope holds the variables of the enclosing comprehensions.
type scope map[string]value

func (a *analyzer) analyzeText(text string) value {
	tree := a.parse(text)
	if tree == nil {
		a.unsupported = true
		return unknown
	}
	return a.analyze(tree, nil)
}

func (a *analyzer) analyze(expression ast.Expr, s scope) value {
	switch expression.Kind() {
	case ast.LiteralKind:
		switch literal := expression.AsLiteral(); literal.(type) {
		case types.String, types.Bool:
			return newConstant(literal.Value())
		case types.Null:
			return newConstant(null{})
		}
	case ast.IdentKind:
		return a.analyzeIdentifier(expression.AsIdent(), s)
	case ast.SelectKind:
		return a.analyzeSelect(expression.AsSelect(), s)
	case ast.CallKind:
		return a.analyzeCall(expression.AsCall(), s)
	case ast.ListKind:
		var items value
		for _, element := range expression.AsList().Elements() {
			items = items.Join(a.analyze(element, s))
		}
		return value{Items: &items}
	case ast.MapKind:
		var items value
		for _, entry := range expression.AsMap().Entries() {
			read(a.analyze(entry.AsMapEntry().Key(), s), readset.Whole)
			items = items.Join(a.analyze(entry.AsMapEntry().Value(), s))
		}
		return value{Items: &items}
	case ast.ComprehensionKind:
		return a.analyzeComprehension(expression.AsComprehension(), s)
	default:
		a.unsupported = true
	}
	return unknown
}

func (a *analyzer) analyzeIdentifier(name string, s scope) value {
	if local, found := s[name]; found {
		return local
	}
	switch name {
	case cel.ObjectVarName, cel.OldObjectVarName, cel.RequestVarName, cel.ParamsVarName:
		return value{Fields: []*readset.Field{a.root.Child(name)}}
	case cel.NamespaceVarName:
		return value{Fields: []*readset.Field{a.root.Child(namespaceKey)}}
	}
	// Any other identifier is a type, or the namespace of a function such as sets.contains. A leading dot escapes scopes.
	a.unsupported = a.unsupported || name == cel.VariableVarName || name == cel.AuthorizerVarName || strings.HasPrefix(name, ".")
	return unknown
}

func (a *analyzer) analyzeSelect(selection ast.SelectExpr, s scope) value {
	operand, name := selection.Operand(), selection.FieldName()
	_, isShadowed := s[cel.VariableVarName]
	var result value
	if operand.Kind() == ast.IdentKind && operand.AsIdent() == cel.VariableVarName && !isShadowed {
		result = a.analyzeVariable(name)
	} else {
		result = a.selectField(a.analyze(operand, s), name)
	}
	if selection.IsTestOnly() {
		return unknown
	}
	return result
}

func (a *analyzer) selectField(operand value, name string) value {
	if strings.Contains(name, "__") { // It may be an escaped name.
		read(operand, readset.Whole)
		return unknown
	}
	return a.lookUp(operand, newConstant(name))
}

func (a *analyzer) analyzeVariable(name string) value {
	result, found := a.variables[name]
	if found {
		return result
	}
	definitions := slices.DeleteFunc(slices.Clone(a.program.source.Variables), func(v cel.NamedExpressionAccessor) bool {
		return v.GetName() != name
	})
	if len(definitions) != 1 {
		a.unsupported = true
		return unknown
	}
	a.variables[name] = unknown // A variable that refers to itself does not compile.
	result = a.analyzeText(definitions[0].GetExpression())
	a.variables[name] = result
	return result
}

// lookUp returns collection[key].
func (a *analyzer) lookUp(collection, key value) value {
	read(key, readset.Whole)
	name, isName := getConstant(key).(string)
	if len(collection.Fields) == 1 && isName {
		fact, isFact := a.constants[collection.Fields[0].Child(name)]
		others := collection
		others.Fields = nil
		if isFact && others.IsEmpty() {
			return newConstant(fact.value)
		}
	}
	result := value{Unknown: collection.Unknown || collection.Constants != nil || collection.Items != nil}
	for _, field := range collection.Fields {
		if isName {
			field = field.Child(name)
		} else {
			field = field.Wildcard()
		}
		result = result.Join(value{Fields: []*readset.Field{field}})
	}
	if collection.Items != nil {
		result = result.Join(*collection.Items)
	}
	return result
}

// analyzeComprehension needs one pass, because a macro only appends to its accumulator, which the policy cannot name.
// The exception is a macro that binds a variable: its range is empty, and its accumulator is that variable.
func (a *analyzer) analyzeComprehension(loop ast.ComprehensionExpr, outer scope) value {
	iterRange := loop.IterRange()
	isBinding := iterRange.Kind() == ast.ListKind && iterRange.AsList().Size() == 0
	a.unsupported = a.unsupported || !isBinding && loop.AccuVar() != parser.HiddenAccumulatorName

	// The first variable is a list's item or a map's key. With two variables it is the index or key.
	items := a.lookUp(a.analyze(iterRange, outer), unknown).Join(unknown)
	inner := scope{}
	maps.Copy(inner, outer)
	inner[loop.AccuVar()] = a.analyze(loop.AccuInit(), outer).Join(unknown)
	result := maps.Clone(inner)
	inner[loop.IterVar()] = items
	if loop.HasIterVar2() {
		inner[loop.IterVar()], inner[loop.IterVar2()] = unknown, items
	}
	a.analyze(loop.LoopCondition(), inner)
	result[loop.AccuVar()] = inner[loop.AccuVar()].Join(a.analyze(loop.LoopStep(), inner))
	return a.analyze(loop.Result(), result)
}
