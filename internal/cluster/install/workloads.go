package install

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// ReplacementPod is the next pod of a live workload.
type ReplacementPod struct {
	Workload string
	// Pod is the workload object if the policies evaluate its kind directly.
	Pod *manifest.Object
}

func listWorkloadKinds() []schema.GroupVersionKind {
	kinds := make([]schema.GroupVersionKind, len(kube.Workloads))
	for i, workload := range kube.Workloads {
		kinds[i] = schema.GroupVersionKind{Group: workload.Group, Version: "v1", Kind: workload.Kind}
	}
	return kinds
}

func (c *Installer) listReplacementPods(ctx context.Context) ([]ReplacementPod, error) {
	var replacementPods []ReplacementPod
	for _, kind := range listWorkloadKinds() {
		err := c.ForEachObject(ctx, kind, func(workload *manifest.Object) {
			if pod := kube.BuildPod(workload); pod != nil && !isFinished(workload) && !isOwnedByWorkload(workload) {
				replacementPods = append(replacementPods,
					ReplacementPod{cluster.FormatName(workload), apiserver.AddControllerFields(pod, workload)})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	// An operator's pod template is unknown, so an existing pod represents the next one.
	seen := map[types.UID]bool{}
	err := c.ForEachObject(ctx, cluster.PodKind, func(pod *manifest.Object) {
		owner := metav1.GetControllerOf(pod)
		if owner == nil || seen[owner.UID] || owner.Kind == "Node" || isOwnedByWorkload(pod) {
			return
		}
		seen[owner.UID] = true
		unstructured.RemoveNestedField(pod.Object, "spec", "nodeName")
		unstructured.RemoveNestedField(pod.Object, "status")
		replacementPods = append(replacementPods, ReplacementPod{owner.Kind + " " + pod.GetNamespace() + "/" + owner.Name, pod})
	})
	return replacementPods, err
}

func isOwnedByWorkload(object *manifest.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner != nil && slices.Contains(listWorkloadKinds(), cluster.NewKind(owner.APIVersion, owner.Kind))
}

// isFinished reports whether workload will create no more pods.
func isFinished(workload *manifest.Object) bool {
	return workload.GetDeletionTimestamp() != nil || workload.GetKind() == "Job" &&
		(cluster.HasCondition(workload, "Complete") || cluster.HasCondition(workload, "Failed"))
}
