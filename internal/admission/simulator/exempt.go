package simulator

import (
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/tenantgate/tenantgate/internal/admission"
)

// gatekeeperAccount is the ServiceAccount whose requests Gatekeeper admits without an evaluation.
const gatekeeperAccount = "gatekeeper-admin"

// checkIgnoreLabel warns of a Namespace with IgnoreLabel. It cannot deny, because Gatekeeper's --exempt-namespace flags are
// unknown.
func (s *Simulator) checkIgnoreLabel(r *admission.Review) {
	if !s.webhooks.checksIgnoreLabel || r.GatekeeperDown || r.Header.SubResource != "" {
		return
	}
	if r.Object == nil || !match.IsNamespace(r.Object) || r.Object.GetName() == s.webhooks.namespace {
		return
	}
	if _, hasIgnoreLabel := r.Object.GetLabels()[admission.IgnoreLabel]; hasIgnoreLabel {
		r.Verdict.AddViolation(admission.Violation{
			Kind: admission.Invalid, Constraint: ignoreLabelHookName, Action: admission.Warn,
			Message: "Gatekeeper refuses the label " + admission.IgnoreLabel + " unless its --exempt-namespace flags name this namespace",
		})
	}
}

// findExemptionReason returns why gatekeeperProcess skips the request, or "" if it evaluates it.
func (s *Simulator) findExemptionReason(r *admission.Review, gatekeeperProcess process.Process) string {
	if r.Point == admission.Gator {
		return ""
	}
	subject := r.SubjectInNamespace()
	if isExcluded, _ := s.excluder.IsNamespaceExcluded(gatekeeperProcess, subject); isExcluded {
		return "Gatekeeper's Config excludes the namespace"
	}
	if r.Point == admission.Audit {
		return ""
	}
	name, labels := r.Namespace(), map[string]string(nil)
	if match.IsNamespace(subject) {
		name, labels = subject.GetName(), subject.GetLabels()
	} else if r.NamespaceObject() != nil {
		labels = r.NamespaceObject().Labels
	}
	// The selectors of a supplied webhook have been matched already.
	isDefault := !s.webhooks.byProcess[gatekeeperProcess].isSupplied
	switch _, hasIgnoreLabel := labels[admission.IgnoreLabel]; {
	case isDefault && hasIgnoreLabel:
		return "the namespace has the label " + admission.IgnoreLabel
	case isDefault && name == s.webhooks.namespace:
		return "Gatekeeper's webhooks skip " + s.webhooks.namespace
	case serviceaccount.MatchesUsername(s.webhooks.namespace, gatekeeperAccount, r.Header.UserInfo.Username):
		return "Gatekeeper does not evaluate its own requests"
	}
	return ""
}

// unmutatedGroups are the API groups whose objects Gatekeeper never mutates.
var unmutatedGroups = []string{
	templateGroup, constraintGroup, mutatorGroup, expansionGroup, configGroup,
	"externaldata.gatekeeper.sh", "status.gatekeeper.sh",
}

// isMutable reports whether Gatekeeper's mutating webhook would act on the request, if it were called.
func isMutable(r *admission.Review) bool {
	return r.Point == admission.Webhook && match.IsSupportedMutationOperation(r.Header.Operation) &&
		!slices.Contains(unmutatedGroups, r.Object.GroupVersionKind().Group)
}
