package simulator_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/open-policy-agent/frameworks/constraint/pkg/client"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/reviews"
	"github.com/open-policy-agent/gatekeeper/v3/apis"
	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/gator/reader"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/mutators"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// upstreamClient combines Gatekeeper's own client, mutation system and expansion system, without the simulator's
// optimizations.
type upstreamClient struct {
	client     *client.Client
	mutations  *mutation.System
	expansions *expansion.System
	namespaces map[string]*corev1.Namespace
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func convertTo[T any](object *manifest.Object) *T {
	value := new(T)
	return must(value, runtime.DefaultUnstructuredConverter.FromUnstructured(object.DeepCopy().Object, value))
}

// newUpstream loads policies and inventory, and returns Gatekeeper's error if it rejects a policy.
func newUpstream(t *testing.T, policies, inventory []*manifest.Object) (*upstreamClient, error) {
	t.Helper()
	u := &upstreamClient{mutations: mutation.NewSystem(mutation.SystemOpts{}), namespaces: map[string]*corev1.Namespace{}}
	u.expansions = expansion.NewSystem(u.mutations)
	u.client = must(client.NewClient(
		client.Targets(&target.K8sValidationTarget{}), client.Driver(must(k8scel.New())),
		client.Driver(must(rego.New(rego.DisableBuiltins("http.send")))),
		client.EnforcementPoints(util.WebhookEnforcementPoint, util.AuditEnforcementPoint),
	))
	scheme := runtime.NewScheme()
	must(0, apis.AddToScheme(scheme))
	for _, object := range policies {
		if err := u.addPolicy(t.Context(), scheme, object); err != nil {
			return nil, err
		}
	}
	for _, object := range policies {
		if reader.IsConstraint(&object.Unstructured) {
			if _, err := u.client.AddConstraint(t.Context(), object.DeepCopy()); err != nil {
				return nil, err
			}
		}
	}
	for _, object := range inventory {
		must(u.client.AddData(t.Context(), object.DeepCopy()))
		if object.Is("", "Namespace") {
			u.namespaces[object.GetName()] = convertTo[corev1.Namespace](object)
		}
	}
	return u, nil
}

func (u *upstreamClient) addPolicy(ctx context.Context, scheme *runtime.Scheme, object *manifest.Object) (err error) {
	var mutator types.Mutator
	switch object.GetKind() {
	case "ConstraintTemplate":
		template, err := reader.ToTemplate(scheme, object.DeepCopy())
		if err == nil {
			_, err = u.client.AddTemplate(ctx, template)
		}
		return err
	case "ExpansionTemplate":
		return u.expansions.UpsertTemplate(convertTo[expansionapi.ExpansionTemplate](object))
	case "Assign":
		mutator, err = mutators.MutatorForAssign(convertTo[unversioned.Assign](object))
	case "AssignMetadata":
		mutator, err = mutators.MutatorForAssignMetadata(convertTo[unversioned.AssignMetadata](object))
	case "AssignImage":
		mutator, err = mutators.MutatorForAssignImage(convertTo[unversioned.AssignImage](object))
	case "ModifySet":
		mutator, err = mutators.MutatorForModifySet(convertTo[unversioned.ModifySet](object))
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return u.mutations.Upsert(mutator)
}

// summary holds the parts of a verdict that are compared with upstream.
type summary struct {
	Object     string
	Violations []string
}

func formatViolation(kind, constraint, action, message string, details any) string {
	return fmt.Sprintf("%s %s/%s: %s %s", action, kind, constraint, message, manifest.FormatJSON(details))
}

func summarizeVerdict(verdict *admission.Verdict) summary {
	var result summary
	if verdict.Object != nil {
		result.Object = manifest.FormatJSON(verdict.Object.Object)
	}
	for _, v := range verdict.Violations {
		result.Violations = append(result.Violations, formatViolation(v.Kind, v.Constraint, v.Action, v.Message, v.Details))
	}
	slices.Sort(result.Violations)
	return result
}

// admit repeats the steps of Gatekeeper's webhook handlers, which are not exported.
func (u *upstreamClient) admit(ctx context.Context, request admission.Request) summary {
	var result summary
	subject, namespace := request.Subject().DeepCopy(), u.namespaces[request.Namespace()]
	header := request.Header
	header.Kind, header.Name, header.Namespace = metav1.GroupVersionKind(subject.GroupVersionKind()), subject.GetName(), request.Namespace()
	if request.Point == admission.Webhook {
		resource, _ := meta.UnsafeGuessKindToResource(subject.GroupVersionKind())
		header.Resource = metav1.GroupVersionResource(resource)
		header.RequestKind, header.RequestResource, header.DryRun = &header.Kind, &header.Resource, new(false)
	}
	if request.Object != nil {
		if request.Point == admission.Webhook && !request.SkipMutation {
			mutable := &types.Mutable{
				Object: subject, Namespace: namespace, Username: header.UserInfo.Username,
				Source: types.SourceTypeOriginal, Operation: header.Operation,
			}
			if subject.GetKind() == "Namespace" {
				mutable.Namespace = convertTo[corev1.Namespace](request.Object)
			}
			must(u.mutations.Mutate(ctx, mutable))
		}
		header.Object.Raw, result.Object = must(subject.MarshalJSON()), manifest.FormatJSON(subject.Object)
		subject = &unstructured.Unstructured{}
		must(0, subject.UnmarshalJSON(header.Object.Raw))
	}
	if request.OldObject != nil {
		header.OldObject.Raw = must(request.OldObject.MarshalJSON())
	}
	point := util.WebhookEnforcementPoint
	if request.Point == admission.Audit {
		point = util.AuditEnforcementPoint
	}
	options := []reviews.ReviewOpt{reviews.EnforcementPoint(point), reviews.Namespace(must(util.NamespaceToMap(namespace)))}
	responses := must(u.client.Review(ctx,
		&target.AugmentedReview{AdmissionRequest: &header, Namespace: namespace, Source: types.SourceTypeOriginal}, options...))
	for _, resultant := range must(u.expansions.Expand(&types.Mutable{Object: subject, Namespace: namespace, Username: header.UserInfo.Username})) {
		implied := must(u.client.Review(ctx, &target.AugmentedUnstructured{
			Object: *resultant.Obj, Namespace: namespace, Operation: header.Operation, Source: types.SourceTypeGenerated,
		}, options...))
		expansion.OverrideEnforcementAction(resultant.EnforcementAction, implied)
		expansion.AggregateResponses(resultant.TemplateName, responses, implied)
	}
	for _, violation := range responses.Results() {
		action := violation.EnforcementAction
		for _, scoped := range []string{admission.DryRun, admission.Warn, admission.Deny} {
			if violation.EnforcementAction == "scoped" && slices.Contains(violation.ScopedEnforcementActions, scoped) {
				action = scoped
			}
		}
		result.Violations = append(result.Violations,
			formatViolation(violation.Constraint.GetKind(), violation.Constraint.GetName(), action, violation.Msg, violation.Metadata["details"]))
	}
	slices.Sort(result.Violations)
	return result
}
