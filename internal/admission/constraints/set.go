package constraints

import (
	"slices"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Set holds constraints and their templates.
type Set struct {
	constraints []*constraint
	engine      admission.Engine
	data        *regoData
}

// Compiler compiles each template once, for any number of sets. The zero value is ready, and is safe for concurrent use.
type Compiler struct {
	templates parallel.OnceMap[*manifest.Object, *template]
	cel       celengine.Compiler
}

// Load returns the Set of the constraints in objects, and rejects any template or constraint that Gatekeeper would. If
// isTrusted, it skips validation, and compiles a template only when a request matches it.
func (c *Compiler) Load(templateObjects, objects []*manifest.Object, engine admission.Engine, isTrusted bool) (*Set, error) {
	templates, err := parallel.Map(templateObjects, func(object *manifest.Object) (*template, error) {
		return c.loadTemplate(object, engine, isTrusted)
	})
	if err != nil {
		return nil, err
	}
	constraints, err := parallel.Map(objects, func(object *manifest.Object) (*constraint, error) {
		return newConstraint(object, templates, isTrusted)
	})
	return &Set{constraints: constraints, engine: engine}, err
}

// WithInventory returns a copy of s whose Rego reads the objects of inventory that satisfy isSynced, or all if that is nil.
func (s *Set) WithInventory(inventory *admission.Inventory, isSynced func(*manifest.Object) bool) *Set {
	return &Set{s.constraints, s.engine, newRegoData(inventory, isSynced)}
}

// ListPolicies returns the constraints in input order.
func (s *Set) ListPolicies() []admission.PolicyRef {
	return parallel.Each(s.constraints, func(c *constraint) admission.PolicyRef {
		return admission.PolicyRef{Name: c.name, Origin: c.object.Origin}
	})
}

// HasBothEngines reports whether any constraint's template has both Rego and CEL.
func (s *Set) HasBothEngines() bool {
	return slices.ContainsFunc(s.constraints, func(c *constraint) bool {
		return c.template.selectEngine(admission.Rego) != c.template.selectEngine(admission.CEL)
	})
}
