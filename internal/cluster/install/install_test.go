package install_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

func TestPlanInstallRejectsConflicts(t *testing.T) {
	for expected, objects := range map[string]string{
		"ClusterRole tenantgate-namespace-labeler is on the cluster": `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: tenantgate-namespace-labeler}}`,
		"Change or delete Assign keyed first": `{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign, metadata: {name: keyed},
  spec: {applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}], location: "spec.tolerations[key: spot].operator",
    parameters: {assign: {value: Exists}}}}`,
		"older than v3.23": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: assign.mutations.gatekeeper.sh}, spec: {versions: [{name: v1}]}}`,
		"no MutatingWebhookConfiguration": `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: mutating, labels: null}}`,
	} {
		fake := fakecluster.New(t, fakecluster.Tenant+objects)
		if _, err := fake.NewInstaller().PlanInstall(t.Context(), pack.Request{}); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("PlanInstall returned %v, expected %q", err, expected)
		}
	}
}

func TestUninstallRetainsUserObjects(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Resources = []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, Verbs: []string{"list", "delete"}},
	}}}
	fake.Install("{placement: {mode: lookup}, serve: {image: i}}")
	fake.Add(`
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: K8sNodePoolPin, metadata: {name: user}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: user, namespace: tenantgate-system}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: tenantgate-system}}
---
{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign,
  metadata: {name: copy, labels: {app.kubernetes.io/managed-by: tenantgate, tenantgate.dev/pack: placement}}}`)
	plan, err := fake.NewInstaller().PlanUninstall(t.Context(), pack.Request{})
	fake.RequireNoError(err)
	expected := []string{
		"Assign copy: tenantgate did not create it",
		"ConstraintTemplate k8snodepoolpin: deleting it would delete K8sNodePoolPin user",
		"Namespace tenantgate-system: deleting it would delete ConfigMap user",
	}
	if !slices.Equal(plan.Kept, expected) {
		t.Errorf("the plan keeps %q, expected %q", plan.Kept, expected)
	}
}

func TestPreflightChecksOnePodOfEachOperator(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}], nodeName: node-a, tolerations: [{operator: Exists}]},
  metadata: {namespace: tenant-a, name: %s, ownerReferences: [{apiVersion: a.io/v1, kind: Runner, name: ci, uid: "1", controller: true}]}}`
	fake := fakecluster.New(t, fakecluster.Tenant+fmt.Sprintf(pod+"\n---\n"+pod, "first", "second"))
	fake.ExpectFindings("blockers", fake.PlanInstall(pack.Request{}).Blockers,
		"Runner tenant-a/ci: Its next pod would be denied by K8sNoBlanketTolerations")
}
