package sample

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// RunningPods returns replicas pods for each of workloads Deployments, with the fields that a cluster sets.
func (s *Source) RunningPods(workloads, replicas int) (pods []*manifest.Object) {
	generateSuffix := func() string { return s.Text(5, 5, strings.Split("bcdfghjklmnpqrstvwxz2456789", "")...) }
	for _, template := range s.Pods(workloads) {
		template.GenerateName, template.Labels["pod-template-hash"] = template.Name+"-", generateSuffix()
		template.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: template.Name, UID: types.UID(generateSuffix()), Controller: new(true)}}
		template.Spec.ServiceAccountName, template.Spec.RestartPolicy, template.Spec.DNSPolicy = "default", corev1.RestartPolicyAlways, corev1.DNSClusterFirst
		for range replicas {
			pod, token := template.DeepCopy(), "kube-api-access-"+generateSuffix()
			started := metav1.Unix(1_700_000_000+s.Int64N(1_000_000), 0)
			pod.Name, pod.UID, pod.ResourceVersion, pod.CreationTimestamp = pod.GenerateName+generateSuffix(), types.UID(generateSuffix()), fmt.Sprint(s.IntN(1e6)), started
			pod.Spec.NodeName = fmt.Sprint("node-", s.IntN(100))
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: token, Projected: &corev1.ProjectedVolumeSource{
				Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}},
			}})
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: fmt.Sprintf("10.0.%d.%d", s.IntN(256), s.IntN(256)), StartTime: &started}
			for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
				pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: started})
			}
			for i := range pod.Spec.Containers {
				container := &pod.Spec.Containers[i]
				container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: token, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"})
				pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
					Name: container.Name, Image: container.Image, Ready: true, ContainerID: "containerd://" + generateSuffix(),
					State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
				})
			}
			content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod) // a Pod always converts
			pods = append(pods, manifest.New(content))
		}
	}
	return pods
}
