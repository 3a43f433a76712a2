package reconciler

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/packs"
)

func TestOnlyPlanInputsTriggerReconcile(t *testing.T) {
	all := listWatches(packs.Catalog().DefaultSettings())
	for _, test := range []struct {
		name, kind, before, after string
		isLibrary, expectsTrigger bool
	}{
		{name: "a heartbeat", kind: "Node", before: "{resourceVersion: '1', labels: {a: b}}", after: "{resourceVersion: '2', labels: {a: b}, annotations: {c: d}}"},
		{name: "a node's label", kind: "Node", before: "{labels: {a: b}}", after: "{labels: {a: c}}", expectsTrigger: true},
		{name: "a node that is gone", kind: "Node", before: "{labels: {a: b}}", expectsTrigger: true},
		{name: "a plain namespace", kind: "Namespace", after: "{name: a, labels: {team: shop}}"},
		{name: "a tenant's own annotation", kind: "Namespace", before: "{resourceVersion: '1'}", after: "{resourceVersion: '2', annotations: {a: b}}"},
		{name: "a pool label", kind: "Namespace", before: "{}", after: "{labels: {actions-gateway.com/node-pool: a}}", expectsTrigger: true},
		{name: "a range", kind: "Namespace", before: "{annotations: {k8s.t-mobile.com/nodeportRange: '1'}}", after: "{annotations: {k8s.t-mobile.com/nodeportRange: '2'}}", expectsTrigger: true},
		{name: "audit's status", kind: "K8sNodePoolPin", isLibrary: true, before: "{generation: 1, resourceVersion: '1'}", after: "{generation: 1, resourceVersion: '2'}"},
		{name: "an edited constraint", kind: "K8sNodePoolPin", isLibrary: true, before: "{generation: 1}", after: "{generation: 2}", expectsTrigger: true},
		{name: "a deleted mutator", kind: "Assign", isLibrary: true, before: "{generation: 1}", expectsTrigger: true},
		{name: "an edited role", kind: "ClusterRole", isLibrary: true, before: "{resourceVersion: '1'}", after: "{resourceVersion: '2'}", expectsTrigger: true},
		{name: "an install's probe", kind: "ValidatingAdmissionPolicy", isLibrary: true, after: "{name: tenantgateprobe, generation: 1}"},
	} {
		parse := func(text string) *metav1.PartialObjectMetadata {
			object := &metav1.PartialObjectMetadata{}
			if err := yaml.UnmarshalStrict([]byte(text), &object.ObjectMeta); err != nil {
				t.Fatal(err)
			}
			return object
		}
		changed := newSignal()
		handler := all[slices.IndexFunc(all, func(w watch) bool { return w.Kind.Kind == test.kind && w.isLibrary == test.isLibrary })].newHandler(changed)
		switch {
		case test.before == "":
			handler.OnAdd(parse(test.after), false)
		case test.after == "":
			handler.OnDelete(cache.DeletedFinalStateUnknown{Obj: parse(test.before)})
		default:
			handler.OnUpdate(parse(test.before), parse(test.after))
		}
		if isTriggered := len(changed) > 0; isTriggered != test.expectsTrigger {
			t.Errorf("%s: triggered is %v", test.name, isTriggered)
		}
	}
}
