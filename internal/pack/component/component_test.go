package component

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestBuildManifestsInApplyOrder(t *testing.T) {
	for name, c := range map[string]struct {
		component     Component
		optionalKinds []string
	}{
		"minimal":         {Component{}, nil},
		"leader election": {Component{LeaderElection: true}, []string{"Role", "RoleBinding"}},
		"TLS":             {Component{ServesTLS: true}, []string{"Role", "RoleBinding", "Secret", "Service"}},
	} {
		var actual []string
		for _, object := range c.component.BuildManifests(Image{}, nil) {
			actual = append(actual, object.GetObjectKind().GroupVersionKind().Kind)
		}
		expected := slices.Concat(
			[]string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding"}, c.optionalKinds, []string{"Deployment", "PodDisruptionBudget"})
		if diff := cmp.Diff(expected, actual); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestRecoverInputsInvertsBuildManifests(t *testing.T) {
	expectedImage, expectedSettings := Image{Name: "example.com/tenantgate:1", PullSecret: "registry"}, "packs: [mesh]\n"
	objects := Component{Name: "mesh"}.BuildManifests(expectedImage, []byte(expectedSettings))
	i := slices.IndexFunc(objects, func(object runtime.Object) bool {
		return object.GetObjectKind().GroupVersionKind().Kind == "Deployment"
	})
	if image, settings := RecoverInputs(objects[i].(*appsv1.Deployment)); image != expectedImage || settings != expectedSettings {
		t.Errorf("recovered %+v and %q, expected %+v and %q", image, settings, expectedImage, expectedSettings)
	}
}
