package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Server emulates the pods of a tenantgate Deployment. It runs this checkout's binary with the Deployment's arguments,
// ServiceAccount and volumes.
type Server struct {
	*Process
	// MetricsURL serves its Prometheus metrics.
	MetricsURL string

	health, metrics, provider string
	generation                int64
}

// CheckReady returns nil when the readiness probe passes.
func (s *Server) CheckReady() error { return CheckURL("http://" + s.health + "/readyz") }

// WaitForServer returns the component of `tenantgate serve` called componentName once it is ready. The caller may Kill
// and Start it.
func (c *Cluster) WaitForServer(tb testing.TB, componentName string) *Server {
	tb.Helper()
	name := component.Component{Name: componentName}.ObjectName()
	WaitUntil(tb, name+" is ready", func() error {
		c.syncPods(tb)
		if c.servers[name] == nil {
			return fmt.Errorf("there is no Deployment %s", name)
		}
		return c.servers[name].CheckReady()
	})
	return c.servers[name]
}

// syncPods runs one iteration of the emulated kubelet for tenantgate's Deployments.
func (c *Cluster) syncPods(tb testing.TB) {
	tb.Helper()
	var deployments appsv1.DeploymentList
	requireNoError(tb, c.Client.List(tb.Context(), &deployments, client.InNamespace(component.Namespace)))
	running := map[string]*Server{}
	for _, deployment := range deployments.Items {
		s := c.servers[deployment.Name]
		if s == nil {
			s = &Server{health: AllocateAddress(tb), metrics: AllocateAddress(tb), provider: allocatePort(tb)}
			s.MetricsURL = "http://" + s.metrics + "/metrics"
		}
		running[deployment.Name] = s
		mounts := c.mountVolumes(tb, deployment.UID, deployment.Spec.Template)
		if s.generation != deployment.Generation {
			c.restartServer(tb, s, &deployment, mounts)
		}
		c.reportReadiness(tb, &deployment, s.CheckReady() == nil)
	}
	for name, s := range c.servers {
		if running[name] == nil {
			s.Kill()
		}
	}
	c.servers = running
	if !c.options.Controllers {
		c.runJobs(tb)
		c.finishDeletingServerNamespace(tb)
	}
}

// finishDeletingServerNamespace removes the finalizers as the namespace controller would, so that the namespace can be
// recreated.
func (c *Cluster) finishDeletingServerNamespace(tb testing.TB) {
	tb.Helper()
	var namespace corev1.Namespace
	requireNoError(tb, client.IgnoreNotFound(c.Client.Get(tb.Context(), client.ObjectKey{Name: component.Namespace}, &namespace)))
	if namespace.DeletionTimestamp != nil {
		namespace.Spec.Finalizers = nil
		requireNoError(tb, client.IgnoreNotFound(c.Client.SubResource("finalize").Update(tb.Context(), &namespace)))
	}
}

func (c *Cluster) restartServer(tb testing.TB, s *Server, deployment *appsv1.Deployment, mounts *strings.Replacer) {
	tb.Helper()
	if s.Process != nil {
		s.Stop()
	}
	s.Process = c.newPodProcess(tb, deployment.Spec.Template.Spec, mounts,
		"--health-address="+s.health, "--metrics-address="+s.metrics,
		"--provider-address="+loopback+":"+s.provider, "--provider-url=https://localhost:"+s.provider,
	)
	s.Start(tb)
	s.generation = deployment.Generation
}

// newPodProcess prepares this checkout's binary with the arguments and ServiceAccount of pod.
func (c *Cluster) newPodProcess(tb testing.TB, pod corev1.PodSpec, mounts *strings.Replacer, flags ...string) *Process {
	tb.Helper()
	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args, mounts.Replace(arg))
	}
	args = append(args, "--kubeconfig="+WriteKubeconfig(c.owner, c.NewUserConfig(FormatServiceAccountUser(component.Namespace, pod.ServiceAccountName))))
	// The process belongs to the cluster's test, so that it outlives the subtest that caused it.
	return c.NewProcess(c.owner, BuildTenantgate(tb), append(args, flags...)...)
}

// mountVolumes writes the volumes of pod to directories, and returns a replacer that maps mount paths to them.
func (c *Cluster) mountVolumes(tb testing.TB, owner types.UID, pod corev1.PodTemplateSpec) *strings.Replacer {
	tb.Helper()
	for _, volume := range pod.Spec.Volumes {
		files := map[string][]byte{}
		if volume.Secret != nil {
			var secret corev1.Secret
			requireNoError(tb, client.IgnoreNotFound(c.Client.Get(tb.Context(), client.ObjectKey{Namespace: component.Namespace, Name: volume.Secret.SecretName}, &secret)))
			files = secret.Data
		}
		if volume.DownwardAPI != nil {
			for _, item := range volume.DownwardAPI.Items {
				files[item.Path] = []byte(pod.Annotations[strings.Split(item.FieldRef.FieldPath, "'")[1]])
			}
		}
		for name, content := range files {
			// Rename, so that the process never reads a partial file.
			written := c.writeFile(tb, filepath.Join(string(owner), volume.Name, name+".new"), content)
			requireNoError(tb, os.Rename(written, strings.TrimSuffix(written, ".new")))
		}
	}
	var pairs []string
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		pairs = append(pairs, "="+mount.MountPath, "="+filepath.Join(c.dir, string(owner), mount.Name))
	}
	return strings.NewReplacer(pairs...)
}

// reportReadiness updates the status of the pods, or of deployment if no controller manager runs.
func (c *Cluster) reportReadiness(tb testing.TB, deployment *appsv1.Deployment, ready bool) {
	tb.Helper()
	patchStatus := func(object client.Object, format string, args ...any) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {`+format+`}}`, args...))
		requireNoError(tb, client.IgnoreNotFound(c.Client.Status().Patch(tb.Context(), object, patch)))
	}
	condition, available := corev1.ConditionFalse, int32(0)
	if ready {
		condition, available = corev1.ConditionTrue, *deployment.Spec.Replicas
	}
	if !c.options.Controllers {
		patchStatus(deployment, `"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d, "readyReplicas": %d, "availableReplicas": %[3]d`,
			deployment.Generation, *deployment.Spec.Replicas, available)
		return
	}
	var pods corev1.PodList
	requireNoError(tb, c.Client.List(tb.Context(), &pods, client.InNamespace(component.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)))
	for _, pod := range pods.Items {
		patchStatus(&pod, `"phase": "Running", "conditions": [{"type": "Ready", "status": %q}]`, condition)
	}
}
