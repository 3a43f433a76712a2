package rollout

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
	"github.com/tenantgate/tenantgate/internal/result"
)

// topology maps namespaces and nodes to pools.
type topology struct {
	placement.Settings
	namespaces, pinned []*manifest.Object
	// labels is keyed by namespace, poolByNode by node, and the other maps by pool.
	labels     map[string]map[string]string
	poolByNode map[string]string
	nodes      map[string][]*corev1.Node
	reserved   map[string]bool
	declared   map[string]bool
}

func newTopology(snapshot *cluster.Snapshot) (*topology, error) {
	t := &topology{
		Settings: placement.GetSettings(snapshot.Settings), namespaces: snapshot.All("Namespace"),
		labels: map[string]map[string]string{}, poolByNode: map[string]string{},
		nodes: map[string][]*corev1.Node{}, reserved: map[string]bool{}, declared: map[string]bool{},
	}
	for _, namespace := range t.namespaces {
		t.labels[namespace.GetName()] = namespace.GetLabels()
		if pool := t.getNamespacePool(namespace.GetName()); pool != "" {
			t.reserved[pool], t.pinned = true, append(t.pinned, namespace)
		}
	}
	for _, pool := range t.ListDeclaredPools(snapshot.Inventory) {
		t.declared[pool] = true
	}
	for _, object := range snapshot.All("Node") {
		node := &corev1.Node{}
		if err := object.DecodeInto(node); err != nil {
			return nil, err
		}
		pool := node.Labels[t.PoolKey]
		t.poolByNode[node.Name], t.nodes[pool] = pool, append(t.nodes[pool], node)
	}
	return t, nil
}

func (t *topology) getNamespacePool(namespace string) string { return t.GetPool(t.labels[namespace]) }

// listSchedulableNodes returns the nodes of pool that are not cordoned.
func (t *topology) listSchedulableNodes(pool string) []*corev1.Node {
	return cluster.Filter(t.nodes[pool], func(node *corev1.Node) bool { return !node.Spec.Unschedulable })
}

// findUnschedulableReason returns why pod fits none of nodes, or "". It ignores resource capacity.
func findUnschedulableReason(pod *corev1.PodSpec, nodes []*corev1.Node) (reason string) {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	for _, node := range nodes {
		taint, isUntolerated := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Tolerations,
			blocksScheduling, false)
		switch selected, _ := required.Match(node); { // A term that does not parse matches no node.
		case !selected:
			reason = cmp.Or(reason, "its selector and affinity match none of the nodes")
		case isUntolerated:
			reason = fmt.Sprintf("it does not tolerate the taint %s of node %s", taint.ToString(), node.Name)
		default:
			return ""
		}
	}
	return reason
}

func blocksScheduling(taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule
}

var injectedKinds = []schema.GroupKind{cluster.PodKind.GroupKind(), cluster.DaemonSetKind.GroupKind()}

// findUnmutatedNamespaces reports the pinned namespaces that the mutating webhook skips.
func (t *topology) findUnmutatedNamespaces(ctx context.Context, coverage *gatekeeper.WebhookCoverage) []result.Finding {
	if t.Native {
		return nil
	}
	return coverage.FindUncoveredNamespaces(ctx, process.Mutation, t.pinned, injectedKinds)
}
