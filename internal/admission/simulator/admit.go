package simulator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type withoutCacheKey struct{}

// WithoutCache returns a context under which Admit evaluates every policy for every request.
func WithoutCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutCacheKey{}, true)
}

// Admit evaluates request and returns its verdict. An error means that the request could not be evaluated. Admit modifies no
// argument, and is safe for concurrent use.
func (s *Simulator) Admit(ctx context.Context, request admission.Request) (verdict *admission.Verdict, err error) {
	subject := request.Subject()
	defer func() {
		// Gatekeeper's packages can panic on objects that no API server has validated.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot be evaluated: %v", cause)
		}
		err = s.redactVerdict(request, verdict, err)
		if err != nil {
			verdict, err = nil, subject.Origin.Errorf("%s: %w", subject.Title(), err)
		}
	}()
	request.DisableCache = ctx.Value(withoutCacheKey{}) != nil
	verdict, err = s.evaluate(ctx, request)
	if err == nil && s.variants != nil {
		err = s.variants.checkVerdict(ctx, request, verdict)
	}
	return verdict, err
}

// evaluate returns the verdict under the inventory of s, without comparing variants.
func (s *Simulator) evaluate(ctx context.Context, request admission.Request) (*admission.Verdict, error) {
	review, err := admission.NewReview(s.inventory, request)
	if err != nil {
		return nil, err
	}
	if s.store != nil {
		review.GeneratedName = s.store.findGeneratedName(request.Object)
	}
	verdict := review.Verdict
	if s.server != nil && request.Point == admission.Webhook {
		err = s.runAllStages(ctx, review)
	} else {
		err = s.runGatekeeperStages(ctx, review)
	}
	if verdict.Object != request.Object {
		verdict.Patch = admission.ComputePatch(request.Object.Object, verdict.Object.Object)
	}
	verdict.Sort()
	return verdict, err
}

func (s *Simulator) runGatekeeperStages(ctx context.Context, r *admission.Review) error {
	err := s.mutateWithoutServer(ctx, r)
	r.Verdict.Stored = r.Verdict.Object
	if err != nil || !r.Verdict.Allowed() {
		return err
	}
	if r.Point != admission.Webhook {
		return s.validate(ctx, r, process.Audit, r.Object)
	}
	// Without a supplied webhook, every operation is evaluated, as gator does.
	if s.webhooks.byProcess[process.Webhook].isSupplied {
		route, err := s.routeWithoutServer(ctx, r, process.Webhook)
		if err != nil || route.hook == nil {
			r.Verdict.SkipReason = route.skipReason
			return err
		}
	}
	return s.validate(ctx, r, process.Webhook, r.AssignName(r.Verdict.Object))
}

// mutateWithoutServer runs Gatekeeper's mutators on the object without defaults, and sets Verdict.Object.
func (s *Simulator) mutateWithoutServer(ctx context.Context, r *admission.Review) error {
	if !isMutable(r) {
		return nil
	}
	// The default webhook gets every CREATE and UPDATE but those of some subresources.
	if s.webhooks.byProcess[process.Mutation].isSupplied || r.Header.SubResource != "" {
		route, err := s.routeWithoutServer(ctx, r, process.Mutation)
		if err != nil || route.hook == nil {
			return err
		}
	}
	mutated, err := s.mutate(ctx, r)
	r.Verdict.Object = cmp.Or(mutated, r.Object)
	return err
}

// runAllStages runs the stages of the API server and Gatekeeper. It continues after a denial where possible, to report every
// violation.
func (s *Simulator) runAllStages(ctx context.Context, r *admission.Review) error {
	request := r.Request
	call, err := s.runUntilValidation(ctx, r)
	r.Verdict.Stored = r.Object
	if call == nil || err != nil {
		return err
	}
	s.attributeViolations(ctx, request, r.Verdict)
	s.checkIgnoreLabel(r)
	route, err := s.routeRequest(ctx, call, process.Webhook)
	if route.hook != nil {
		err = s.validate(ctx, r, process.Webhook, r.AssignName(r.Object))
	} else if s.hasConstraints {
		r.Verdict.SkipReason = route.skipReason
	}
	if err != nil {
		return err
	}
	return s.Native.Validate(ctx, call)
}

// runUntilValidation runs the stages before the validating policies. It returns a nil call if a mutator fails.
func (s *Simulator) runUntilValidation(ctx context.Context, r *admission.Review) (*apiserver.Call, error) {
	submittedUID := r.Subject().GetUID()
	call, err := s.runMutatingStages(ctx, r)
	if call == nil || err != nil {
		return nil, err
	}
	return call, prepareForStorage(ctx, call, submittedUID)
}

// runMutatingStages decodes the request and runs every mutating stage. It returns a nil call if a mutator fails.
func (s *Simulator) runMutatingStages(ctx context.Context, r *admission.Review) (*apiserver.Call, error) {
	call, err := s.server.BeginCall(ctx, r)
	if err != nil {
		return nil, err
	}
	call.Admit(ctx)
	if err := s.Native.Mutate(ctx, call); err != nil {
		return nil, err
	}
	hook, err := s.callMutatingWebhook(ctx, call)
	if err != nil || hasFailedMutation(r.Verdict) {
		return nil, err
	}
	if call.Attributes == nil || !call.Attributes.GetReinvocationContext().ShouldReinvoke() {
		return call, nil
	}
	// After a mutation, the earlier stages are reinvoked, and so is the webhook if its reinvocationPolicy is IfNeeded.
	call.Attributes.GetReinvocationContext().SetIsReinvoke()
	call.Admit(ctx)
	if err := s.Native.Mutate(ctx, call); err != nil {
		return nil, err
	}
	if hook != nil && allowsReinvocation(hook) {
		if _, err := s.callMutatingWebhook(ctx, call); err != nil || hasFailedMutation(r.Verdict) {
			return nil, err
		}
	}
	return call, nil
}

// callMutatingWebhook runs Gatekeeper's mutators, and returns the webhook that was called, or nil if none was.
func (s *Simulator) callMutatingWebhook(ctx context.Context, call *apiserver.Call) (webhook.WebhookAccessor, error) {
	if !isMutable(call.Review) {
		return nil, nil
	}
	if err := call.UpdateReviewObjects(); err != nil {
		return nil, err
	}
	route, err := s.routeRequest(ctx, call, process.Mutation)
	if err != nil || route.hook == nil {
		return nil, err
	}
	mutated, err := s.mutate(ctx, call.Review)
	if mutated != nil {
		call.ReplaceObject(mutated)
	}
	return route.hook, err
}

func hasFailedMutation(verdict *admission.Verdict) bool {
	return slices.ContainsFunc(verdict.Violations, func(v admission.Violation) bool {
		return v.Kind == admission.MutationFailed
	})
}

// prepareForStorage names, prepares and validates the object of call, and updates the review's objects. A created object
// keeps submittedUID or gets a uid derived from its identity, so that a policy can distinguish it from other inventory
// objects.
func prepareForStorage(ctx context.Context, call *apiserver.Call, submittedUID types.UID) error {
	if call.Attributes == nil {
		return nil
	}
	if object, ok := call.Attributes.GetObject().(metav1.Object); ok && call.GeneratedName != "" {
		object.SetName(call.GeneratedName)
	}
	call.Validate(ctx)
	if err := call.UpdateReviewObjects(); err != nil {
		return err
	}
	for _, object := range []*manifest.Object{call.Object, call.OldObject} {
		if object != nil && object.GetUID() == apiserver.PlaceholderUID {
			apiserver.AssignUID(object, cmp.Or(submittedUID, apiserver.ComputeUID(admission.NewIdentity(object))))
		}
	}
	return nil
}

func (s *Simulator) mutate(ctx context.Context, r *admission.Review) (*manifest.Object, error) {
	if r.SkipMutation || r.GatekeeperDown || s.findExemptionReason(r, process.Mutation) != "" {
		return nil, nil
	}
	return s.Mutators.Mutate(ctx, r)
}

func (s *Simulator) validate(ctx context.Context, r *admission.Review, gatekeeperProcess process.Process, object *manifest.Object) error {
	r.Verdict.SkipReason = s.findExemptionReason(r, gatekeeperProcess)
	if r.Verdict.SkipReason != "" {
		return nil
	}
	if err := s.Constraints.Validate(ctx, r, object); err != nil {
		return err
	}
	implied, err := s.Mutators.Expand(r, cmp.Or(object, r.OldObject))
	for i := 0; err == nil && i < len(implied); i++ {
		err = s.Constraints.ValidateImplied(ctx, r, implied[i])
	}
	return err
}
