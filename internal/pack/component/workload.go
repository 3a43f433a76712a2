package component

import (
	"fmt"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The port and the certificate directory of a component that serves TLS.
const (
	TLSPort = 8443
	CertDir = "/certs"
)

const (
	settingsFile = "/etc/tenantgate/settings.yaml"
	// The settings are an annotation of the pod template, so that a change triggers a rollout.
	settingsAnnotation = "tenantgate.dev/settings"
)

// NewNamespace returns the Namespace that the components share.
func NewNamespace() *corev1.Namespace {
	labels := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	return &corev1.Namespace{APIVersion: "v1", Kind: "Namespace", Name: Namespace, Labels: labels}
}

func (c Component) buildPodLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "tenantgate", "app.kubernetes.io/component": c.Name}
}

func (c Component) buildDeployment(image Image, settings []byte) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: c.buildPodLabels()}
	pod := corev1.PodSpec{
		ServiceAccountName: c.ObjectName(),
		NodeSelector:       map[string]string{corev1.LabelOSStable: "linux"},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector,
		}},
		Containers: []corev1.Container{c.buildContainer(image.Name)},
		Volumes: []corev1.Volume{{Name: "settings", DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{
				Path:     path.Base(settingsFile),
				FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations['" + settingsAnnotation + "']"},
			}},
		}}},
	}
	if image.PullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: image.PullSecret}}
	}
	if c.ServesTLS {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "certs", Secret: &corev1.SecretVolumeSource{SecretName: c.ObjectName()}})
	}
	return &appsv1.Deployment{
		APIVersion: "apps/v1", Kind: "Deployment", ObjectMeta: c.buildMetadata(Namespace),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)),
			Selector: selector,
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: c.buildPodLabels(), Annotations: map[string]string{settingsAnnotation: string(settings)}},
				Spec:       pod,
			},
		},
	}
}

// RecoverInputs returns the image and the settings that BuildManifests was called with for deployment.
func RecoverInputs(deployment *appsv1.Deployment) (image Image, settings string) {
	pod := deployment.Spec.Template
	if len(pod.Spec.Containers) > 0 {
		image.Name = pod.Spec.Containers[0].Image
	}
	if len(pod.Spec.ImagePullSecrets) > 0 {
		image.PullSecret = pod.Spec.ImagePullSecrets[0].Name
	}
	return image, pod.Annotations[settingsAnnotation]
}

func (c Component) buildContainer(image string) corev1.Container {
	newProbe := func(path string) *corev1.Probe {
		return &corev1.Probe{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("health")}}
	}
	container := corev1.Container{
		Name:  "tenantgate",
		Image: image,
		Args:  []string{"serve", c.Name, "--settings=" + settingsFile},
		Ports: []corev1.ContainerPort{
			{Name: "health", ContainerPort: HealthPort},
			{Name: "metrics", ContainerPort: MetricsPort},
		},
		LivenessProbe:  newProbe("/healthz"),
		ReadinessProbe: newProbe("/readyz"),
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "settings", MountPath: path.Dir(settingsFile), ReadOnly: true}},
	}
	if c.ServesTLS {
		container.Args = append(container.Args, "--cert-dir="+CertDir)
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: "https", ContainerPort: TLSPort})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "certs", MountPath: CertDir, ReadOnly: true})
		// Nodes keep routing requests to a pod briefly after it is removed from its Service.
		container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 10}}}
	}
	return container
}

func (c Component) buildDisruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		APIVersion: "policy/v1", Kind: "PodDisruptionBudget", ObjectMeta: c.buildMetadata(Namespace),
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt32(1)),
			Selector:       &metav1.LabelSelector{MatchLabels: c.buildPodLabels()},
		},
	}
}

// buildCertificateSecret sets no data, so that applying it again preserves the certificate that the component writes.
func (c Component) buildCertificateSecret() *corev1.Secret {
	return &corev1.Secret{APIVersion: "v1", Kind: "Secret", ObjectMeta: c.buildMetadata(Namespace)}
}

func (c Component) buildService() *corev1.Service {
	return &corev1.Service{APIVersion: "v1", Kind: "Service", ObjectMeta: c.buildMetadata(Namespace), Spec: corev1.ServiceSpec{
		Selector: c.buildPodLabels(),
		Ports:    []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromString("https")}},
	}}
}

// URL returns the in-cluster address of a component that serves TLS.
func (c Component) URL() string { return fmt.Sprintf("https://%s.%s.svc", c.ObjectName(), Namespace) }
