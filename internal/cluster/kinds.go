package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// NewKind returns the kind called name in apiVersion.
func NewKind(apiVersion, name string) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(apiVersion, name)
}

// ConstraintKind returns the constraint kind called name.
func ConstraintKind(name string) schema.GroupVersionKind {
	return NewKind("constraints.gatekeeper.sh/v1beta1", name)
}

// The kinds that the installer handles explicitly.
var (
	CRDKind        = NewKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
	TemplateKind   = NewKind("templates.gatekeeper.sh/v1", "ConstraintTemplate")
	ProviderKind   = NewKind("externaldata.gatekeeper.sh/v1beta1", "Provider")
	SyncSetKind    = NewKind("syncset.gatekeeper.sh/v1alpha1", "SyncSet")
	ConfigKind     = NewKind("config.gatekeeper.sh/v1alpha1", "Config")
	DeploymentKind = NewKind("apps/v1", "Deployment")
	DaemonSetKind  = NewKind("apps/v1", "DaemonSet")
	NamespaceKind  = NewKind("v1", "Namespace")
	SecretKind     = NewKind("v1", "Secret")
	PodKind        = NewKind("v1", "Pod")

	MutatorKinds = []schema.GroupVersionKind{
		NewKind("mutations.gatekeeper.sh/v1", "Assign"),
		NewKind("mutations.gatekeeper.sh/v1", "AssignMetadata"),
		NewKind("mutations.gatekeeper.sh/v1", "ModifySet"),
		NewKind("mutations.gatekeeper.sh/v1alpha1", "AssignImage"),
	}
)

// Identity identifies an object independently of its API version.
type Identity struct {
	schema.GroupKind
	Namespace, Name string
}

// GetIdentity returns the Identity of object.
func GetIdentity(object *manifest.Object) Identity {
	return Identity{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

// ListIdentities returns the set of the identities of objects.
func ListIdentities(objects []*manifest.Object) map[Identity]bool {
	identities := make(map[Identity]bool, len(objects))
	for _, object := range objects {
		identities[GetIdentity(object)] = true
	}
	return identities
}

// HasKind reports whether object has the group and name of kind, in any version.
func HasKind(object *manifest.Object, kind schema.GroupVersionKind) bool {
	return object.Is(kind.Group, kind.Kind)
}

// IsMutator reports whether object is a Gatekeeper mutator.
func IsMutator(object *manifest.Object) bool {
	return object.GroupVersionKind().Group == MutatorKinds[0].Group
}

// IsConstraint reports whether object is a Gatekeeper constraint.
func IsConstraint(object *manifest.Object) bool {
	return object.GroupVersionKind().Group == ConstraintKind("").Group
}

// IsNativePolicy reports whether object is a native admission policy or binding.
func IsNativePolicy(object *manifest.Object) bool {
	return object.GroupVersionKind().Group == "admissionregistration.k8s.io"
}

// GetNestedString returns the string at path, or "" if there is none.
func GetNestedString(object *manifest.Object, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}

// HasCondition reports whether the status condition of type name is True.
func HasCondition(object *manifest.Object, name string) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == name && condition["status"] == "True"
	})
}
