package apiserver

import (
	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/apis/batch"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// PlaceholderUID is the uid of a created object until AssignUID replaces it. It is constant, so that output is reproducible.
const PlaceholderUID = "00000000-0000-4000-8000-000000000000"

// ComputeUID returns a uid that depends only on id.
func ComputeUID(id admission.Identity) types.UID {
	return types.UID(uuid.NewSHA1(uuid.Nil, []byte(id.Group+"/"+id.Kind+"/"+id.Namespace+"/"+id.Name)).String())
}

// AssignUID sets the uid of object, and replaces PlaceholderUID in the labels and selector generated for a Job.
func AssignUID(object *manifest.Object, uid types.UID) {
	object.SetUID(uid)
	if !object.Is(batch.GroupName, "Job") {
		return
	}
	for _, path := range []string{"metadata.labels", "spec.selector.matchLabels", "spec.template.metadata.labels"} {
		value, _ := manifest.GetValue(object.Object, SplitFieldPath(path))
		labels, _ := value.(map[string]any)
		for _, key := range []string{batch.ControllerUidLabel, batch.LegacyControllerUidLabel} {
			if labels[key] == PlaceholderUID {
				labels[key] = string(uid)
			}
		}
	}
}

// HasSimulatedOwner reports whether the controller reference of object has no uid, or one that the simulator generates.
func HasSimulatedOwner(object *manifest.Object) bool {
	owner := metav1.GetControllerOf(object)
	if owner == nil {
		return false
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	id := admission.Identity{GroupKind: kind, Namespace: object.GetNamespace(), Name: owner.Name}
	return owner.UID == "" || owner.UID == PlaceholderUID || owner.UID == ComputeUID(id)
}
