package constraints

import (
	"context"
	"errors"
	"fmt"

	celschema "github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/schema"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/transform"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
)

// celProgram is the API server's validator, configured as Gatekeeper's driver configures it.
// The driver itself would decode the object again for each template.
type celProgram struct{ *celengine.Program }

func (t *template) compileCEL() (program, error) {
	parsed, err := t.getParsed()
	if err != nil {
		return nil, err
	}
	source, err := celschema.GetSourceFromTemplate(parsed)
	if err != nil {
		return nil, t.locateError(err)
	}
	variables, variablesErr := source.GetVariables()
	conditions, conditionsErr := source.GetMatchConditions()
	validations, validationsErr := source.GetValidations()
	messages, messagesErr := source.GetMessageExpressions()
	failurePolicy, policyErr := source.GetFailurePolicy()
	if err := errors.Join(variablesErr, conditionsErr, validationsErr, messagesErr, policyErr); err != nil {
		return nil, t.locateError(err)
	}
	compiled, err := t.cel.Compile(celengine.Source{
		Name:            parsed.Name,
		Variables:       append(transform.AllVariablesCEL(), variables...),
		VariableOptions: cel.OptionalVariableDeclarations{HasParams: true},
		MatchConditions: conditions, Validations: validations, Messages: messages, FailurePolicy: failurePolicy,
	})
	if err != nil {
		return nil, t.locateError(err)
	}
	return celProgram{compiled}, nil
}

func (p celProgram) bind(c *constraint) (evaluator, error) {
	policy := celengine.NewPolicy(p.Program, true)
	return func(ctx context.Context, r *review) ([]admission.Violation, error) {
		if policy.ReadsNamespace() && r.getMissingNamespace() != "" {
			return nil, r.NewMissingNamespaceError(c.name)
		}
		request, err := r.getCELRequest()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		result, cacheHit, err := policy.Validate(ctx, request, &c.object.Unstructured)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		r.Verdict.CountCacheHit(cacheHit)
		var violations []admission.Violation
		for _, decision := range result.Decisions {
			if decision.Action == validating.ActionDeny {
				violations = append(violations,
					admission.Violation{Message: decision.Message, IsError: decision.Evaluation == validating.EvalError})
			}
		}
		return violations, nil
	}, nil
}

// getCELRequest builds the validator's arguments once for all constraints.
func (r *review) getCELRequest() (*celengine.Request, error) {
	if r.celRequest != nil {
		return r.celRequest, nil
	}
	header := r.buildHeader()
	attributes, err := transform.RequestToVersionedAttributes(&header)
	if err != nil {
		return nil, err
	}
	if r.object != nil && header.Operation != admissionv1.Delete {
		attributes.VersionedObject.Set(&r.object.Unstructured)
	}
	if r.oldObject != nil {
		attributes.VersionedOldObject.Set(&r.oldObject.Unstructured)
	}
	r.celRequest = &celengine.Request{
		Resource: attributes.GetResource(), Attributes: attributes,
		CostBudget: celconfig.PerCallLimit, DisableCache: r.DisableCache,
	}
	if r.Point != admission.Gator {
		r.celRequest.Namespace = r.NamespaceObject()
	}
	return r.celRequest, nil
}
