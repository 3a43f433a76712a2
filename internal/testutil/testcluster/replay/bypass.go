package replay

import (
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// A request bypasses an admission layer if its user is in that layer's group. This takes effect immediately and does
// not change the policies' logic.
const (
	noMutation   = "replay:no-mutation"
	noValidation = "replay:no-validation"
	noFallbacks  = "replay:no-backstops"
)

var noAdmission = []string{noMutation, noValidation, noFallbacks}

func newBypassCondition(group string) admissionv1.MatchCondition {
	return admissionv1.MatchCondition{Name: "replay", Expression: fmt.Sprintf("!(%q in request.userInfo.groups)", group)}
}

func (s *replayer) addWebhookBypass(t *testing.T) {
	t.Helper()
	var mutating admissionv1.MutatingWebhookConfiguration
	requireNoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: "gatekeeper-mutating-webhook-configuration"}, &mutating))
	mutating.Webhooks[0].MatchConditions = []admissionv1.MatchCondition{newBypassCondition(noMutation)}
	requireNoError(t, s.Client.Update(t.Context(), &mutating))

	var validating admissionv1.ValidatingWebhookConfiguration
	requireNoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: "gatekeeper-validating-webhook-configuration"}, &validating))
	for i := range validating.Webhooks {
		validating.Webhooks[i].MatchConditions = []admissionv1.MatchCondition{newBypassCondition(noValidation)}
	}
	requireNoError(t, s.Client.Update(t.Context(), &validating))

	exempt := &corev1.Namespace{Name: "probe", Labels: map[string]string{pack.IgnoreLabel: "yes"}}
	testcluster.WaitUntil(t, "the webhooks can be bypassed", func() error { return s.unchecked.Create(t.Context(), exempt, client.DryRunAll) })
}

// addFallbackBypass must run after each install, which resets the fallback policies.
func (s *replayer) addFallbackBypass(t *testing.T) {
	t.Helper()
	var policies admissionv1.ValidatingAdmissionPolicyList
	requireNoError(t, s.Client.List(t.Context(), &policies))
	s.fallbacks = map[string]bool{}
	for _, policy := range policies.Items {
		s.fallbacks[policy.Name] = policy.Spec.ParamKind == nil
		before := client.MergeFrom(policy.DeepCopy())
		policy.Spec.MatchConditions = append(policy.Spec.MatchConditions, newBypassCondition(noFallbacks))
		requireNoError(t, s.Client.Patch(t.Context(), &policy, before))
	}
	s.WaitForFallbackPolicies(t)
}
