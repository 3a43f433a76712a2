package constraints

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	templatesv1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1"
	templatesv1alpha1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1alpha1"
	templatesv1beta1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1beta1"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	regoschema "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego/schema"
	"github.com/open-policy-agent/frameworks/constraint/pkg/core/templates"
	celschema "github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/schema"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// template is a ConstraintTemplate. Each derived value is computed once, on first use.
type template struct {
	object    *manifest.Object
	kind      string
	isTrusted bool
	cel       *celengine.Compiler

	getParsed func() (*templates.ConstraintTemplate, error)
	getCRD    func() (*apiextensions.CustomResourceDefinition, error)
	programs  map[admission.Engine]func() (program, error)
	// getProgramWithPrint compiles the Rego with its print calls enabled.
	getProgramWithPrint func() (program, error)
	warmUp              sync.Once
}

// program is the compiled code of one engine of a template.
type program interface {
	// bind returns the program's evaluator for the parameters of c.
	bind(c *constraint) (evaluator, error)
}

// evaluator returns violations that have only their message and details.
type evaluator func(ctx context.Context, r *review) ([]admission.Violation, error)

func (c *Compiler) loadTemplate(object *manifest.Object, engine admission.Engine, isTrusted bool) (*template, error) {
	t, _ := c.templates.GetOrCompute(object, func() (*template, error) {
		t := newTemplate(object)
		t.isTrusted, t.cel = isTrusted, &c.cel
		return t, nil
	})
	if isTrusted {
		return t, nil
	}
	if _, err := t.getCRD(); err != nil {
		return nil, err
	}
	_, err := t.programs[t.selectEngine(engine)]()
	return t, err
}

func newTemplate(object *manifest.Object) *template {
	t := &template{object: object}
	t.kind, _, _ = unstructured.NestedString(object.Object, "spec", "crd", "spec", "names", "kind")
	t.getParsed = sync.OnceValues(t.parse)
	t.getCRD = sync.OnceValues(t.buildCRD)
	t.programs = map[admission.Engine]func() (program, error){
		admission.Rego: sync.OnceValues(func() (program, error) { return t.compileRego(false) }),
		admission.CEL:  sync.OnceValues(t.compileCEL),
	}
	t.getProgramWithPrint = sync.OnceValues(func() (program, error) { return t.compileRego(true) })
	return t
}

// locateError prefixes err with the template's location, unless err already has one.
func (t *template) locateError(err error) error {
	if _, isLocated := errors.AsType[*manifest.Error](err); isLocated {
		return err
	}
	return t.object.Origin.Errorf("%s: %w", t.object.Title(), err)
}

func (t *template) parse() (parsed *templates.ConstraintTemplate, err error) {
	defer func() {
		// Gatekeeper's conversion relies on its CRD, which requires a source for each engine.
		if cause := recover(); cause != nil {
			parsed, err = nil, t.locateError(fmt.Errorf("invalid ConstraintTemplate, such as a code entry without a source: %v", cause))
		}
	}()
	var versioned interface {
		ToVersionless() (*templates.ConstraintTemplate, error)
	}
	switch t.object.GroupVersionKind() {
	case templatesv1.SchemeGroupVersion.WithKind("ConstraintTemplate"):
		versioned = &templatesv1.ConstraintTemplate{}
	case templatesv1beta1.SchemeGroupVersion.WithKind("ConstraintTemplate"):
		versioned = &templatesv1beta1.ConstraintTemplate{}
	case templatesv1alpha1.SchemeGroupVersion.WithKind("ConstraintTemplate"):
		versioned = &templatesv1alpha1.ConstraintTemplate{}
	default:
		return nil, t.locateError(fmt.Errorf("%s has no kind %q", t.object.GetAPIVersion(), t.object.GetKind()))
	}
	if err := t.object.DecodeInto(versioned); err != nil {
		return nil, err
	}
	parsed, err = versioned.ToVersionless()
	if err == nil {
		err = crds.ValidateTargets(parsed)
	}
	switch {
	case err != nil:
	case parsed.Spec.Targets[0].Target != target.Name:
		err = fmt.Errorf("the target must be %s", target.Name)
	case parsed.Name != strings.ToLower(t.kind):
		err = fmt.Errorf("the name must be the kind in lower case, %q", strings.ToLower(t.kind))
	default:
		return parsed, nil
	}
	return nil, t.locateError(err)
}

func (t *template) buildCRD() (*apiextensions.CustomResourceDefinition, error) {
	parsed, err := t.getParsed()
	if err != nil {
		return nil, err
	}
	// CreateCRD modifies the labels of its argument.
	specOnly := &templates.ConstraintTemplate{Spec: parsed.Spec}
	crd, err := crds.CreateCRD(specOnly, crds.CreateSchema(parsed, noMatchSchema{}))
	if err == nil {
		err = crds.ValidateCRD(context.Background(), crd)
	}
	if err != nil {
		return nil, t.locateError(err)
	}
	crd.Spec.Validation.OpenAPIV3Schema.Properties["spec"].Properties["match"] = (&target.K8sValidationTarget{}).MatchSchema()
	return crd, nil
}

// noMatchSchema omits Gatekeeper's match schema from conversion and validation. It is most of each CRD, and identical in
// all.
type noMatchSchema struct{}

func (noMatchSchema) MatchSchema() apiextensions.JSONSchemaProps {
	return apiextensions.JSONSchemaProps{Type: "object"}
}

// findCode returns the template's code for engine and its index, which is -1 if there is none.
func (t *template) findCode(engine string) (templates.Code, int) {
	if parsed, err := t.getParsed(); err == nil {
		for i, code := range parsed.Spec.Targets[0].Code {
			if code.Engine == engine && code.Source != nil {
				return code, i
			}
		}
	}
	return templates.Code{}, -1
}

// selectEngine returns preferred if the template has code for it, and otherwise the other engine.
func (t *template) selectEngine(preferred admission.Engine) admission.Engine {
	_, regoIndex := t.findCode(regoschema.Name)
	_, celIndex := t.findCode(celschema.Name)
	if celIndex < 0 || preferred == admission.Rego && regoIndex >= 0 {
		return admission.Rego
	}
	return admission.CEL
}

// handlesOperation reports whether the webhook evaluates the template for operation.
func (t *template) handlesOperation(operation admissionv1.Operation) bool {
	parsed, err := t.getParsed()
	if err != nil {
		return true // Evaluation then reports err.
	}
	operations := parsed.Spec.Targets[0].Operations
	return len(operations) == 0 || slices.Contains(operations, admissionregistrationv1.OperationAll) ||
		slices.Contains(operations, admissionregistrationv1.OperationType(operation))
}
