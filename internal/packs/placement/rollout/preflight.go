package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
	"github.com/tenantgate/tenantgate/internal/result"
)

// runPreflight adds a blocker for each workload that placement injection would move or make unschedulable.
func runPreflight(ctx context.Context, plan *install.Plan) error {
	if !placement.InjectsPlacement(plan.Settings) {
		return nil
	}
	if err := checkProviderImage(plan); err != nil {
		return err
	}
	t, err := newTopology(plan.Snapshot)
	if err != nil {
		return err
	}
	if isPinEnforced(plan.Settings) && (!isPinEnforced(plan.Previous) || !t.HasSamePlacement(placement.GetSettings(plan.Previous))) {
		coverage, err := gatekeeper.ReadWebhookCoverage(ctx, plan.Client)
		if err != nil {
			return err
		}
		plan.Blockers = append(plan.Blockers, t.findUnmutatedNamespaces(ctx, coverage)...)
	}
	namespaces := findNewlyInjectedNamespaces(plan, t)
	if len(namespaces) == 0 {
		return nil
	}
	replacementPods, err := plan.ListReplacementPods()
	if err != nil {
		return err
	}
	for _, next := range replacementPods {
		if !namespaces[next.Pod.GetNamespace()] {
			continue
		}
		var pod corev1.Pod
		if err := next.Pod.DecodeInto(&pod); err != nil {
			return err
		}
		if problem := t.findInjectionConflict(plan, &pod); problem != "" {
			plan.Blockers = append(plan.Blockers, result.NewFinding(next.Workload, problem,
				"Change its template, or allow the pool that it needs in placement.alsoAllowed."))
		}
	}
	return nil
}

func isPinEnforced(settings *pack.Settings) bool {
	return placement.InjectsPlacement(settings) && settings.GetEnforcement(placement.PinKind) == pack.Deny
}

// findNewlyInjectedNamespaces returns the namespaces whose injected node selector plan changes.
func findNewlyInjectedNamespaces(plan *install.Plan, t *topology) map[string]bool {
	namespaces := map[string]bool{}
	var previous placement.Settings
	if placement.InjectsPlacement(plan.Previous) {
		previous = placement.GetSettings(plan.Previous)
	}
	for _, namespace := range t.pinned {
		// Under deny, the pods of a pool without a mutator are already denied, so adding the mutator breaks nothing.
		pool := t.getNamespacePool(namespace.GetName())
		if previous.PoolKey != t.PoolKey || previous.GetPool(namespace.GetLabels()) != pool || !isPinEnforced(plan.Previous) &&
			!hasMutator(plan.Live, previous, pool) {
			namespaces[namespace.GetName()] = true
		}
	}
	return namespaces
}

func hasMutator(live cluster.Installed, settings placement.Settings, pool string) bool {
	return settings.Mode == placement.Lookup || live[cluster.Identity{GroupKind: cluster.MutatorKinds[0].GroupKind(),
		Name: placement.PodMutatorName(pool)}] != nil
}

// findInjectionConflict returns how placement injection would move pod or make it unschedulable, or "".
func (t *topology) findInjectionConflict(plan *install.Plan, pod *corev1.Pod) string {
	pool := t.getNamespacePool(pod.Namespace)
	if placement.InjectsPlacement(plan.Previous) {
		// The pod of a DaemonSet or an operator may already have the previous placement.
		previous := placement.GetSettings(plan.Previous)
		if pod.Spec.NodeSelector[previous.PoolKey] == previous.GetPool(t.labels[pod.Namespace]) {
			delete(pod.Spec.NodeSelector, previous.PoolKey)
		}
	}
	if selectedPool, hasSelector := pod.Spec.NodeSelector[t.PoolKey]; hasSelector && t.AlsoAllowed[pool] != nil {
		if !t.AllowsPool(pool, selectedPool) {
			return "" // The selector is not overwritten, and the pin validates it.
		}
		pool = selectedPool
	} else if hasSelector && selectedPool != pool {
		return fmt.Sprintf("It selects pool %q, which would be overwritten with its namespace's, %q.", selectedPool, pool)
	}
	if slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" }) {
		return "" // The DaemonSet controller creates no pod for a node that does not fit.
	}
	var allNodes []*corev1.Node
	for other := range t.nodes {
		allNodes = append(allNodes, t.listSchedulableNodes(other)...)
	}
	isSchedulable := len(allNodes) > 0 && findUnschedulableReason(&pod.Spec, allNodes) == ""
	t.InjectPlacement(&pod.Spec, pool)
	if reason := findUnschedulableReason(&pod.Spec, t.listSchedulableNodes(pool)); reason != "" && isSchedulable {
		return fmt.Sprintf("Its next pod would stay Pending on pool %q: %s.", pool, reason)
	}
	return ""
}

// checkProviderImage blocks a plan that narrows the provider's Role to one Secret and keeps its image.
// An image from before that change lists every Secret at startup, so it would fail only at its next restart.
func checkProviderImage(plan *install.Plan) error {
	liveRole := plan.Live[cluster.Identity{
		Group: rbacv1.GroupName, Kind: "Role",
		Namespace: component.Namespace,
		Name:      placement.Server.ObjectName(),
	}]
	if liveRole == nil || plan.Previous == nil || !slices.ContainsFunc(plan.Desired, placement.IsLookup) {
		return nil
	}
	var role rbacv1.Role
	if err := liveRole.DecodeInto(&role); err != nil {
		return fmt.Errorf("decoding %s: %w", cluster.FormatName(liveRole), err)
	}
	listsEverySecret := slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "secrets") && len(rule.ResourceNames) == 0
	})
	image := pack.GetSection[component.Image](plan.Settings, pack.Servers).Name
	if listsEverySecret && image == pack.GetSection[component.Image](plan.Previous, pack.Servers).Name {
		plan.Blockers = append(plan.Blockers, result.NewFinding("serve.image",
			fmt.Sprintf("It is still %q. A provider from an earlier release cannot restart under the new Role.", image),
			"Push this release's image under a new tag, and set serve.image to it."))
	}
	return nil
}
