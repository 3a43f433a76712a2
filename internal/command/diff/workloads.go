package diff

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

type identity struct{ kind, namespace, name string }

// objectDiff is the part of an evaluated object that stays in memory. change is nil if both sides agree.
type objectDiff struct {
	identity
	err    error
	owner  *identity
	change *result.Difference
	// matchedBefore and matchedAfter are true if a policy of that side matched the object or its Pod.
	matchedBefore, matchedAfter bool
}

func newObjectDiff(object *manifest.Object) objectDiff {
	d := objectDiff{identity: identity{object.GetKind(), object.GetNamespace(), object.DisplayName()}}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		d.owner = &identity{owner.Kind, d.namespace, owner.Name}
	}
	return d
}

// isTerminated reports whether object is a finished Pod or Job, or a ReplicaSet scaled to zero, which is never created again.
func isTerminated(object *manifest.Object) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	replicas, hasReplicas, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	completed, _, _ := unstructured.NestedString(object.Object, "status", "completionTime")
	return object.Is("", "Pod") && (phase == "Succeeded" || phase == "Failed") ||
		object.Is("apps", "ReplicaSet") && hasReplicas && replicas == 0 || object.Is("batch", "Job") && completed != ""
}

// removeServerFields returns object without the fields that the cluster added after admission. Otherwise both sides would deny a
// scheduled Pod for its nodeName, which would hide any change.
func removeServerFields(object *manifest.Object) *manifest.Object {
	if object.GetUID() == "" {
		return object
	}
	object = object.CloneMetadata()
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	delete(object.Object, "status")
	spec, _ := object.Object["spec"].(map[string]any)
	switch {
	case object.Is("", "Pod"):
		object.Object["spec"] = maps.Clone(spec)
		for _, field := range []string{"nodeName", "ephemeralContainers", "priority", "preemptionPolicy", "overhead"} {
			unstructured.RemoveNestedField(object.Object, "spec", field)
		}
	case object.Is("batch", "Job") && spec["manualSelector"] != true:
		// The selector and these labels contain the uid of the stored Job.
		object.Object["spec"] = runtime.DeepCopyJSON(spec)
		unstructured.RemoveNestedField(object.Object, "spec", "selector")
		for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	return object
}

// groupByWorkload returns one difference for each workload: the most severe among it and the objects that it owns.
func groupByWorkload(objectDiffs []objectDiff) (changes []result.Difference) {
	owners := map[identity]identity{}
	changeIndexes := map[identity]int{}
	for _, d := range objectDiffs {
		if d.owner != nil {
			owners[d.identity] = *d.owner
		} else if d.change != nil {
			changeIndexes[d.identity] = len(changes)
			changes = append(changes, *d.change)
		}
	}
	for _, d := range objectDiffs {
		if d.change == nil || d.owner == nil {
			continue
		}
		root := *d.owner
		// The depth is limited because owner references can form a cycle.
		for range 10 {
			if next, hasOwner := owners[root]; hasOwner {
				root = next
			}
		}
		change := *d.change
		change.SeenIn, change.Kind, change.Name = change.Kind+" "+change.Name, root.kind, root.name
		if i, found := changeIndexes[root]; !found {
			changeIndexes[root] = len(changes)
			changes = append(changes, change)
		} else if change.Effect.GetRank() < changes[i].Effect.GetRank() {
			changes[i] = change
		}
	}
	return changes
}
