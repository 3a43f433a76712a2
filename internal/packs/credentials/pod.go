package credentials

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	keyVolume      = "google-auth-token"
	keyDirectory   = "/var/run/secrets/google/token"
	caVolume       = "vault-ca-vol"
	caDirectory    = "/var/run/secrets/vault"
	tokenVolume    = "vault-gcp-token"
	tokenDirectory = "/var/run/secrets/kubernetes.io/serviceaccount"
)

var (
	keyMount    = corev1.VolumeMount{Name: keyVolume, MountPath: keyDirectory, ReadOnly: true}
	keyVariable = corev1.EnvVar{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: path.Join(keyDirectory, keyCopy.dataKey)}

	secretVolume = corev1.Volume{Name: keyVolume, Secret: &corev1.SecretVolumeSource{SecretName: keyCopy.Name}}
	vaultVolumes = []corev1.Volume{
		{Name: keyVolume, EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}},
		{Name: caVolume, Secret: &corev1.SecretVolumeSource{SecretName: caCopy.Name}},
		// The volume that Kubernetes mounts unless automountServiceAccountToken is false.
		{Name: tokenVolume, Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
			{ConfigMap: &corev1.ConfigMapProjection{
				Name: "kube-root-ca.crt", Items: []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
			}},
		}}},
	}
)

// vaultLogin contains the values that differ between the Vault containers of two apps.
type vaultLogin struct {
	address, clusterPath, role, keyPath string
}

// buildVaultContainers returns an init container that fetches the key, and a sidecar that renews it.
func (s Settings) buildVaultContainers(login vaultLogin) (authContainer, renewalContainer corev1.Container) {
	authContainer = corev1.Container{
		Name:  "vault-gcp-auth",
		Image: s.VaultImage,
		Env: []corev1.EnvVar{
			newFieldEnvVar("MY_POD_NAMESPACE", "metadata.namespace"),
			newFieldEnvVar("MY_POD_SERVICE_ACCOUNT", "spec.serviceAccountName"),
			newLiteralEnvVar("INIT_GCP_KEYPATH", login.keyPath),
			newLiteralEnvVar("INIT_K8S_KEYPATH", login.clusterPath),
			newLiteralEnvVar("INIT_K8S_ROLE", login.role),
			newLiteralEnvVar("INIT_K8S_TOKEN_KEYPATH", path.Join(tokenDirectory, corev1.ServiceAccountTokenKey)),
			newLiteralEnvVar("VAULT_ADDR", login.address),
			newLiteralEnvVar("VAULT_CAPATH", path.Join(caDirectory, caCopy.dataKey)),
			keyVariable,
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: caVolume, MountPath: caDirectory, ReadOnly: true},
			{Name: keyVolume, MountPath: keyDirectory},
			{Name: tokenVolume, MountPath: tokenDirectory, ReadOnly: true},
		},
		// Equal requests and limits preserve the Guaranteed QoS class, and satisfy any ResourceQuota.
		Resources: corev1.ResourceRequirements{Requests: vaultResources, Limits: vaultResources},
		SecurityContext: &corev1.SecurityContext{
			// anthos-appconfig's image names no user, and runAsNonRoot alone would stop it from starting.
			RunAsUser:                new(int64(65532)),
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	renewalContainer = authContainer
	// The helper revokes no key. At its default period of five minutes, one pod exceeds Google's limit of ten keys for an account.
	renewalContainer.Name, renewalContainer.Command = "vault-gcp-cycle", []string{"./app", "--mode", "GCP-RECYCLE", "--duration", s.VaultKeyPeriod}
	renewalContainer.RestartPolicy = new(corev1.ContainerRestartPolicyAlways) // a native sidecar, so that Jobs finish
	return authContainer, renewalContainer
}

var vaultResources = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("50m"),
	corev1.ResourceMemory: resource.MustParse("64Mi"),
}

// newLiteralEnvVar escapes value, so that the kubelet does not expand $(NAME) in it.
func newLiteralEnvVar(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
}

func newFieldEnvVar(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: field}}}
}
