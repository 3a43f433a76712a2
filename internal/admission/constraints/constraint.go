package constraints

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/apis/constraints"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// ErrSchema is wrapped by the error for a constraint that violates its template's schema.
var ErrSchema = constraints.ErrSchema

type constraint struct {
	name       admission.Name
	object     *manifest.Object // with its defaults
	template   *template
	match      match.Match
	parameters any
	// actions lists the enforcement actions by enforcement point. A scoped constraint may have none.
	actions    map[string][]string
	evaluators parallel.OnceMap[program, evaluator] // shared by all requests, with their caches
}

func newConstraint(object *manifest.Object, templates []*template, isTrusted bool) (*constraint, error) {
	i := slices.IndexFunc(templates, func(t *template) bool { return t.kind == object.GetKind() })
	if i < 0 {
		return nil, object.Origin.Errorf("%s: no ConstraintTemplate defines the kind %s", object.Title(), object.GetKind())
	}
	c := &constraint{name: admission.GetPolicyName(object), object: object, template: templates[i]}
	var err error
	if !isTrusted {
		err = c.validateAndDefault()
	}
	if err == nil {
		err = c.readSpec()
	}
	if err != nil {
		return nil, object.Origin.Errorf("%s: %w", object.Title(), err)
	}
	return c, nil
}

func (c *constraint) validateAndDefault() error {
	crd, err := c.template.getCRD()
	if err != nil {
		return err
	}
	c.object = &manifest.Object{Unstructured: *c.object.DeepCopy(), Origin: c.object.Origin}
	if err := admission.ValidateConstraint(&c.object.Unstructured, crd); err != nil {
		return err
	}
	structural, err := schema.NewStructural(crd.Spec.Validation.OpenAPIV3Schema)
	if err == nil {
		defaulting.Default(c.object.Object, structural)
	}
	return err
}

func (c *constraint) readSpec() error {
	spec, _ := c.object.Object["spec"].(map[string]any)
	if criteria, ok := spec["match"].(map[string]any); ok {
		if err := manifest.New(criteria).DecodeInto(&c.match); err != nil {
			return fmt.Errorf("spec.match: %w", err)
		}
	}
	c.parameters = spec["parameters"]
	if c.parameters == nil {
		c.parameters = map[string]any{}
	}
	return c.readActions()
}

func (c *constraint) readActions() error {
	action, err := constraints.GetEnforcementAction(&c.object.Unstructured)
	if err == nil {
		err = util.ValidateEnforcementAction(util.EnforcementAction(action), c.object.Object)
	}
	if err != nil {
		return err
	}
	if constraints.IsEnforcementActionScoped(action) {
		c.actions, err = constraints.GetEnforcementActionsForEP(&c.object.Unstructured, enforcementPoints[:])
		for _, actions := range c.actions {
			slices.Sort(actions)
		}
		return err
	}
	c.actions = map[string][]string{}
	for _, point := range enforcementPoints {
		c.actions[point] = []string{action}
	}
	return nil
}
