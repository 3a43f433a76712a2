package replay

import (
	"cmp"
	"context"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// serverResponse is the API server's response to a request.
type serverResponse struct {
	denial   error
	warnings []string
	// object is nil when the server did not return one.
	object *unstructured.Unstructured
}

func (a *serverResponse) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	a.warnings = append(a.warnings, text)
}

// send sends request as a dry run with object as its body, bypassing the layers in bypassGroups.
func (s *replayer) send(t *testing.T, request admission.Request, object *manifest.Object, bypassGroups ...string) *serverResponse {
	t.Helper()
	result, user := &serverResponse{}, request.Header.UserInfo
	if request.SkipMutation {
		bypassGroups = append(slices.Clip(bypassGroups), noMutation)
	}
	config := s.NewUserConfig(cmp.Or(user.Username, "replay"), slices.Concat(user.Groups, bypassGroups, []string{"system:masters"})...)
	config.WarningHandlerWithContext = result
	kube, err := client.New(config, client.Options{Mapper: s.Client.RESTMapper(), DryRun: new(true)})
	requireNoError(t, err)

	switch request.Header.Operation {
	case admissionv1.Delete:
		result.denial = kube.Delete(t.Context(), stripServerFields(request.OldObject))
		return result
	case admissionv1.Create:
		result.object = stripServerFields(object)
		result.denial = kube.Create(t.Context(), result.object)
	default:
		// A patch keeps what the server filled into the stored object.
		result.object = stripServerFields(object)
		if object.Is("", "Pod") {
			s.keepDefaultTolerations(t, request.OldObject, result.object)
		}
		changes, err := client.MergeFrom(stripServerFields(request.OldObject)).Data(result.object)
		requireNoError(t, err)
		patch := client.RawPatch(types.MergePatchType, changes)
		if subresource := request.Header.SubResource; subresource != "" {
			result.denial = kube.SubResource(subresource).Patch(t.Context(), result.object, patch)
		} else {
			result.denial = kube.Patch(t.Context(), result.object, patch)
		}
	}
	if result.denial != nil {
		result.object = nil
	}
	// Storage returns AlreadyExists only after admission has allowed the request.
	if apierrors.IsAlreadyExists(result.denial) {
		result.denial = nil
	}
	return result
}

// keepDefaultTolerations adds the tolerations that the server gave the stored pod, because an update cannot remove any.
func (s *replayer) keepDefaultTolerations(t *testing.T, old *manifest.Object, pod *unstructured.Unstructured) {
	t.Helper()
	tolerations := func(pod *unstructured.Unstructured) []any {
		list, _, _ := unstructured.NestedSlice(pod.Object, "spec", "tolerations")
		return list
	}
	stored := stripServerFields(old)
	written := len(tolerations(stored))
	requireNoError(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
	requireNoError(t, unstructured.SetNestedSlice(pod.Object, append(tolerations(pod), tolerations(stored)[written:]...), "spec", "tolerations"))
}
