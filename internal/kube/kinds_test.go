package kube_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"

	"github.com/tenantgate/tenantgate/internal/kube"
)

// This test fails when an upgrade of client-go adds or removes a client that SelectBuiltInKinds does not account for.
func TestBuiltInKindsMatchTheTypedClients(t *testing.T) {
	expected := []string{"customresourcedefinitions"} // Its client is in another module.
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for resource := range group.Type.Out(0).Methods() {
			if resource.Type.NumOut() != 1 {
				continue
			}
			if _, hasCreate := resource.Type.Out(0).MethodByName("Create"); hasCreate {
				expected = append(expected, strings.ToLower(resource.Name))
			}
		}
	}
	var actual []string
	for _, kind := range kube.BuiltInKinds {
		actual = append(actual, kind.Resource)
	}
	slices.Sort(expected)
	slices.Sort(actual)
	if difference := cmp.Diff(slices.Compact(expected), slices.Compact(actual)); difference != "" {
		t.Errorf("resources (-client-go +BuiltInKinds):\n%s", difference)
	}
}
