package gatekeeper

import (
	"context"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/cluster"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// PolicySet is the user's Policies or, if Policies is nil, the Settings of the built-in library.
type PolicySet struct {
	Policies []*manifest.Object
	Settings *pack.Settings
}

var (
	expansionKind = cluster.NewKind("expansion.gatekeeper.sh/v1beta1", "ExpansionTemplate")
	nativeKinds   = []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy",
		"MutatingAdmissionPolicyBinding"}
)

// ReplacePolicies returns the cluster's policies before and after proposed replaces them. It omits the built-in library
// and keeps Gatekeeper's Config, unless proposed contains them.
func ReplacePolicies(ctx context.Context, c *cluster.Client, proposed []*manifest.Object) (before, after []*manifest.Object, err error) {
	installed, err := readPolicies(ctx, c)
	isBuiltIn := func(object *manifest.Object) bool { return object.GetLabels()[pack.ManagedByLabel] == pack.ManagedBy }
	isConfig := func(object *manifest.Object) bool { return cluster.HasKind(object, cluster.ConfigKind) }
	if !slices.ContainsFunc(proposed, isBuiltIn) {
		installed = slices.DeleteFunc(installed, isBuiltIn)
	}
	if !slices.ContainsFunc(proposed, isConfig) {
		proposed = append(slices.Clip(proposed), cluster.Filter(installed, isConfig)...)
	}
	return append([]*manifest.Object{}, installed...), proposed, err
}

// readPolicies returns every validating and mutating policy, except the native policies that Gatekeeper generates.
func readPolicies(ctx context.Context, c *cluster.Client) ([]*manifest.Object, error) {
	served, err := c.ListServedKinds(false, "list")
	if err != nil {
		return nil, err
	}
	kinds := slices.Concat([]schema.GroupVersionKind{cluster.TemplateKind, expansionKind, cluster.ConfigKind}, cluster.MutatorKinds,
		cluster.Filter(served, func(kind schema.GroupVersionKind) bool {
			return kind.Group == cluster.ConstraintKind("").Group || kind.Group == "admissionregistration.k8s.io" &&
				slices.Contains(nativeKinds, kind.Kind)
		}))
	objects, err := c.Read(ctx, newInputs(kinds...))
	for _, object := range objects {
		delete(object.Object, "status")
		object.SetResourceVersion("")
	}
	return cluster.Filter(objects, func(object *manifest.Object) bool {
		generated := slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return strings.Contains(owner.APIVersion, ".gatekeeper.sh/")
		})
		return !generated && (!cluster.HasKind(object, cluster.ConfigKind) || object.GetName() == "config")
	}), err
}

func newInputs(kinds ...schema.GroupVersionKind) []pack.Input {
	inputs := make([]pack.Input, len(kinds))
	for i, kind := range kinds {
		inputs[i].Kind = kind
	}
	return inputs
}

// ReadAdmissionAudit reads the workloads and the objects that any of policySets validates or mutates, with the
// inventory that those policies and the API server's admission depend on.
func ReadAdmissionAudit(ctx context.Context, c *cluster.Client, namespace string, withRBAC bool, policySets ...PolicySet) (Audit, error) {
	inputs, err := listAdmissionInputs(ctx, c, withRBAC, policySets)
	if err != nil {
		return Audit{}, err
	}
	loaded, err := loadSimulators(policySets)
	if err != nil {
		return Audit{}, err
	}
	return readObjects(ctx, c, func(kind schema.GroupVersionKind) bool {
		return kube.HasPodSpec(kind.GroupKind()) || slices.ContainsFunc(loaded, func(policies *simulator.Simulator) bool {
			return policies.MatchesKind(kind)
		}) ||
			slices.ContainsFunc(policySets, func(policySet PolicySet) bool {
				return slices.ContainsFunc(policySet.Policies, func(policy *manifest.Object) bool { return mayMatchKind(c, policy, kind) })
			})
	}, inputs, namespace)
}

func loadSimulators(policySets []PolicySet) (loaded []*simulator.Simulator, err error) {
	loaded = make([]*simulator.Simulator, len(policySets))
	for i, policySet := range policySets {
		if loaded[i], err = new(simulator.Loader).Load(simulator.Options{Policies: policySet.Policies,
			Library: offline.NewLibraryBuilder(policySet.Settings)}); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// ReadAdmissionDependencies reads the objects that policySets and the API server need to admit a new object.
func ReadAdmissionDependencies(ctx context.Context, c *cluster.Client, withRBAC bool, policySets ...PolicySet) ([]*manifest.Object, error) {
	inputs, err := listAdmissionInputs(ctx, c, withRBAC, policySets)
	if err != nil {
		return nil, err
	}
	return c.Read(ctx, append(inputs, newInputs(cluster.CRDKind, cluster.NewKind("storage.k8s.io/v1", "StorageClass"),
		cluster.NewKind("networking.k8s.io/v1", "IngressClass"))...))
}

func listAdmissionInputs(ctx context.Context, c *cluster.Client, withRBAC bool, policySets []PolicySet) ([]pack.Input, error) {
	inputs := newInputs(apiserver.PodInputs...)
	for _, name := range []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"} {
		if withRBAC {
			inputs = append(inputs, pack.Input{Kind: rbacv1.SchemeGroupVersion.WithKind(name)})
		}
	}
	synced, err := listInventoryInputs(ctx, c, policySets)
	inputs = append(inputs, synced...)
	for _, policySet := range policySets {
		for _, policy := range policySet.Policies {
			if kind := getSpec(policy).Field("paramKind"); kind.Value != nil {
				inputs = append(inputs, pack.Input{Kind: cluster.NewKind(kind.GetString("apiVersion"), kind.GetString("kind"))})
			}
		}
	}
	return inputs, err
}

func getSpec(policy *manifest.Object) manifest.Document {
	return manifest.Document{Value: policy.Object}.Field("spec")
}

// mayMatchKind reports whether policy, a mutator or a native policy, can match an object of kind.
func mayMatchKind(c *cluster.Client, policy *manifest.Object, kind schema.GroupVersionKind) bool {
	matchesRule := func(rules manifest.Document, groups, field, name string) bool {
		return slices.ContainsFunc(rules.Items(), func(rule manifest.Document) bool {
			return matchesName(rule.Field(groups), kind.Group) && matchesName(rule.Field(field), name)
		})
	}
	switch spec := getSpec(policy); {
	case policy.GetKind() == "AssignMetadata":
		return spec.Field("match", "kinds").Value == nil || matchesRule(spec.Field("match", "kinds"), "apiGroups", "kinds", kind.Kind)
	case cluster.IsMutator(policy):
		return matchesRule(spec.Field("applyTo"), "groups", "kinds", kind.Kind)
	case spec.Field("matchConstraints").Value != nil:
		mapping, err := c.Kube.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		return err == nil && matchesRule(spec.Field("matchConstraints", "resourceRules"), "apiGroups", "resources",
			mapping.Resource.Resource)
	}
	return false
}

// matchesName reports whether list contains name or a wildcard. As in Gatekeeper, an empty list matches every name.
func matchesName(list manifest.Document, name string) bool {
	values, _ := list.Value.([]any)
	return len(values) == 0 || slices.ContainsFunc(values, func(value any) bool { return value == name || value == "*" || value == "*/*" })
}
