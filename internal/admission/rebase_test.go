package admission_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

func TestRebaseChangesOmitsServerDefaults(t *testing.T) {
	source := sample.New(1, 1, 1)
	applyDefaults := func(pod *corev1.Pod) *corev1.Pod {
		pod = pod.DeepCopy()
		pod.Spec.DNSPolicy, pod.Spec.SecurityContext = corev1.DNSClusterFirst, &corev1.PodSecurityContext{}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "not-ready"}, corev1.Toleration{Key: "unreachable"})
		for i := range pod.Spec.Containers {
			container := &pod.Spec.Containers[i]
			container.ImagePullPolicy, container.Ports[0].Protocol = corev1.PullAlways, corev1.ProtocolTCP
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "token"})
		}
		return pod
	}
	changes := []func(*corev1.PodSpec){
		func(s *corev1.PodSpec) { s.Tolerations = append(s.Tolerations, corev1.Toleration{Key: "pool"}) },
		func(s *corev1.PodSpec) {
			s.Containers = slices.Insert(s.Containers, 0, corev1.Container{Name: "first"})
		},
		func(s *corev1.PodSpec) { s.Containers[len(s.Containers)-1].Image = "mirror" },
		func(s *corev1.PodSpec) {
			s.Containers[0].VolumeMounts = append(s.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "key"})
		},
		func(s *corev1.PodSpec) { s.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true)} },
		func(s *corev1.PodSpec) { s.Containers[0].Env, s.NodeSelector = nil, map[string]string{"pool": "a"} },
	}
	toContent := func(pod *corev1.Pod) map[string]any { return testutil.ConvertObjects(t, pod)[0].Object }
	for _, expected := range source.Pods(300) {
		actual, defaulted := toContent(expected), applyDefaults(expected)
		for _, i := range source.Perm(len(changes))[:3] {
			before := toContent(defaulted)
			changes[i](&defaulted.Spec)
			changes[i](&expected.Spec)
			actual = admission.RebaseChanges(actual, before, toContent(defaulted))
		}
		if diff := cmp.Diff(toContent(expected), actual); diff != "" {
			t.Fatalf("-expected +actual:\n%s", diff)
		}
	}
}
