package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
)

// misplacement classifies a pod that is not on the pool of its namespace.
type misplacement int

const (
	wellPlaced misplacement = iota
	outsidePool
	// missingToleration is a pod that selects its pool and lacks the pool toleration.
	missingToleration
	// unschedulable is a pod whose own constraints match no node of its pool.
	unschedulable
	onReservedPool
)

func (t *topology) classifyPod(pod *corev1.Pod) misplacement {
	ownPool := t.getNamespacePool(pod.Namespace)
	actual, scheduled := t.poolByNode[pod.Spec.NodeName]
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
	case ownPool == "":
		if scheduled && t.reserved[actual] {
			return onReservedPool
		}
	case scheduled:
		if !t.AllowsPool(ownPool, actual) {
			return outsidePool
		}
	case pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil: // The node was deleted, or the pod is terminating.
	case !t.AllowsPool(ownPool, pod.Spec.NodeSelector[t.PoolKey]):
		return outsidePool
	case findUnschedulableReason(&pod.Spec, t.listSchedulableNodes(pod.Spec.NodeSelector[t.PoolKey])) == "":
	case t.HasPlacement(&pod.Spec, ownPool):
		return unschedulable
	default:
		return missingToleration
	}
	return wellPlaced
}

func (t *topology) checkPods(ctx context.Context, in *status.Inspection) error {
	found := map[misplacement]map[string][]string{outsidePool: {}, missingToleration: {}, unschedulable: {}, onReservedPool: {}}
	var page corev1.PodList
	err := in.Client.ListPages(ctx, &page, func() {
		for i := range page.Items {
			pod := &page.Items[i]
			if kind := t.classifyPod(pod); kind != wellPlaced {
				name := pod.Name + " on " + pod.Spec.NodeName
				if pod.Spec.NodeName == "" {
					name = pod.Name + " (not scheduled)"
				}
				found[kind][pod.Namespace] = append(found[kind][pod.Namespace], name)
			}
		}
		page.Items = nil
	})
	const recreate = "Restart their workloads, or delete and create them again."
	for kind := outsidePool; kind <= onReservedPool; kind++ {
		for _, namespace := range slices.Sorted(maps.Keys(found[kind])) {
			subject, pool, pods := "Namespace "+namespace, t.getNamespacePool(namespace),
				cluster.FormatTruncatedList(found[kind][namespace])
			switch {
			case kind == outsidePool:
				in.AddProblem(subject, fmt.Sprintf("It has pods off its pool %q: %s.", pool, pods),
					"They predate the pin or a relabel. "+recreate)
			case kind == missingToleration:
				in.AddProblem(subject, fmt.Sprintf("It has pods that lack the toleration of pool %q and stay Pending: %s.", pool, pods),
					recreate)
			case kind == unschedulable:
				in.AddNote(subject, fmt.Sprintf("It has pods that fit no node of pool %q and stay Pending: %s.", pool, pods),
					"Check their own selectors, affinity and tolerations.")
			case t.IsTenant(t.labels[namespace]):
				in.AddProblem(subject, "It has pods on other tenants' pools: "+pods+".", "Taint those pools, then delete the pods.")
			default:
				in.AddNote(subject, "It belongs to the platform, and has pods on tenants' pools: "+pods+".", "")
			}
		}
	}
	return err
}
