package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// Check reports the namespaces, pools and pods for which the pin is not enforced.
func Check(ctx context.Context, in *status.Inspection) error {
	t, err := newTopology(in.Snapshot)
	if err != nil {
		return err
	}
	if !in.Settings.IsEnabled(placement.Pack) {
		if len(t.pinned) > 0 && in.Request.File == nil {
			in.AddProblem(cluster.FormatName(t.pinned[0]), "Its labels pin it, but the placement pack is not installed.",
				"Run `tenantgate install --pack placement`, or remove the label "+t.PoolLabel+" from every namespace.")
		}
		return nil
	}
	if !slices.ContainsFunc(t.namespaces, func(namespace *manifest.Object) bool { return t.IsTenant(namespace.GetLabels()) }) {
		in.AddNote("placement", fmt.Sprintf("No namespace has the label %s=%s, so it protects no tenant yet.", t.TenantLabel,
			t.TenantValue),
			"If your tenants have other labels, install with --settings.")
	}
	t.checkNamespaces(in)
	if placement.InjectsPlacement(in.Settings) {
		in.Problems = append(in.Problems, t.findUnmutatedNamespaces(ctx, in.WebhookCoverage)...)
	}
	for _, pool := range slices.Sorted(maps.Keys(t.reserved)) {
		t.checkPool(in, pool)
	}
	if err := errors.Join(t.checkDaemonSets(ctx, in), t.checkPods(ctx, in)); err != nil {
		return err
	}
	if len(in.Problems) == 0 {
		t.checkDryRunPod(ctx, in)
	}
	return nil
}

func (t *topology) checkNamespaces(in *status.Inspection) {
	now := time.Now()
	knownPools, _ := t.ListKnownPools(in.Inventory)
	for _, ownPool := range slices.Sorted(maps.Keys(t.AlsoAllowed)) {
		for _, pool := range append([]string{ownPool}, t.AlsoAllowed[ownPool]...) {
			if !slices.Contains(knownPools, pool) {
				in.AddNote("placement.alsoAllowed", fmt.Sprintf("It names pool %q, which has no nodes and is not in placement.pools%s",
					pool, cmp.Or(manifest.FormatSuggestion(pool, knownPools), ".")), "")
			}
		}
	}
	for _, namespace := range t.namespaces {
		name, subject := namespace.GetName(), cluster.FormatName(namespace)
		switch pool, labels := t.getNamespacePool(name), t.labels[name]; {
		case pool == "" && t.IsTenant(labels):
			in.AddNote(subject, "It is a tenant with no pool, so it runs on the shared nodes.",
				fmt.Sprintf("If it should have one, run `kubectl label --overwrite namespace %s %s=POOL`.", name, t.PoolLabel))
		case pool == "" && labels[t.PoolLabel] != "":
			in.AddProblem(subject, "It has a pool label but not the tenant label, so it is not pinned.",
				fmt.Sprintf("Run `kubectl label --overwrite namespace %s %s=%s`, or remove %s.", name, t.TenantLabel, t.TenantValue,
					t.PoolLabel))
		case pool == "":
		case in.Settings.FindWholeException(placement.PinKind, name, now) != nil:
			in.AddProblem(subject, fmt.Sprintf("Its pin is excepted (%s), so its pods can leave pool %q.",
				in.Settings.FindWholeException(placement.PinKind, name, now).Reason, pool),
				"Remove the exception once its workloads pass `tenantgate check --cluster` with nothing excepted.")
		case len(t.nodes[pool]) == 0 && !t.declared[pool]:
			in.AddProblem(subject, fmt.Sprintf("It is pinned to pool %q, which has no nodes, so its pods stay Pending%s", pool,
				cmp.Or(manifest.FormatSuggestion(pool, knownPools), ".")),
				fmt.Sprintf("Correct the namespace's label, add nodes labelled %s=%s, or list a pool that scales to zero in placement.pools.", t.PoolKey, pool))
		case placement.InjectsPlacement(in.Settings) && !hasMutator(in.Live, t.Settings, pool):
			in.AddProblem(subject, fmt.Sprintf("It is pinned to pool %q, which has no mutator, so its new pods get no placement.",
				pool), status.Reinstall)
		}
	}
}

func (t *topology) checkPool(in *status.Inspection, pool string) {
	subject, nodes := "pool "+pool, t.listSchedulableNodes(pool)
	var untainted []string
	for _, node := range t.nodes[pool] {
		if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return blocksScheduling(&taint) && slices.Contains(t.TaintKeys(), taint.Key)
		}) {
			untainted = append(untainted, node.Name)
		}
	}
	if len(untainted) > 0 {
		in.AddProblem(subject, fmt.Sprintf("It is not tainted on %s, so pods that are not pinned can run there.",
			cluster.FormatTruncatedList(untainted)),
			fmt.Sprintf("Give the node pool the taint %s=%s:NoSchedule.", t.TaintKey, pool))
	}
	var minimalPod corev1.PodSpec
	t.InjectPlacement(&minimalPod, pool)
	switch reason := findUnschedulableReason(&minimalPod, nodes); {
	case reason != "":
		in.AddProblem(subject, "A pinned pod fits none of its nodes: "+reason+".",
			"Remove that taint, or if it is an earlier pool taint, list its key in placement.formerTaintKeys.")
	case len(nodes) > 0:
	case t.declared[pool]:
		in.AddNote(subject, "It is scaled to zero, so its pods wait for a node.", "")
	case len(t.nodes[pool]) > 0:
		in.AddProblem(subject, "All its nodes are cordoned, so its pods stay Pending.", "Uncordon one or add one.")
	}
}

func (t *topology) checkDaemonSets(ctx context.Context, in *status.Inspection) error {
	return forEachDaemonSet(ctx, in.Client, func(set *appsv1.DaemonSet) {
		_, hasNamespace := t.labels[set.Namespace]
		switch pool := t.getNamespacePool(set.Namespace); {
		case !hasNamespace || !placement.InjectsPlacement(in.Settings):
		case t.ReinjectPlacement(set, pool):
			in.AddProblem(formatDaemonSetName(set), "Its template has the placement of an earlier pool or key, so its pods are denied or stay Pending.",
				"Run `tenantgate install`, which rolls its pods.")
		case pool != "" && !t.HasPlacement(&set.Spec.Template.Spec, pool):
			in.AddProblem(formatDaemonSetName(set), fmt.Sprintf("Its template does not have the placement of pool %q, so it leaves Pending pods.", pool),
				fmt.Sprintf("Run `kubectl rollout restart daemonset/%s -n %s`.", set.Name, set.Namespace))
		}
	})
}
