package apiserver

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/batch"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// placeholderHash replaces a hash or node name that a controller computes.
var placeholderHash = admission.GenerateName("")

// AddControllerFields returns a copy of template, the Pod of workload, with the fields that the workload's controller adds.
func AddControllerFields(template, workload *manifest.Object) *manifest.Object {
	pod := template.CloneMetadata()
	owners := pod.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = PlaceholderUID
		if workload.Is("batch", "Job") { // Its template has the uid in a label, which must agree.
			owners[i].UID = cmp.Or(workload.GetUID(), PlaceholderUID)
		}
	}
	pod.SetOwnerReferences(owners)
	if added := buildControllerLabels(workload); added != nil {
		pod.SetLabels(labels.Merge(pod.GetLabels(), added))
	}
	spec, ok := pod.Object["spec"].(map[string]any)
	if !ok {
		return pod
	}
	spec = maps.Clone(spec)
	pod.Object["spec"] = spec
	switch {
	case workload.Is("apps", "StatefulSet"):
		addStatefulSetIdentity(spec, workload)
	case workload.Is("apps", "DaemonSet"):
		var typed corev1.PodSpec
		if manifest.New(spec).DecodeInto(&typed) == nil {
			daemonutil.AddOrUpdateDaemonPodTolerations(&typed)
			added, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodSpec{
				Tolerations: typed.Tolerations,
				Affinity:    daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(typed.Affinity, placeholderHash),
			})
			spec["tolerations"], spec["affinity"] = added["tolerations"], added["affinity"]
		}
	}
	return pod
}

// buildControllerLabels returns the labels that the controller of workload adds to Pods. A stored Job's template already has
// them.
func buildControllerLabels(workload *manifest.Object) labels.Set {
	name := workload.GetName()
	switch {
	case workload.Is("apps", "Deployment"):
		return labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: placeholderHash}
	case workload.Is("apps", "DaemonSet"):
		return labels.Set{appsv1.DefaultDaemonSetUniqueLabelKey: placeholderHash, extensions.DaemonSetTemplateGenerationKey: "1"}
	case workload.Is("apps", "StatefulSet"):
		return labels.Set{
			appsv1.StatefulSetRevisionLabel: name + "-" + placeholderHash,
			appsv1.StatefulSetPodNameLabel:  name + "-0", appsv1.PodIndexLabel: "0",
		}
	case workload.Is("batch", "CronJob"):
		name += "-" + placeholderHash
		return labels.Set{
			batch.JobNameLabel: name, batch.LegacyJobNameLabel: name,
			batch.ControllerUidLabel: PlaceholderUID, batch.LegacyControllerUidLabel: PlaceholderUID,
		}
	}
	return nil
}

// addStatefulSetIdentity gives spec the hostname and volume claims of the first Pod of statefulSet.
func addStatefulSetIdentity(spec map[string]any, statefulSet *manifest.Object) {
	setSpec, podName := manifest.Document{Value: statefulSet.Object}.Field("spec"), statefulSet.GetName()+"-0"
	spec["hostname"] = podName
	if setSpec.GetString("serviceName") != "" {
		spec["subdomain"] = setSpec.GetString("serviceName")
	}
	volumes, _ := spec["volumes"].([]any)
	for _, claim := range setSpec.Field("volumeClaimTemplates").Items() {
		name := claim.Field("metadata").GetString("name")
		hasName := func(volume any) bool { return manifest.Document{Value: volume}.GetString("name") == name }
		volumes = slices.DeleteFunc(slices.Clone(volumes), hasName)
		volumes = append(volumes, map[string]any{"name": name, "persistentVolumeClaim": map[string]any{"claimName": name + "-" + podName}})
		spec["volumes"] = volumes
	}
}
