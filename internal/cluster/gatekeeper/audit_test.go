package gatekeeper_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

const labelMutator = `{apiVersion: mutations.gatekeeper.sh/v1, kind: AssignMetadata, metadata: {name: team},
  spec: {match: {kinds: [{apiGroups: [""], kinds: [ConfigMap]}]}, location: metadata.labels.team, parameters: {assign: {value: a}}}}`

func newCluster(t *testing.T) *fakecluster.APIServer {
	t.Helper()
	fake := fakecluster.New(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}}
---
{apiVersion: v1, kind: Pod, metadata: {name: orphan, namespace: deleted}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: shop}}
---
{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: gatekeeper-system}}`)
	core := &metav1.APIResourceList{GroupVersion: "v1"}
	for _, kind := range []string{"Pod", "ConfigMap", "Secret"} {
		core.APIResources = append(core.APIResources, metav1.APIResource{Kind: kind, Namespaced: true, Verbs: []string{"list"}})
	}
	fake.Resources = []*metav1.APIResourceList{core}
	return fake
}

func expectNames(t *testing.T, objects []*manifest.Object, expected ...string) {
	t.Helper()
	var names []string
	for _, object := range objects {
		names = append(names, cluster.FormatName(object))
	}
	if !slices.Equal(names, expected) {
		t.Errorf("got %q, expected %q", names, expected)
	}
}

func TestReadAuditReadsMatchedKindsInExistingNamespaces(t *testing.T) {
	fake := newCluster(t)
	audit, err := gatekeeper.ReadAudit(t.Context(), fake.NewClient(), "shop", gatekeeper.PolicySet{Settings: fake.Catalog.DefaultSettings()})
	fake.RequireNoError(err)
	expectNames(t, audit.Objects, "Pod shop/web")

	policySet := gatekeeper.PolicySet{Policies: fake.Parse(labelMutator)}
	audit, err = gatekeeper.ReadAdmissionAudit(t.Context(), fake.NewClient(), "", false, policySet)
	fake.RequireNoError(err)
	expectNames(t, audit.Objects, "ConfigMap shop/settings", "Pod shop/web")
}

func TestReadAdmissionDependenciesReadsRBACOnRequest(t *testing.T) {
	fake := newCluster(t)
	fake.Add("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: admin}}")
	for _, withRBAC := range []bool{false, true} {
		objects, err := gatekeeper.ReadAdmissionDependencies(t.Context(), fake.NewClient(), withRBAC)
		fake.RequireNoError(err)
		if slices.ContainsFunc(objects, func(object *manifest.Object) bool { return object.GetKind() == "ClusterRole" }) != withRBAC {
			t.Errorf("withRBAC=%t returned %v", withRBAC, objects)
		}
	}
}

func TestReplacePoliciesKeepsConfigAndOmitsLibrary(t *testing.T) {
	fake := newCluster(t)
	fake.Add("{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign, metadata: {name: a, labels: {app.kubernetes.io/managed-by: tenantgate}}}")
	before, after, err := gatekeeper.ReplacePolicies(t.Context(), fake.NewClient(), fake.Parse(labelMutator))
	fake.RequireNoError(err)
	expectNames(t, before, "Config gatekeeper-system/config")
	expectNames(t, after, "AssignMetadata team", "Config gatekeeper-system/config")
}
