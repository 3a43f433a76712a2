package constraints

import (
	"slices"
	"strconv"
	"strings"

	regoschema "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego/schema"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// ListModules returns the Rego modules that the constraints run, including libraries.
func (s *Set) ListModules() []regoengine.Module {
	var modules []regoengine.Module
	for _, c := range s.constraints {
		if c.template.selectEngine(s.engine) == admission.Rego {
			templateModules, _ := c.template.listModules()
			modules = append(modules, templateModules...)
		}
	}
	return modules
}

// ListModules returns the Rego of a ConstraintTemplate, entry point first. A template with only CEL has none.
func ListModules(object *manifest.Object) ([]regoengine.Module, error) {
	return newTemplate(object).listModules()
}

func (t *template) listModules() ([]regoengine.Module, error) {
	parsed, err := t.getParsed()
	code, index := t.findCode(regoschema.Name)
	if index < 0 {
		return nil, err
	}
	source, err := regoschema.GetSource(code)
	if err != nil {
		return nil, t.locateError(err)
	}
	version := ast.RegoV0
	if source.Version == "v1" {
		version = ast.RegoV1
	}
	path := []string{"spec", "targets", "0"}
	if parsed.Spec.Targets[0].Rego == "" {
		path = append(path, "code", strconv.Itoa(index), "source")
	}
	newModule := func(text string, field ...string) regoengine.Module {
		origin := t.object.Origin.Within(slices.Concat(path, field)...)
		id := t.object.Origin.String() + "#" + strings.Join(field, "/")
		return regoengine.Module{ID: id, Text: text, Version: version, Origin: origin}
	}
	modules := []regoengine.Module{newModule(source.Rego, "rego")}
	for i, text := range source.Libs {
		modules = append(modules, newModule(text, "libs", strconv.Itoa(i)))
	}
	return modules, nil
}
