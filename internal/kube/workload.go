package kube

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Workload is a kind whose controller creates Pods from a template.
type Workload struct {
	Group, Kind string
	// Template is the path of the pod template.
	Template []string
}

// Workloads are the built-in kinds that create Pods.
var Workloads = []Workload{
	{"", "ReplicationController", []string{"spec", "template"}},
	{"apps", "DaemonSet", []string{"spec", "template"}},
	{"apps", "Deployment", []string{"spec", "template"}},
	{"apps", "ReplicaSet", []string{"spec", "template"}},
	{"apps", "StatefulSet", []string{"spec", "template"}},
	{"batch", "CronJob", []string{"spec", "jobTemplate", "spec", "template"}},
	{"batch", "Job", []string{"spec", "template"}},
}

// HasPodSpec reports whether kind is Pod or one of Workloads.
func HasPodSpec(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Kind: "Pod"} ||
		slices.ContainsFunc(Workloads, func(w Workload) bool { return w.Group == kind.Group && w.Kind == kind.Kind })
}

// GetPodTemplate returns the pod template of object, or nil if object is not a workload.
func GetPodTemplate(object *manifest.Object) map[string]any {
	for _, workload := range Workloads {
		if object.Is(workload.Group, workload.Kind) {
			value, _ := manifest.GetValue(object.Object, workload.Template)
			template, _ := value.(map[string]any)
			return template
		}
	}
	return nil
}

// BuildPod returns the Pod that object would create, with the origin of object, or nil if object is not a workload.
func BuildPod(object *manifest.Object) *manifest.Object {
	template := GetPodTemplate(object)
	if template == nil {
		return nil
	}
	metadata := map[string]any{}
	if templateMetadata, ok := template["metadata"].(map[string]any); ok {
		maps.Copy(metadata, templateMetadata)
	}
	delete(metadata, "name")
	metadata["generateName"] = object.DisplayName() + "-"
	metadata["ownerReferences"] = []any{buildOwnerReference(object)}

	pod := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
	if spec := template["spec"]; spec != nil {
		pod.Object["spec"] = spec
	}
	pod.SetNamespace(object.GetNamespace())
	pod.Origin = object.Origin
	return pod
}

// buildOwnerReference returns the controller reference of the Pods of object, which may name an intermediate workload.
func buildOwnerReference(object *manifest.Object) map[string]any {
	kind := object.GetKind()
	switch kind {
	case "Deployment":
		kind = "ReplicaSet"
	case "CronJob":
		kind = "Job"
	}
	return map[string]any{"apiVersion": object.GetAPIVersion(), "kind": kind, "name": object.DisplayName(), "controller": true}
}
