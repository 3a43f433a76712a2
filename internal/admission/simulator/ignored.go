package simulator

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// recordIgnored adds to Ignored each object of supplied that appears to be a policy and that no stage runs.
func (s *Simulator) recordIgnored(byGroup map[string][]*manifest.Object, supplied []*manifest.Object) {
	addIgnored := func(object *manifest.Object, reason string) {
		if slices.Contains(supplied, object) {
			s.Ignored = append(s.Ignored, object.Title()+" ("+reason+")")
		}
	}
	parameterKinds := map[string]bool{}
	for _, object := range byGroup[registrationv1.GroupName] {
		parameterKinds[manifest.Document{Value: object.Object}.Field("spec", "paramKind").GetString("kind")] = true
		reason := s.findNativeInactiveReason(admission.GetPolicyName(object))
		if reason != "" && (s.server != nil || !strings.HasSuffix(object.GetKind(), "Binding")) {
			addIgnored(object, reason)
		}
	}
	for _, object := range byGroup[otherGroups] {
		isUsed := parameterKinds[object.GetKind()] || len(findGatekeeperHooks(object)) > 0
		if isProbablyPolicy(object.GroupVersionKind()) && !isUsed {
			addIgnored(object, "policies of "+object.GetAPIVersion()+" do not run here")
		}
	}
	for _, object := range supplied {
		if reason := findConfigIgnoreReason(object, s.webhooks.namespace); reason != "" {
			addIgnored(object, reason)
		}
	}
}

// CheckRunnable returns an error if policies were supplied and none of them can run at point, so that every request
// would be admitted without an evaluation. The error gives the reason for each policy.
func (s *Simulator) CheckRunnable(point admission.EnforcementPoint) error {
	var reasons []string
	for _, policy := range s.suppliedPolicies {
		if !IsPolicy(policy) {
			continue
		}
		reason := s.findInactiveReason(policy, point)
		if reason == "" {
			return nil
		}
		reasons = append(reasons, fmt.Sprintf("%s at %s (%s)", policy.Title(), policy.Origin, reason))
	}
	if len(reasons) == 0 {
		return nil
	}
	slices.Sort(reasons)
	return fmt.Errorf("none of the supplied policies can run: %s", strings.Join(reasons, ", "))
}

// findInactiveReason returns why policy evaluates no request at point, or "" if it can run.
func (s *Simulator) findInactiveReason(policy *manifest.Object, point admission.EnforcementPoint) string {
	name := admission.GetPolicyName(policy)
	switch policy.GroupVersionKind().Group {
	case constraintGroup:
		if !s.Constraints.IsEnforcedAt(name, point) && !slices.Contains(s.generatedPolicies, name) {
			return "none of its scoped enforcement actions applies to this run"
		}
	case mutatorGroup:
		if point != admission.Webhook {
			return "an audit does not mutate"
		}
	default:
		return s.findNativeInactiveReason(name)
	}
	return ""
}

// findNativeInactiveReason returns why the native policy or binding called name never runs, or "".
func (s *Simulator) findNativeInactiveReason(name admission.Name) string {
	switch {
	case s.server == nil:
		return "the API server's stages are disabled"
	// Only the first of two equal definitions is loaded, so Unbound is searched by name.
	case !slices.ContainsFunc(s.Native.Unbound, func(o *manifest.Object) bool { return admission.GetPolicyName(o) == name }):
		return ""
	case strings.HasSuffix(name.Kind, "Binding"):
		return "its policy was not supplied"
	}
	return "it has no binding"
}

// nonPolicyKinds are Gatekeeper's kinds that evaluate no request.
var nonPolicyKinds = []string{"SyncSet", "Provider", "Connection", "Suite"}

// isProbablyPolicy reports whether kind appears to be a webhook configuration, another engine's policy, or a supported
// policy with a misspelled group.
func isProbablyPolicy(kind schema.GroupVersionKind) bool {
	switch {
	case strings.Contains(kind.Group, "gatekeeper"):
		return !slices.Contains(nonPolicyKinds, kind.Kind)
	case kind.Kind == "NetworkPolicy":
		return false
	}
	return slices.ContainsFunc([]string{"Policy", "Webhook", "Constraint", "Assign", "ModifySet"}, func(substring string) bool {
		return strings.Contains(kind.Kind, substring)
	})
}
