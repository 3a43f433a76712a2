package placement

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	mutationsv1 "github.com/open-policy-agent/gatekeeper/v3/apis/mutations/v1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/tester"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

type target struct {
	group, kind string
	podSpecPath string
	operations  []admissionregistrationv1.OperationType
}

var createAndUpdate = []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update}

var targets = []target{
	// A Pod's nodeSelector is immutable, so injecting it on UPDATE would block every update of an older pod.
	{"", "Pod", "spec", []admissionregistrationv1.OperationType{admissionregistrationv1.Create}},
	// Without placement, a DaemonSet creates a Pending pod for every node of every other pool. UPDATE is included because
	// applying the DaemonSet again would remove a placement injected only on CREATE.
	{"apps", "DaemonSet", "spec.template.spec", createAndUpdate},
}

// BuildMutators returns the mutators that inject the selector and tolerations of pools into Pods and DaemonSets.
func (s Settings) BuildMutators(pools []string) []runtime.Object {
	if s.Mode == Lookup {
		pools = nil
	}
	// The provider would overwrite a pod's selector, so a pool with alsoAllowed entries is always static.
	pools = slices.Concat(pools, sets.List(sets.KeySet(s.AlsoAllowed).Delete(pools...)))
	mutators := []runtime.Object{s.buildAnnotationMutator()}
	for _, t := range targets {
		mutators = append(mutators, s.buildTolerationMutator(t))
		if s.Mode == Lookup {
			mutators = append(mutators, s.buildLookupMutators(t)...)
		}
		for _, pool := range pools {
			mutators = append(mutators, s.buildStaticMutator(t, pool))
		}
	}
	return mutators
}

func (s Settings) buildStaticMutator(t target, pool string) runtime.Object {
	selector := s.BuildTenantSelector()
	selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{s.PoolLabel: pool})
	mutator := s.buildAssign(t, t.formatStaticName(pool), selector, mutationsv1.AssignField{Value: &types.Anything{Value: pool}})
	// A mutator cannot test a value, so with alsoAllowed it sets only a missing selector, and the pin policy denies an invalid one.
	if len(s.AlsoAllowed[pool]) > 0 {
		mutator.Spec.Parameters.PathTests = []mutationsv1.PathTest{{SubPath: mutator.Spec.Location, Condition: tester.MustNotExist}}
	}
	return mutator
}

// buildLookupMutators returns a pair: the first writes the namespace name at the pool key, and the second has the
// provider replace it with the pool. Gatekeeper runs mutators in name order and "lookup" sorts before "pin", so a
// static mutator overrides a partially installed pair.
func (s Settings) buildLookupMutators(t target) []runtime.Object {
	providerField := newProviderField(types.FailurePolicyFail)
	if t.kind == "DaemonSet" {
		providerField = newProviderField(types.FailurePolicyIgnore) // see lookup.yaml
	}
	return []runtime.Object{
		s.buildAssign(t, t.formatName("lookup")+"-1-namespace", s.buildLookupSelector(), mutationsv1.AssignField{
			FromMetadata: &mutationsv1.FromMetadata{Field: unversioned.ObjNamespace},
		}),
		s.buildAssign(t, t.formatName("lookup")+"-2-pool", s.buildLookupSelector(), providerField),
	}
}

func newProviderField(onFailure types.ExternalDataFailurePolicy) mutationsv1.AssignField {
	return mutationsv1.AssignField{ExternalData: &mutationsv1.ExternalData{
		Provider: Provider, DataSource: types.DataSourceValueAtLocation, FailurePolicy: onFailure,
	}}
}

// GetInjectedPool returns the pool that a static mutator injects, or "" for any other object.
func GetInjectedPool(object *manifest.Object) string {
	if object.GetKind() != "Assign" {
		return ""
	}
	return manifest.Document{Value: object.Object}.Field("spec", "parameters", "assign").GetString("value")
}

// IsLookup reports whether object is either mutator of a lookup pair.
func IsLookup(object *manifest.Object) bool {
	return object.GetKind() == "Assign" && strings.HasPrefix(object.GetName(), "tenantgate-lookup-")
}

// UsesProvider reports whether object is the second mutator of a lookup pair.
func UsesProvider(object *manifest.Object) bool {
	return IsLookup(object) && strings.HasSuffix(object.GetName(), "-2-pool")
}

// BuildFailOpenMutator returns a variant of the second mutator of a lookup pair that is safe without the first: it
// skips a pod that selects no pool, and keeps a value that the provider cannot resolve.
func BuildFailOpenMutator(providerMutator *manifest.Object) (runtime.Object, error) {
	var mutator mutationsv1.Assign
	if err := providerMutator.DecodeInto(&mutator); err != nil {
		return nil, err
	}
	mutator.ObjectMeta = metav1.ObjectMeta{Name: mutator.Name}
	mutator.Spec.Parameters = mutationsv1.Parameters{
		PathTests: []mutationsv1.PathTest{{SubPath: mutator.Spec.Location, Condition: tester.MustExist}},
		Assign:    newProviderField(types.FailurePolicyIgnore),
	}
	return &mutator, nil
}

// QueryProvider returns a mutator that sends the field at location of the Pod namespace/name to the provider.
func QueryProvider(name, namespace, location string) runtime.Object {
	mutator := Settings{}.buildAssign(targets[0], name, nil, newProviderField(types.FailurePolicyFail))
	mutator.Spec.Match = match.Match{Name: wildcard.Wildcard(name), Namespaces: []wildcard.Wildcard{wildcard.Wildcard(namespace)}}
	mutator.Spec.Location = location
	return mutator
}

func (s Settings) buildAnnotationMutator() runtime.Object {
	name, keys := s.BuildPlacementAnnotation()
	return &mutationsv1.AssignMetadata{
		APIVersion: mutationsv1.GroupVersion.String(), Kind: "AssignMetadata", Name: "tenantgate-mark-daemonset",
		Spec: mutationsv1.AssignMetadataSpec{
			Match:      match.Match{NamespaceSelector: s.BuildPinnedSelector(), Kinds: []match.Kinds{{APIGroups: []string{"apps"}, Kinds: []string{"DaemonSet"}}}},
			Location:   fmt.Sprintf("metadata.annotations.%q", name),
			Parameters: mutationsv1.MetadataParameters{Assign: mutationsv1.AssignField{Value: &types.Anything{Value: keys}}},
		},
	}
}

func (s Settings) buildAssign(t target, name string, namespaces *metav1.LabelSelector, value mutationsv1.AssignField) *mutationsv1.Assign {
	return &mutationsv1.Assign{
		APIVersion: mutationsv1.GroupVersion.String(), Kind: "Assign", Name: name,
		Spec: mutationsv1.AssignSpec{
			ApplyTo:    t.buildApplyTo(),
			Match:      match.Match{NamespaceSelector: namespaces},
			Location:   fmt.Sprintf("%s.nodeSelector.%q", t.podSpecPath, s.PoolKey),
			Parameters: mutationsv1.Parameters{Assign: value},
		},
	}
}

// buildTolerationMutator returns one mutator for all pools; the selector excludes the other pools. It also matches
// Pod updates, because applying a Pod again replaces its tolerations and Kubernetes rejects their removal.
func (s Settings) buildTolerationMutator(t target) runtime.Object {
	t.operations = createAndUpdate
	var tolerations []any
	for _, key := range s.TaintKeys() {
		tolerations = append(tolerations, map[string]any{"key": key, "operator": "Exists"})
	}
	return &mutationsv1.ModifySet{
		APIVersion: mutationsv1.GroupVersion.String(), Kind: "ModifySet",
		// The pin policy denies the only update that this could make unsafe.
		Name: t.formatName("tolerate"), Annotations: map[string]string{pack.LintIgnore: "mutates-pod-updates"},
		Spec: mutationsv1.ModifySetSpec{
			ApplyTo:  t.buildApplyTo(),
			Match:    match.Match{NamespaceSelector: s.BuildPinnedSelector()},
			Location: t.podSpecPath + ".tolerations",
			Parameters: mutationsv1.ModifySetParameters{
				Operation: mutationsv1.MergeOp,
				Values:    mutationsv1.Values{FromList: tolerations},
			},
		},
	}
}

// BuildTenantSelector returns a selector for all tenant namespaces, pinned or not.
func (s Settings) BuildTenantSelector() *metav1.LabelSelector {
	if s.TenantValue == anyValue {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: s.TenantLabel, Operator: metav1.LabelSelectorOpExists}}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{s.TenantLabel: s.TenantValue}}
}

// BuildPinnedSelector returns a selector for the pinned namespaces.
func (s Settings) BuildPinnedSelector() *metav1.LabelSelector {
	return s.buildPinnedSelectorExcept(nil)
}

func (s Settings) buildLookupSelector() *metav1.LabelSelector {
	return s.buildPinnedSelectorExcept(slices.Sorted(maps.Keys(s.AlsoAllowed)))
}

func (s Settings) buildPinnedSelectorExcept(pools []string) *metav1.LabelSelector {
	selector := s.BuildTenantSelector()
	selector.MatchExpressions = append(selector.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: s.PoolLabel, Operator: metav1.LabelSelectorOpExists},
		metav1.LabelSelectorRequirement{Key: s.PoolLabel, Operator: metav1.LabelSelectorOpNotIn, Values: append([]string{""}, pools...)},
	)
	return selector
}

func (t target) formatName(purpose string) string {
	return "tenantgate-" + purpose + "-" + strings.ToLower(t.kind)
}

func (t target) formatStaticName(pool string) string {
	return t.formatName("pin") + "-" + formatNameSuffix(pool)
}

// PodMutatorName returns the name of the Assign that injects pool into Pods in static mode.
func PodMutatorName(pool string) string { return targets[0].formatStaticName(pool) }

func (t target) buildApplyTo() []match.MutationApplyTo {
	return []match.MutationApplyTo{{
		Groups: []string{t.group}, Versions: []string{"v1"}, Kinds: []string{t.kind},
		Operations: t.operations,
	}}
}

var invalidNameCharacter = regexp.MustCompile(`[^-a-z0-9]`)

// formatNameSuffix converts pool to the suffix of a mutator name of at most 63 characters. An altered pool name gets
// a dot and a hash, so it cannot collide with an unaltered one.
func formatNameSuffix(pool string) string {
	const maxLength, hashBytes = 63 - len("tenantgate-pin-daemonset-"), 6
	sanitized := invalidNameCharacter.ReplaceAllString(strings.ToLower(pool), "-")
	if sanitized == pool && len(sanitized) <= maxLength {
		return sanitized
	}
	sanitized = strings.TrimRight(sanitized[:min(len(sanitized), maxLength-1-2*hashBytes)], "-")
	hash := sha256.Sum256([]byte(pool))
	return fmt.Sprintf("%s.%x", sanitized, hash[:hashBytes])
}
