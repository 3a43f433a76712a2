package placement

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// TaintKeys returns the current and former keys of the taints that reserve pools.
func (s Settings) TaintKeys() []string { return append([]string{s.TaintKey}, s.FormerTaintKeys...) }

// Tolerations returns the tolerations that the mutators inject.
func (s Settings) Tolerations() (tolerations []corev1.Toleration) {
	for _, key := range s.TaintKeys() {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return tolerations
}

// InjectPlacement adds the selector and tolerations of pool to pod, as the mutators do.
func (s Settings) InjectPlacement(pod *corev1.PodSpec, pool string) {
	if !s.AllowsPool(pool, pod.NodeSelector[s.PoolKey]) {
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{s.PoolKey: pool})
	}
	for _, toleration := range s.Tolerations() {
		if !slices.Contains(pod.Tolerations, toleration) {
			pod.Tolerations = append(pod.Tolerations, toleration)
		}
	}
}

// HasSamePlacement reports whether s and other inject the same placement into every pod.
func (s Settings) HasSamePlacement(other Settings) bool {
	return s.TenantLabel == other.TenantLabel && s.TenantValue == other.TenantValue && s.PoolLabel == other.PoolLabel &&
		s.PoolKey == other.PoolKey && slices.Equal(s.TaintKeys(), other.TaintKeys()) &&
		maps.EqualFunc(s.AlsoAllowed, other.AlsoAllowed, func(_, _ []string) bool { return true })
}

const placementAnnotationPrefix = "tenantgate.dev/stamp-"

// BuildPlacementAnnotation returns the annotation that lists the injected keys of a DaemonSet, to distinguish them
// from its author's. A mutator cannot overwrite an annotation, so each set of keys has a distinct name.
func (s Settings) BuildPlacementAnnotation() (name, keys string) {
	keys = s.PoolKey + " " + strings.Join(s.TaintKeys(), " ")
	return fmt.Sprintf("%s%.4x", placementAnnotationPrefix, sha256.Sum256([]byte(keys))), keys
}

// AdoptDaemonSet adds the placement annotation if daemonSet has the placement of pool without it, and reports whether it did.
func (s Settings) AdoptDaemonSet(daemonSet *appsv1.DaemonSet, pool string) bool {
	name, keys := s.BuildPlacementAnnotation()
	if pool == "" || daemonSet.Annotations[name] != "" || !s.HasPlacement(&daemonSet.Spec.Template.Spec, pool) {
		return false
	}
	metav1.SetMetaDataAnnotation(&daemonSet.ObjectMeta, name, keys)
	return true
}

// HasPlacement reports whether InjectPlacement would leave pod unchanged.
func (s Settings) HasPlacement(pod *corev1.PodSpec, pool string) bool {
	return s.AllowsPool(pool, pod.NodeSelector[s.PoolKey]) &&
		!slices.ContainsFunc(s.Tolerations(), func(t corev1.Toleration) bool { return !slices.Contains(pod.Tolerations, t) })
}

// ReinjectPlacement removes previously injected placement from an annotated DaemonSet, which no mutator can do, and
// injects that of pool unless it is "". It reports whether the template changed.
func (s Settings) ReinjectPlacement(daemonSet *appsv1.DaemonSet, pool string) bool {
	pod := &daemonSet.Spec.Template.Spec
	original, isAnnotated, selectedPool := pod.DeepCopy(), false, pod.NodeSelector[s.PoolKey]
	for name, value := range daemonSet.Annotations {
		keys := strings.Fields(value)
		if !strings.HasPrefix(name, placementAnnotationPrefix) || len(keys) == 0 {
			continue
		}
		isAnnotated = true
		delete(daemonSet.Annotations, name)
		if previousPool := pod.NodeSelector[keys[0]]; slices.Contains(s.AlsoAllowed[pool], previousPool) {
			selectedPool = previousPool
		}
		delete(pod.NodeSelector, keys[0])
		pod.Tolerations = slices.DeleteFunc(pod.Tolerations, func(t corev1.Toleration) bool {
			isInjected := t == corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists} && slices.Contains(keys[1:], t.Key)
			return isInjected && (pool == "" || !slices.Contains(s.TaintKeys(), t.Key))
		})
	}
	if isAnnotated && pool != "" {
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{s.PoolKey: selectedPool})
		s.InjectPlacement(pod, pool)
		name, keys := s.BuildPlacementAnnotation()
		daemonSet.Annotations[name] = keys
	}
	return !equality.Semantic.DeepEqual(original, pod)
}
