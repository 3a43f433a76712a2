package rollout_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

func admitValidPod(fake *fakecluster.APIServer, fields string) error {
	pod, err := fake.Admit(fake.Parse("{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: tenant-a}, spec: {containers: [{name: a, image: a}], " + fields + "}}")[0])
	if err != nil {
		return err
	}
	selector, _, _ := unstructured.NestedStringMap(pod.Object, "spec", "nodeSelector")
	for _, pool := range selector {
		if pool != "pool-a" {
			return fmt.Errorf("injected selector %v", selector)
		}
	}
	return nil
}

func TestValidPodsAreAdmittedAfterEveryWrite(t *testing.T) {
	errCrash := errors.New("killed")
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, fake := rand.New(rand.NewPCG(seed, 0)), fakecluster.New(t, fakecluster.Tenant)
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			for range 4 {
				settings := fmt.Sprintf("{enforcement: %s, serve: {image: i}, placement: {mode: %s, poolKey: %s, poolLabel: %s, taintKey: %s, alsoAllowed: %s}}",
					pick("deny", "deny", "warn", "dryrun"), pick("static", "lookup"), pick("gke", "gke", "eks"),
					pick("actions-gateway.com/node-pool", "example.com/pool"), pick("tenantgate.dev/pool", "example.com/taint"), pick("{}", "{}", "{pool-a: [gpu]}"))
				buildPlan := fake.NewInstaller().PlanInstall
				if random.IntN(5) == 0 {
					buildPlan = fake.NewInstaller().PlanUninstall
				}
				// The first attempt crashes at a random write, the second completes, and the third has no changes.
				for attempt, writes := range []int{random.IntN(40), -1, -1} {
					fake.AfterWrite = func(written *manifest.Object) error {
						if err := errors.Join(admitValidPod(fake, ""), admitValidPod(fake, "nodeSelector: {cloud.google.com/gke-nodepool: pool-a}")); err != nil {
							t.Errorf("%s, after %s: %v", settings, cluster.FormatName(written), err)
						}
						if writes--; writes == 0 {
							return errCrash
						}
						return nil
					}
					plan, err := buildPlan(t.Context(), fake.NewRequest(settings))
					fake.RequireNoError(err)
					if attempt == 2 {
						if len(plan.Changes) > 0 {
							t.Fatalf("%s: still to be done: %v", settings, plan.Changes)
						}
					} else if err := fake.NewInstaller().Execute(t.Context(), plan); !errors.Is(err, errCrash) {
						fake.RequireNoError(err)
					}
				}
			}
		})
	}
}

func TestUpgradeRequiresANewProviderImage(t *testing.T) {
	const settings = "{placement: {mode: lookup}, serve: {image: %s}}"
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Install(fmt.Sprintf(settings, "old"))
	fake.ExpectFindings("blockers with the current Role", fake.PlanInstall(pack.Request{}).Blockers)

	fake.Add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tenantgate-pools, namespace: tenantgate-system},
  rules: [{apiGroups: [""], resources: [secrets], verbs: [list, watch]}]}`)
	fake.ExpectFindings("blockers with the same image", fake.PlanInstall(pack.Request{}).Blockers, `serve.image: It is still "old"`)
	fake.ExpectFindings("blockers with a new image", fake.PlanInstall(fake.NewRequest(fmt.Sprintf(settings, "new"))).Blockers)
	fake.ExpectFindings("blockers in static mode", fake.PlanInstall(fake.NewRequest("serve: {image: old}")).Blockers)
}

func TestTaintsBlockUninstall(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Install("packs: [placement, mesh]")
	listBlockers := func(packs ...string) []result.Finding {
		plan, err := fake.NewInstaller().PlanUninstall(t.Context(), pack.Request{Only: packs})
		fake.RequireNoError(err)
		return plan.Blockers
	}
	fake.ExpectFindings("of another pack", listBlockers("mesh"))
	fake.ExpectFindings("of all", listBlockers(), "pool pool-a: Its nodes have the taint")
	fake.Add("{apiVersion: v1, kind: Node, metadata: {name: node-a}, spec: {taints: null}}")
	fake.ExpectFindings("with the taint gone", listBlockers())
}

func TestEmptyPoolsDoNotBlockInstall(t *testing.T) {
	fake := fakecluster.New(t, "{apiVersion: v1, kind: Node, metadata: {name: system}}\n---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: burst}}")
	if _, err := fake.NewInstaller().PlanInstall(t.Context(), fake.NewRequest("placement: {pools: [a]}")); err == nil {
		t.Error("the default key was taken on a cluster that is no GKE")
	}
	fake.Install("placement: {poolKey: karpenter}")
	if fake.Find("Assign tenantgate-pin-pod-burst") == nil {
		t.Error("the NodePool has no mutator")
	}
}

func TestInstallRemovesPreviousPlacement(t *testing.T) {
	const injectedPlacement = "nodeSelector: {agentpool: pool-a, disk: ssd}, tolerations: [{key: own, operator: Exists}, {key: tenantgate.dev/pool, operator: Exists}]"
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Install("placement: {poolKey: agentpool}")
	fake.Add(fakecluster.FormatWorkload("DaemonSet", "agent", injectedPlacement))
	expect := func(settings, selector string, tolerated ...string) {
		t.Helper()
		fake.Install(settings)
		var set appsv1.DaemonSet
		fake.RequireNoError(fake.Find("DaemonSet tenant-a/agent").DecodeInto(&set))
		var keys []string
		for _, toleration := range set.Spec.Template.Spec.Tolerations {
			keys = append(keys, toleration.Key)
		}
		if actual := labels.Set(set.Spec.Template.Spec.NodeSelector).String(); actual != selector || !slices.Equal(keys, tolerated) {
			t.Errorf("%s: it selects %s and tolerates %v", settings, actual, keys)
		}
	}
	const moved = "disk=ssd,kubernetes.azure.com/agentpool=pool-a"
	expect("placement: {poolKey: aks}", moved, "own", "tenantgate.dev/pool")
	expect("placement: {poolKey: aks, taintKey: next}", moved, "own", "tenantgate.dev/pool", "next")
	fake.ExpectFindings("while nodes have the old taint", fake.ReadStatus().Problems)
	fake.Add("{apiVersion: v1, kind: Node, metadata: {name: node-a}, spec: {taints: [{key: next, effect: NoSchedule}]}}")
	expect("placement: {poolKey: aks, taintKey: next}", moved, "own", "next")
	fake.Add("{apiVersion: v1, kind: Namespace, metadata: {name: tenant-a, labels: {actions-gateway.com/node-pool: null}}}")
	fake.ExpectFindings("unpinned", fake.ReadStatus().Problems, "DaemonSet tenant-a/agent: Its template has the placement of an earlier pool")
	expect("", "disk=ssd", "own")
	fake.ExpectFindings("reinjected", fake.ReadStatus().Problems)

	fake.Add(fakecluster.FormatWorkload("DaemonSet", "agent", injectedPlacement))
	expect("placement: {poolKey: agentpool}", "agentpool=pool-a,disk=ssd", "own", "tenantgate.dev/pool") // Its author wrote this one.
}
