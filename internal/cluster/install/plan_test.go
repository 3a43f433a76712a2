package install_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

const systemNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: appconfigmgrv2-system}}\n---\n"

func TestCredentialsControllerHasPermissionsOnlyWhileConfined(t *testing.T) {
	fake := fakecluster.New(t, systemNamespace+`{apiVersion: appconfigmgr.cft.dev/v1alpha1, kind: AppEnvConfigTemplateV2, metadata: {name: shop, namespace: tenant-a},
  spec: {services: [{deploymentApp: web, serviceAccount: shop}]}}`)
	count := func(keep func(*manifest.Object) bool) int { return len(fake.Objects.Select(keep)) }
	mayWrite := func() bool { return fake.Find("ClusterRoleBinding tenantgate-credentials") != nil }
	fake.AfterWrite = func(written *manifest.Object) error {
		if mayWrite() && count(func(o *manifest.Object) bool { return strings.HasPrefix(o.GetName(), "tenantgate-confine-") }) != 4 {
			return errors.New("the account is not confined")
		}
		if mayWrite() && cluster.IsMutator(written) && fake.Objects.Find(written) == nil {
			return errors.New("the controller can write again the mutator that is deleted")
		}
		return nil
	}
	fake.Install("{packs: [credentials], serve: {image: i}}")
	if !mayWrite() || count(cluster.IsMutator) == 0 {
		t.Fatal("there is no controller, or no mutator")
	}
	plan, err := fake.NewInstaller().PlanUninstall(t.Context(), pack.Request{})
	fake.RequireNoError(err)
	fake.RequireNoError(fake.NewInstaller().Execute(t.Context(), plan))
	if mayWrite() || count(cluster.IsMutator) > 0 {
		t.Error("the controller or a mutator is left")
	}
}

const customSettings = `
packs: [placement, nodeports, credentials, mesh]
policies: {K8sNodePortRange: warn}
placement: {poolLabel: example.com/pool, poolKey: agentpool, mode: lookup, native: true, nativeVersion: v1beta1,
  exemptNamespaces: [gatekeeper-system, kube-system, "ops-*"]}
nodeports: {annotation: example.com/ports}
mesh: {createPolicies: true, appLabel: example.com/app}
serve: {image: i, imagePullSecret: pull}
`

func TestInstallWithoutFlagsChangesNothing(t *testing.T) {
	for name, settings := range map[string]string{
		"own settings":                     customSettings,
		"no controller":                    "{packs: [placement, mesh], enforcement: warn, placement: {pools: [pool-a, spare]}}",
		"an image that is only for lookup": "{packs: [placement, mesh], placement: {mode: lookup}, serve: {image: i, controllers: []}}",
	} {
		t.Run(name, func(t *testing.T) {
			fake := fakecluster.New(t, fakecluster.Tenant+systemNamespace)
			fake.Unserved = []schema.GroupVersionKind{
				cluster.NewKind("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy"), cluster.NewKind("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicyBinding"),
			}
			fake.Install(settings)
			record := fake.Find("ClusterRole " + pack.RecordName)
			if plan := fake.PlanInstall(pack.Request{}); len(plan.Changes)+len(plan.Blockers) > 0 {
				t.Errorf("with the stored settings: %+v", plan.InstallPlan)
			}

			fake.Remove(cluster.FormatName(record))
			if diff := cmp.Diff(result.InstallPlan{Changes: []string{"create " + cluster.FormatName(record)}}, fake.PlanInstall(pack.Request{}).InstallPlan); diff != "" {
				t.Errorf("with recovered settings: %s", diff)
			}
			fake.Install("")
			if diff := cmp.Diff(record.GetAnnotations(), fake.Find(cluster.FormatName(record)).GetAnnotations()); diff != "" {
				t.Errorf("the recovered settings differ: %s", diff)
			}
		})
	}
}

func TestInstallSelectsPacks(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant+systemNamespace)
	expect := func(request pack.Request, expected string) {
		t.Helper()
		fake.RequireNoError(fake.NewInstaller().Execute(t.Context(), fake.PlanInstall(request)))
		if actual := fmt.Sprint(fake.Catalog.DetectPacks(fake.Objects.All())); actual != expected {
			t.Errorf("the packs and controllers are %s, expected %s", actual, expected)
		}
	}
	expect(pack.Request{}, "[placement] []")
	expect(pack.Request{Only: []string{"mesh"}, Enforcement: pack.Warn}, "[mesh placement] []")
	fake.ExpectFindings("only mesh warns", fake.ReadStatus().Problems, "K8sMeshPrincipals", "K8sMeshProject")
	expect(fake.NewRequest("{placement: {mode: lookup}, serve: {image: i}}"), "[mesh placement] []")
	expect(fake.NewRequest("{packs: [mesh, credentials], serve: {image: i}}"), "[credentials mesh] [credentials mesh]")
	expect(fake.NewRequest("{serve: {image: next}}"), "[credentials mesh] [credentials mesh]")

	// A tenant's own objects do not count, whatever their labels.
	fake.Add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: tenant-a,
  labels: {app.kubernetes.io/managed-by: tenantgate, tenantgate.dev/pack: generate}}}`)
	fake.Remove("ClusterRole " + pack.RecordName)
	expect(pack.Request{}, "[credentials mesh] [credentials mesh]")
}

func TestOnlyServedKindsAreSynced(t *testing.T) {
	fake := fakecluster.New(t, "")
	for _, served := range []bool{false, true} {
		fake.Add(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: verrazzanoprojects.clusters.verrazzano.io},
  spec: {group: clusters.verrazzano.io, names: {kind: VerrazzanoProject}, versions: [{name: v1alpha1, served: %t}]}}`, served))
		fake.Install("packs: [mesh]")
		if synced := fmt.Sprint(fake.Find("SyncSet tenantgate-mesh").Object["spec"]); strings.Contains(synced, "Verrazzano") != served {
			t.Errorf("served: %t, and the SyncSet has %s", served, synced)
		}
	}
}

func TestNativeMutationUsesServedVersion(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Install("placement: {native: true, nativeVersion: v1beta1}")
	if actual := fake.Find("MutatingAdmissionPolicy tenantgate-stamp").GroupVersionKind().Version; actual != "v1" {
		t.Errorf("it is installed as %s", actual)
	}
}

func TestBreakingPlanHasBlockers(t *testing.T) {
	const controlled = "{packs: [placement, mesh], serve: {image: i}}"
	for name, c := range map[string]struct {
		objects, before, after string
		expected               []string
	}{
		"another tenant label": {"", "{}", "placement: {tenantValue: other}", []string{"Namespace tenant-a: It would be unpinned and count as the platform's"}},
		"another pool label":   {"", "{}", "placement: {poolLabel: other}", []string{`Namespace tenant-a: It would be unpinned from pool "pool-a"`}},
		"a label that it has":  {"", "{}", "placement: {poolLabel: example.com/pool}", nil},
		"another range key": {
			"{apiVersion: v1, kind: Namespace, metadata: {name: ports, annotations: {own: 30000-30010}}}",
			"{packs: [nodeports], nodeports: {annotation: own}}", "{}", []string{"Namespace ports: The nodeports pack identifies it by own"},
		},
		"a dropped pack":             {"", controlled, "packs: [placement]", []string{"pack mesh: It would be removed"}},
		"a forgotten image":          {"", controlled, "packs: [placement, mesh]", []string{"pack mesh: Its controller would be removed"}},
		"back to warn":               {"", "{}", "enforcement: warn", nil},
		"back to dryrun":             {"", "{}", "enforcement: dryrun", []string{"pool pool-a: Its nodes have the taint tenantgate.dev/pool"}},
		"a denied workload":          {fakecluster.FormatWorkload("Deployment", "old", "tolerations: [{operator: Exists}]"), "enforcement: warn", "{}", []string{"Deployment tenant-a/old: Its next pod would be denied"}},
		"one that is already denied": {fakecluster.FormatWorkload("Deployment", "old", "tolerations: [{operator: Exists}]"), "{}", "placement: {poolKey: eks}", nil},
		"a workload of a GPU pool": {
			fakecluster.FormatWorkload("Deployment", "train", "nodeSelector: {cloud.google.com/gke-nodepool: gpu}") + fakecluster.FormatWorkload("DaemonSet", "agent", "nodeSelector: {cloud.google.com/gke-nodepool: gpu}"),
			"", "enforcement: warn", []string{`DaemonSet tenant-a/agent: It selects pool "gpu"`, `Deployment tenant-a/train: It selects pool "gpu"`},
		},
		"a workload that needs another pool's nodes": {
			fakecluster.FormatWorkload("Deployment", "train", "nodeSelector: {accelerator: t4}") + "{apiVersion: v1, kind: Node, metadata: {name: gpu, labels: {accelerator: t4}}}",
			"", "{}", []string{`Deployment tenant-a/train: Its next pod would stay Pending on pool "pool-a"`},
		},
		"a workload that is overwritten already": {fakecluster.FormatWorkload("Deployment", "train", "nodeSelector: {cloud.google.com/gke-nodepool: gpu}"), "{}", "placement: {pools: [b]}", nil},
		"a workload of a pool that is allowed":   {fakecluster.FormatWorkload("Deployment", "train", "nodeSelector: {cloud.google.com/gke-nodepool: gpu}"), "", "placement: {alsoAllowed: {pool-a: [gpu]}}", nil},
		"an exception that ends": {
			fakecluster.FormatWorkload("Deployment", "old", "tolerations: [{operator: Exists}]"), "exceptions: [{namespaces: [tenant-a], reason: old}]", "{}",
			[]string{"Deployment tenant-a/old: Its next pod would be denied"},
		},
		"a custom workload": {
			"{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {namespace: tenant-a, name: web}, spec: {template: {spec: {nodeName: a}}}}",
			"", "{}", []string{"Rollout tenant-a/web: Its next pod would be denied"},
		},
		"a runner set's listener": {
			`{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, metadata: {namespace: tenant-a, name: ci},
  spec: {listenerTemplate: {spec: {containers: [{name: listener}]}}}}`,
			"", "{}", []string{"AutoscalingRunnerSet tenant-a/ci: Its next pod would be denied"},
		},
		"a tenant that is not mutated": {
			"{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: gatekeeper-system}, spec: {match: [{excludedNamespaces: [tenant-*], processes: [mutation-webhook]}]}}",
			"", "{}", []string{"Gatekeeper: Its Config turns the process mutation-webhook off, in tenant-a."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakecluster.New(t, fakecluster.Tenant+c.objects)
			if c.before != "" {
				fake.Install(c.before)
			}
			fake.ExpectFindings("blockers", fake.PlanInstall(fake.NewRequest(c.after)).Blockers, c.expected...)
		})
	}
}

func TestARollBackRelaxesBeforeItWaits(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Install("{}")
	fake.Add(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: validating},
  webhooks: [{name: validation, clientConfig: {service: {namespace: gk, name: webhook, path: /v1/admit}}}]}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: gk, name: new, labels: {gatekeeper.sh/operation: webhook}},
  spec: {containers: [{name: manager, args: [--operation=webhook]}]}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	err := fake.NewInstaller().Execute(t.Context(), fake.PlanInstall(pack.Request{Enforcement: pack.Warn}))
	if err == nil || !strings.Contains(err.Error(), "no ready audit pod (Deployment gk/gatekeeper-audit)") {
		t.Errorf("got %v", err)
	}
	for _, object := range fake.Objects {
		if spec := fmt.Sprint(object.Object["spec"]); strings.Contains(spec, "validationActions:[Deny]") || strings.Contains(spec, "enforcementAction:deny") {
			t.Errorf("%s still denies", cluster.FormatName(object))
		}
	}
}
