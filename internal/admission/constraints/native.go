package constraints

import (
	"errors"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/webhookconfig/webhookconfigcache"
	celschema "github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/schema"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/transform"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// GeneratedPolicy holds the native policy and binding that Gatekeeper generates for a constraint.
type GeneratedPolicy struct {
	// Constraint has its defaults, and is the policy's parameter.
	Constraint, Policy, Binding *manifest.Object
}

// GenerateNativePolicies returns the native policies of the constraints that have a scoped action for vap.k8s.io. Those that
// Gatekeeper generates for other constraints only repeat its webhook. The policies have the scope of webhook, minus
// excludedNamespaces.
func (s *Set) GenerateNativePolicies(
	webhook *webhookconfigcache.WebhookMatchingConfig, excludedNamespaces []string,
) ([]GeneratedPolicy, error) {
	var policies []GeneratedPolicy
	for _, c := range s.constraints {
		action, _ := util.GetEnforcementAction(c.object.Object) // Load has validated the actions.
		actions, _ := util.ScopedActionForEP(util.VAPEnforcementPoint, &c.object.Unstructured)
		if action != util.Scoped || len(actions) == 0 {
			continue
		}
		// If the selected engine is Rego and the webhook runs it, the CEL policy must not hide its result.
		if len(c.actions[util.WebhookEnforcementPoint]) > 0 && c.template.selectEngine(s.engine) == admission.Rego {
			continue
		}
		policy, err := c.template.generateNativePolicy(webhook, excludedNamespaces)
		if err != nil {
			return nil, err
		}
		if policy == nil || !c.template.isGenerationEnabled() {
			continue
		}
		typed, err := transform.ConstraintToBinding(&c.object.Unstructured, actions)
		if err != nil {
			return nil, c.object.Origin.Errorf("%s: %w", c.name, err)
		}
		binding, err := convertGenerated(typed, "ValidatingAdmissionPolicyBinding", c.object)
		if err != nil {
			return nil, err
		}
		policies = append(policies, GeneratedPolicy{c.object, policy, binding})
	}
	return policies, nil
}

// GenerateNativePolicy returns the ValidatingAdmissionPolicy that Gatekeeper generates from template, or nil if it has no
// CEL.
func GenerateNativePolicy(template *manifest.Object) (*manifest.Object, error) {
	return newTemplate(template).generateNativePolicy(nil, nil)
}

func (t *template) generateNativePolicy(
	webhook *webhookconfigcache.WebhookMatchingConfig, excludedNamespaces []string,
) (*manifest.Object, error) {
	parsed, err := t.getParsed()
	if err != nil || t.selectEngine(admission.CEL) != admission.CEL {
		return nil, err
	}
	typed, err := transform.TemplateToPolicyDefinitionWithWebhookConfig(parsed, webhook, excludedNamespaces, nil)
	switch {
	case errors.Is(err, transform.ErrOperationNoMatch):
		return nil, nil
	case typed == nil:
		return nil, t.locateError(err)
	}
	return convertGenerated(typed, "ValidatingAdmissionPolicy", t.object)
}

func (t *template) isGenerationEnabled() bool {
	parsed, _ := t.getParsed()
	source, err := celschema.GetSourceFromTemplate(parsed)
	return err == nil && (source.GenerateVAP == nil || *source.GenerateVAP)
}

func convertGenerated(typed runtime.Object, kind string, source *manifest.Object) (*manifest.Object, error) {
	typed.GetObjectKind().SetGroupVersionKind(registrationv1.SchemeGroupVersion.WithKind(kind))
	object, err := manifest.FromTyped(typed)
	object.Origin = manifest.Origin{File: source.Origin.File, Line: source.Origin.Line}
	return object, err
}
