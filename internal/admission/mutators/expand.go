package mutators

import (
	"cmp"
	"slices"

	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

func (s *Set) loadExpansions(objects []*manifest.Object) error {
	system := expansion.NewSystem(nil)
	for _, object := range objects {
		template := &expansionapi.ExpansionTemplate{}
		if err := decodePolicy(object, template, false); err != nil {
			return err
		}
		if err := system.UpsertTemplate(template); err != nil {
			return object.Origin.Errorf("%s: %w", object.Title(), err)
		}
		s.expansions = append(s.expansions, template)
	}
	return nil
}

// ExpandsKind reports whether an ExpansionTemplate applies to kind.
func (s *Set) ExpandsKind(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(s.expansions, func(t *expansionapi.ExpansionTemplate) bool { return match.AppliesTo(t.Spec.ApplyTo, kind) })
}

// Expand returns the mutated objects that ExpansionTemplates generate from object.
func (s *Set) Expand(review *admission.Review, object *manifest.Object) ([]*expansion.Resultant, error) {
	// gator does not expand the object of an AdmissionReview.
	if review.Verbatim || !s.ExpandsKind(object.GroupVersionKind()) {
		return nil, nil
	}
	kinds := make([]schema.GroupVersionKind, len(s.expansions))
	for i, template := range s.expansions {
		kinds[i] = schema.GroupVersionKind(template.Spec.GeneratedGVK)
	}
	run, err := s.newRun(review, s.findCandidates(review.NamespaceObject(), kinds...))
	if err != nil {
		return nil, err
	}
	system := expansion.NewSystem(run.system)
	for _, template := range s.expansions {
		if err := system.UpsertTemplate(template); err != nil {
			return nil, err
		}
	}
	resultants, err := system.Expand(&types.Mutable{
		Object: &object.Unstructured, Namespace: review.NamespaceObject(), Username: review.Header.UserInfo.Username,
	})
	for _, resultant := range resultants {
		restoreIntegers(resultant.Obj.Object)
	}
	if review.Explain {
		run.addExpansionSteps()
	}
	if err != nil && cmp.Or(run.matchErr, review.ProviderErr) == nil && review.Point == admission.Webhook {
		review.Verdict.AddViolation(admission.Violation{
			Kind: admission.ExpansionFailed, Constraint: "validation.gatekeeper.sh", Action: admission.Deny, IsError: true,
			Message: "unable to expand object: " + err.Error(),
		})
		return nil, nil
	}
	return resultants, cmp.Or(run.matchErr, review.ProviderErr, err)
}
