package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type template struct {
	*manifest.Object
	kind       string
	parameters *parameterSchema
	reads      []dataRead
}

func (l *linter) addTemplate(object *manifest.Object) {
	t := &template{Object: object, parameters: parseParameterSchema(object)}
	t.kind, _, _ = unstructured.NestedString(object.Object, "spec", "crd", "spec", "names", "kind")
	if object.GetKind() == "ConstraintTemplate" {
		l.templateKinds = append(l.templateKinds, t.kind)
	}

	// checkLoads reports Rego that does not compile.
	if source, err := compileRego(object); err == nil && len(source.modules) > 0 {
		t.reads = source.findReads()
		l.checkMessages(t, source)
	}
	// checkLoads would report a read outside the inventory a second time, without the correct path.
	if l.checkPaths(t) || !l.checkLoads(object) {
		return
	}
	l.checkParameterReads(t)
	l.checkCEL(t)
	l.templates = append(l.templates, t)
}

// regoSource is the compiled Rego of a template. modules[0] is the entry point.
type regoSource struct {
	modules  []regoengine.Module
	trees    map[string]*ast.Module
	compiler *ast.Compiler
}

func compileRego(object *manifest.Object) (*regoSource, error) {
	modules, err := constraints.ListModules(object)
	if err != nil {
		return nil, err
	}
	s := &regoSource{modules, map[string]*ast.Module{}, ast.NewCompiler().WithCapabilities(regoengine.Capabilities())}
	for _, module := range modules {
		s.trees[module.ID], err = module.Parse()
		if err != nil {
			return nil, err
		}
	}
	s.compiler.Compile(s.trees)
	if s.compiler.Failed() {
		return nil, s.compiler.Errors
	}
	return s, nil
}

// getOrigin converts location to a position in the template's file.
func (s *regoSource) getOrigin(location *ast.Location) manifest.Origin {
	for _, module := range s.modules {
		if location != nil && module.ID == location.File {
			return module.At(location.Row)
		}
	}
	return s.modules[0].Origin
}

func listViolationRules(module *ast.Module) []*ast.Rule {
	return slices.DeleteFunc(slices.Clone(module.Rules), func(rule *ast.Rule) bool { return rule.Head.Name != "violation" })
}

// checkMessages reports each violation that has no msg, which Gatekeeper drops.
func (l *linter) checkMessages(t *template, s *regoSource) {
	for _, rule := range listViolationRules(s.trees[s.modules[0].ID]) {
		if rule.Head.Key != nil && lacksMessage(resolveAssignment(rule.Head.Key, rule.Body)) {
			l.addFinding(NoMessage, t.Object, s.getOrigin(rule.Location),
				`this violation has no msg, so Gatekeeper drops it and admits the object; write it as {"msg": ...}`)
		}
	}
}

// resolveAssignment returns the value that body assigns to term, or term itself if there is none.
func resolveAssignment(term *ast.Term, body ast.Body) *ast.Term {
	for _, expression := range body {
		if (expression.IsAssignment() || expression.IsEquality()) && expression.Operand(0).Equal(term) {
			return expression.Operand(1)
		}
	}
	return term
}

func lacksMessage(violation *ast.Term) bool {
	switch value := violation.Value.(type) {
	case ast.Object:
		return !slices.ContainsFunc(value.Keys(), func(key *ast.Term) bool { return key.Value == ast.String("msg") || !key.IsGround() })
	case ast.Call:
		return value[0].Value.Compare(ast.Sprintf.Ref()) == 0 || value[0].Value.Compare(ast.Concat.Ref()) == 0
	case *ast.TemplateString:
		return true
	default:
		return ast.IsScalar(value)
	}
}
