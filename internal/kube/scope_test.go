package kube_test

import (
	"testing"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestSetDefaultNamespace(t *testing.T) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a},
  spec: {group: example.com, scope: Cluster, names: {kind: Defined}}}`
	for _, test := range []struct {
		apiVersion, kind, namespace, expected string
		isGuessed                             bool
	}{
		{"v1", "Pod", "", "default", false},
		{"v1", "Pod", "shop", "shop", false},
		{"v1", "Node", "shop", "", false},
		{"example.com/v1", "Defined", "shop", "", false},
		{"example.com/v1", "Unknown", "shop", "shop", true},
		{"example.com/v1", "Unknown", "", "", true},
		{"example.com/v1", "ClusterUnknown", "shop", "", true},
	} {
		objects := testutil.ParseObjects(t, "{apiVersion: "+test.apiVersion+", kind: "+test.kind+", metadata: {name: a}}\n---\n"+crd)
		kube.SetDefaultNamespace(objects, test.namespace)
		if actual := objects[0]; actual.GetNamespace() != test.expected || (actual.AlternativeNamespace != nil) != test.isGuessed {
			t.Errorf("%+v: got the namespace %q and the alternative %v", test, actual.GetNamespace(), actual.AlternativeNamespace)
		}
	}
}
