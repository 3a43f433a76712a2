package reconciler

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/packs/mesh"
)

func TestMeshWrites(t *testing.T) {
	conflict := apierrors.NewConflict(mesh.PolicyResource.GroupResource(), "a", errors.New("changed"))
	forbidden := apierrors.NewForbidden(mesh.PolicyResource.GroupResource(), "a", errors.New("denied"))
	for name, c := range map[string]struct {
		createsPolicies       bool
		writeError            error
		verbs                 string
		isRetried, isReported bool
	}{
		"no policy is created unless the settings say so": {verbs: "update"},
		"with the setting one is":                         {createsPolicies: true, verbs: "update create"},
		"a conflict is retried quietly":                   {createsPolicies: true, writeError: conflict, verbs: "update create", isRetried: true},
		"a denied write is reported and blocks no other":  {createsPolicies: true, writeError: forbidden, verbs: "update create", isReported: true},
	} {
		t.Run(name, func(t *testing.T) {
			settings := mesh.Settings{AppLabel: "app", TrustDomain: "td", CreatePolicies: c.createsPolicies}
			kubeClient, recorder := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()), events.NewFakeRecorder(10)
			var verbs []string
			kubeClient.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				verbs = append(verbs, action.GetVerb())
				return true, &unstructured.Unstructured{}, c.writeError
			})
			r := &reconciler{settings: settings, policies: kubeClient.Resource(mesh.PolicyResource), events: controller.Reporter{Recorder: recorder}, state: mesh.NewState(settings)}
			observeAccount := func(name, app string) []mesh.Scope {
				return r.observeObject(&corev1.ServiceAccount{Namespace: "ns", Name: name, Labels: map[string]string{"app": app}}, true)
			}
			scope := observeAccount("first", "a")[0]
			r.observeObject(r.buildPlan(scope).Policies[0].Desired, true)
			observeAccount("second", "a")
			observeAccount("third", "b")

			result, err := r.Reconcile(t.Context(), scope)
			if actual := strings.Join(verbs, " "); actual != c.verbs {
				t.Errorf("verbs are %q, expected %q", actual, c.verbs)
			}
			if (result.RequeueAfter > 0) != c.isRetried || (err != nil) != c.isReported || (len(recorder.Events) > 0) != c.isReported {
				t.Errorf("result %+v, error %v and %d Events", result, err, len(recorder.Events))
			}
		})
	}
}
