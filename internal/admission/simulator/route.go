package simulator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/object"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/native"
)

// route is the result of matching a request against the webhooks of one Gatekeeper endpoint.
type route struct {
	// hook is the webhook that is called, or nil. skipReason is set if hook is nil.
	hook       webhook.WebhookAccessor
	skipReason string
}

var getConditionCompiler = sync.OnceValue(func() cel.ConditionCompiler {
	return cel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
})

// routeRequest matches the review's objects against the webhooks of gatekeeperProcess, which is process.Webhook or
// process.Mutation. It adds a denial to the verdict if a webhook fails closed.
func (s *Simulator) routeRequest(ctx context.Context, call *apiserver.Call, gatekeeperProcess process.Process) (route, error) {
	attributes := call.EncodeAttributes()
	if native.IsExempt(attributes) {
		return route{skipReason: "no webhook is called for a " + attributes.GetKind().Kind}, nil
	}
	hasPolicies, isUnreachable := s.hasConstraints, call.GatekeeperDown
	if gatekeeperProcess == process.Mutation {
		hasPolicies, isUnreachable = s.hasMutators, call.GatekeeperDown || call.SkipMutation
	}
	var skipReason string
	for _, hook := range s.webhooks.byProcess[gatekeeperProcess].hooks {
		reason, failure := matchHook(ctx, call, attributes, hook)
		if reason == namespaceSelectorMismatch && hasPolicies && dependsOnMissingLabels(call.Review, hook) {
			return route{}, call.NewMissingNamespaceError(admission.Name{Kind: "Webhook", Name: hook.GetName()})
		}
		isMatch := reason == "" && failure == nil
		if isMatch && !isUnreachable {
			return route{hook: hook}, nil
		}
		if isMatch && *hook.GetFailurePolicy() == registrationv1.Fail {
			failure = fmt.Errorf("failed calling webhook %q, whose failurePolicy is Fail", hook.GetName())
		}
		if failure != nil {
			call.Verdict.AddViolation(admission.Violation{
				Kind: admission.Invalid, Constraint: hook.GetName(), Action: admission.Deny, Message: failure.Error(),
			})
		}
		skipReason = cmp.Or(skipReason, reason)
	}
	if call.GatekeeperDown {
		skipReason = "Gatekeeper is down"
	}
	return route{skipReason: skipReason}, nil
}

// routeWithoutServer is routeRequest for Verdict.Object, without the API server's defaults.
func (s *Simulator) routeWithoutServer(ctx context.Context, r *admission.Review, gatekeeperProcess process.Process) (route, error) {
	request := r.Request
	request.Object = r.Verdict.Object
	// Decoding changes the review and adds the API server's violations, so it gets a copy.
	scratch, err := admission.NewReview(s.inventory, request)
	if err != nil {
		return route{}, err
	}
	call, err := s.routingServer.BeginCall(ctx, scratch)
	if err != nil {
		return route{}, err
	}
	call.Verdict = r.Verdict
	return s.routeRequest(ctx, call, gatekeeperProcess)
}

const namespaceSelectorMismatch = "the namespaceSelector of Gatekeeper's webhook does not match"

// matchHook returns why the API server does not call hook, or "" if it does. An error is one with which the API
// server denies the request.
func matchHook(
	ctx context.Context, call *apiserver.Call, attributes apiadmission.Attributes, hook webhook.WebhookAccessor,
) (skipReason string, err error) {
	// The selectors are matched separately, to name the one that fails.
	matcher := matching.NewMatcher(nil, nil)
	matches, _, kind, err := matcher.Matches(attributes, call.Server.NewObjectInterfaces(), hookRules{hook})
	if err != nil {
		return "", err
	}
	if !matches || len(hook.GetRules()) == 0 {
		resource := strings.TrimSuffix(attributes.GetResource().Resource+"/"+attributes.GetSubresource(), "/")
		return fmt.Sprintf("Gatekeeper's webhook is not sent a %s of %s", attributes.GetOperation(), resource), nil
	}
	matches, statusErr := (&object.Matcher{}).MatchObjectSelector(hook, attributes)
	if statusErr != nil {
		return "", statusErr
	}
	if !matches {
		return "the objectSelector of Gatekeeper's webhook does not match", nil
	}
	namespaces := &namespace.Matcher{NamespaceLister: admission.NamespaceLister{Review: call.Review}}
	matches, statusErr = namespaces.MatchNamespaceSelector(hook, attributes)
	if statusErr != nil {
		return "", statusErr
	}
	if !matches {
		return namespaceSelectorMismatch, nil
	}
	if len(hook.GetMatchConditions()) == 0 {
		return "", nil
	}
	versioned, err := apiadmission.NewVersionedAttributes(attributes, kind, call.Server.NewObjectInterfaces())
	if err != nil {
		return "", err
	}
	result := hook.GetCompiledMatcher(getConditionCompiler()).Match(ctx, versioned, nil, call)
	switch {
	case result.Error != nil || result.Matches:
		return "", result.Error
	case result.FailedConditionName == "":
		return "a matchCondition of Gatekeeper's webhook failed, and its failurePolicy is Ignore", nil
	}
	return fmt.Sprintf("the matchCondition %q of Gatekeeper's webhook is false", result.FailedConditionName), nil
}

// hookRules gives the API server's matcher the rules and matchPolicy of a webhook, without its selectors.
type hookRules struct{ hook webhook.WebhookAccessor }

func (hookRules) GetParsedNamespaceSelector() (labels.Selector, error) {
	return labels.Everything(), nil
}

func (hookRules) GetParsedObjectSelector() (labels.Selector, error) { return labels.Everything(), nil }

func (h hookRules) GetMatchResources() registrationv1.MatchResources {
	resources := registrationv1.MatchResources{MatchPolicy: h.hook.GetMatchPolicy()}
	for _, rule := range h.hook.GetRules() {
		named := registrationv1.NamedRuleWithOperations{RuleWithOperations: rule}
		resources.ResourceRules = append(resources.ResourceRules, named)
	}
	return resources
}

// dependsOnMissingLabels reports whether the request's Namespace was not supplied, and its name alone does not rule
// out the namespaceSelector of hook.
func dependsOnMissingLabels(r *admission.Review, hook webhook.WebhookAccessor) bool {
	selector, err := hook.GetParsedNamespaceSelector()
	if err != nil || !r.IsNamespaceMissing() {
		return false
	}
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(requirement labels.Requirement) bool {
		return requirement.Key() == corev1.LabelMetadataName &&
			!requirement.Matches(labels.Set{corev1.LabelMetadataName: r.Namespace()})
	})
}
