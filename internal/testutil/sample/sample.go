// Package sample generates realistic objects from a seed, for tests and benchmarks.
package sample

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The library's default keys.
const (
	TenantLabel = "actions-gateway.github.com/tenant"
	PoolLabel   = "actions-gateway.com/node-pool"
	PoolKey     = "cloud.google.com/gke-nodepool"
	TaintKey    = "tenantgate.dev/pool"
)

// Source generates the same objects for the same seed.
type Source struct {
	*rand.Rand
	tenants, pools int
}

// New returns a Source whose tenants are assigned to pools round-robin.
func New(seed uint64, tenants, pools int) *Source {
	return &Source{rand.New(rand.NewPCG(seed, 0)), tenants, pools}
}

// OneOf picks one of the choices.
func OneOf[T any](s *Source, choices ...T) T { return choices[s.IntN(len(choices))] }

// Chance returns true with a probability of percent/100.
func (s *Source) Chance(percent int) bool { return s.IntN(100) < percent }

func formatPoolName(i int) string { return fmt.Sprintf("pool-%d", i) }

// Namespaces returns one pinned Namespace for each tenant.
func (s *Source) Namespaces() []*corev1.Namespace {
	namespaces := make([]*corev1.Namespace, s.tenants)
	for i := range namespaces {
		namespaces[i] = &corev1.Namespace{
			APIVersion: "v1", Kind: "Namespace",
			Name:   fmt.Sprintf("tenant-%d", i),
			Labels: map[string]string{TenantLabel: "true", PoolLabel: formatPoolName(i % s.pools)},
		}
	}
	return namespaces
}

// Pods returns count distinct pods of about 900 bytes of YAML each. A few percent violate the placement policies.
func (s *Source) Pods(count int) []*corev1.Pod {
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		app := fmt.Sprintf("%s-%d", OneOf(s, "web", "api", "worker", "cache"), s.IntN(1000))
		pods[i] = &corev1.Pod{
			APIVersion: "v1", Kind: "Pod",
			Name:      fmt.Sprintf("%s-%d", app, i),
			Namespace: fmt.Sprintf("tenant-%d", s.IntN(s.tenants)),
			Labels:    map[string]string{"app": app, OneOf(s, "owner", "team"): OneOf(s, "shop", "search", "billing")},
			Spec:      s.generatePodSpec(app),
		}
	}
	return pods
}

func (s *Source) generatePodSpec(app string) corev1.PodSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{s.generateContainer(app)}, HostNetwork: s.Chance(2)}
	if s.Chance(35) {
		spec.Containers = append(spec.Containers, s.generateContainer("sidecar"))
	}
	if s.Chance(30) {
		spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: OneOf(s,
			corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
			corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}},
		)}}
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
	if s.Chance(30) {
		spec.NodeSelector = map[string]string{OneOf(s, PoolKey, "kubernetes.io/arch"): formatPoolName(s.IntN(s.pools))}
	}
	if s.Chance(25) {
		spec.Tolerations = []corev1.Toleration{{Key: OneOf(s, "gpu", "spot", "arm", TaintKey, ""), Operator: corev1.TolerationOpExists}}
	}
	if s.Chance(5) {
		spec.Affinity = RequiredAffinity(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{
			Key: PoolKey, Operator: OneOf(s, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{formatPoolName(s.IntN(s.pools))},
		}}})
	}
	if s.Chance(1) {
		spec.NodeName = "node-1"
	}
	return spec
}

// RequiredAffinity returns a node affinity that requires one of terms.
func RequiredAffinity(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}}
}

func (s *Source) generateContainer(name string) corev1.Container {
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(fmt.Sprintf("%dm", 50+s.IntN(400))),
		corev1.ResourceMemory: resource.MustParse(fmt.Sprintf("%dMi", 64+s.IntN(2000))),
	}
	port := 8000 + s.Int32N(1000)
	container := corev1.Container{
		Name:      name,
		Image:     fmt.Sprintf("example.com/%s:%s", name, OneOf(s, "latest", "1.2.3", "2.0.1")),
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: port}},
		Env:       []corev1.EnvVar{{Name: "SHARD", Value: fmt.Sprint(s.IntN(1 << 20))}},
		Resources: corev1.ResourceRequirements{Requests: resources, Limits: resources},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(OneOf[int64](s, 0, 150, 1000, 1000680000)),
			AllowPrivilegeEscalation: new(s.Chance(10)),
			Privileged:               new(s.Chance(3)),
		},
	}
	if s.Chance(50) {
		container.ReadinessProbe = &corev1.Probe{
			HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(port)}}
	}
	return container
}

// Text concatenates between minCount and maxCount random pieces.
func (s *Source) Text(minCount, maxCount int, pieces ...string) string {
	var text strings.Builder
	for range minCount + s.IntN(maxCount-minCount+1) {
		text.WriteString(OneOf(s, pieces...))
	}
	return text.String()
}
