package placement

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestReinjectPlacementReplacesOnlyInjectedFields(t *testing.T) {
	previous, next := Settings{PoolKey: "old-pool", TaintKey: "old-taint"}, Settings{PoolKey: "pool", TaintKey: "taint"}
	authorSpec := corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}, Tolerations: []corev1.Toleration{{Key: "gpu"}}}
	daemonSet := &appsv1.DaemonSet{}
	pod := &daemonSet.Spec.Template.Spec
	authorSpec.DeepCopyInto(pod)
	previous.InjectPlacement(pod, "a")
	if next.ReinjectPlacement(daemonSet, "b") {
		t.Fatal("a DaemonSet without the placement annotation was changed")
	}
	if previous.AdoptDaemonSet(daemonSet, "b") || !previous.AdoptDaemonSet(daemonSet, "a") || previous.AdoptDaemonSet(daemonSet, "a") {
		t.Fatal("expected AdoptDaemonSet to succeed once, and only for the injected pool")
	}

	expected := authorSpec.DeepCopy()
	next.InjectPlacement(expected, "b")
	isChanged := next.ReinjectPlacement(daemonSet, "b")
	if diff := cmp.Diff(expected, pod); diff != "" || !isChanged {
		t.Errorf("after a change of pool, isChanged is %t\n%s", isChanged, diff)
	}
	next.ReinjectPlacement(daemonSet, "")
	if diff := cmp.Diff(&authorSpec, pod); diff != "" || len(daemonSet.Annotations) > 0 {
		t.Errorf("after unpinning, the annotations are %v\n%s", daemonSet.Annotations, diff)
	}
}
