// Package component describes how the parts of `tenantgate serve` run in a cluster.
package component

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Namespace contains every component.
const Namespace = "tenantgate-system"

// Ports that every component listens on.
const (
	HealthPort  = 9090
	MetricsPort = 8888
)

// Image is the serve section of the settings.
type Image struct {
	Name string `json:"image"`
	// PullSecret is the name of a user-provided Secret in Namespace.
	PullSecret string `json:"imagePullSecret"`
}

// Component is one part of `tenantgate serve`. Each has its own Deployment and ServiceAccount, to isolate permissions.
type Component struct {
	// Name is its argument to `tenantgate serve`.
	Name string
	// SettingNames are the settings of its pack that it reads. nil means all.
	SettingNames []string
	// ClusterRules apply cluster-wide, and NamespaceRules in the namespace that is their key.
	ClusterRules   []rbacv1.PolicyRule
	NamespaceRules map[string][]rbacv1.PolicyRule
	// LeaderElection keeps all replicas but one idle, and grants the Lease for it.
	LeaderElection bool
	// ServesTLS adds a Service and a Secret for its certificate.
	ServesTLS bool
}

// ObjectName names the component's Deployment, account, roles, Lease, Service and Secret.
func (c Component) ObjectName() string { return "tenantgate-" + c.Name }

// User returns the username with which the component authenticates to the API server.
func (c Component) User() string { return "system:serviceaccount:" + Namespace + ":" + c.ObjectName() }

// BuildManifests returns, in apply order, the objects that run c with image and settings. They require NewNamespace.
func (c Component) BuildManifests(image Image, settings []byte) []runtime.Object {
	objects := c.buildRBAC()
	if c.ServesTLS {
		objects = append(objects, c.buildCertificateSecret(), c.buildService())
	}
	return append(objects, c.buildDeployment(image, settings), c.buildDisruptionBudget())
}

func (c Component) buildMetadata(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: c.ObjectName(), Namespace: namespace}
}
