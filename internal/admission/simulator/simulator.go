// Package simulator evaluates admission requests against policies and an inventory. Every command uses it, so that they all
// give the same verdict.
package simulator

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	configv1alpha1 "github.com/open-policy-agent/gatekeeper/v3/apis/config/v1alpha1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/mutators"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Options configures a Simulator.
type Options struct {
	// Policies are the user's policies. If nil, Library provides the built-in ones.
	Policies []*manifest.Object
	// Library builds the built-in policies for the stored objects. They are covered by tests, so Load does not validate
	// them.
	Library func(stored []*manifest.Object) (Library, error)
	// WithLibrary runs the library in addition to Policies.
	WithLibrary bool
	// LibraryKinds are the kinds that Library reads. They matter only with Input or CompareDuplicates.
	LibraryKinds []schema.GroupKind
	// Objects are the cluster's existing objects. Of two with the same identity, the later is used.
	Objects []*manifest.Object
	// Input is applied to the cluster. Each object replaces any of its identity in Objects, and is stored with its
	// mutations whether or not a policy denies it.
	Input []manifest.Entry
	// NewRequest returns the request that applies an object of Input. It is required with Input.
	NewRequest func(*manifest.Object) (admission.Request, error)
	// CompareDuplicates means that order has no meaning within Input, or among the Objects that come from files.
	// Admit then returns an AmbiguousError for a verdict that depends on which definition of an object is stored.
	CompareDuplicates bool
	// Partial means that a Namespace absent from Objects and Input may still exist.
	Partial bool
	Engine  admission.Engine
	// Server enables the API server's stages, including native policies, in addition to Gatekeeper's.
	Server bool
}

// Library holds the built-in policies and their providers.
type Library struct {
	Policies  []*manifest.Object
	Providers map[string]admission.Provider
	// Notes explain why the policies may match nothing.
	Notes []string
	// NamespaceWarnings holds, by namespace, a probable misconfiguration that no policy denies.
	NamespaceWarnings map[string]admission.Violation
}

// Simulator evaluates requests against a fixed set of policies and objects.
type Simulator struct {
	Mutators    *mutators.Set
	Constraints *constraints.Set
	Native      *native.Set
	// Ignored describes each supplied policy that will never run, with the reason.
	Ignored           []string
	Notes             []string // limitations of the policies' input
	NamespaceWarnings map[string]admission.Violation

	excluder *process.Excluder
	webhooks *webhooks
	server   *apiserver.Server // nil unless Options.Server is set
	// routingServer stores no objects. It resolves the resource of a request when server is not used.
	routingServer *apiserver.Server
	// supportingObjects were supplied with the policies, and may be their parameters, roles or CRDs.
	supportingObjects []*manifest.Object
	inventory         *admission.Inventory
	// isSynced is nil if Rego reads the whole inventory.
	isSynced func(*manifest.Object) bool
	// syncedKinds are those that any SyncSet or Config names, whether or not isSynced is set.
	syncedKinds []schema.GroupVersionKind

	suppliedPolicies []*manifest.Object
	// generatedPolicies are the constraints that the API server enforces through a generated native policy.
	generatedPolicies           []admission.Name
	hasMutators, hasConstraints bool

	// store and variants are nil after WithInventory. variants is also nil without CompareDuplicates.
	store    *store
	variants *variantSet

	// getSecretIndex caches indexReadableSecrets.
	getSecretIndex func() *redact.Index
}

// Loader compiles each policy once, for any number of Simulators. The zero value is ready, and is safe for concurrent use.
type Loader struct {
	templates constraints.Compiler
	native    native.Compiler
	reads     constraints.ReadAnalyzer
}

// The API groups of Gatekeeper's policies.
const (
	templateGroup   = "templates.gatekeeper.sh"
	constraintGroup = "constraints.gatekeeper.sh"
	mutatorGroup    = "mutations.gatekeeper.sh"
	expansionGroup  = "expansion.gatekeeper.sh"
	configGroup     = "config.gatekeeper.sh"
)

// otherGroups is the key under which groupByAPIGroup lists objects that are not policies.
const otherGroups = "*"

// IsPolicy reports whether object is a constraint, a mutator, a native policy or a binding. Templates alone have no effect.
func IsPolicy(object *manifest.Object) bool {
	group := object.GroupVersionKind().Group
	return group == constraintGroup || group == mutatorGroup || native.IsPolicyOrBinding(object)
}

// Load returns the Simulator for options. It rejects any policy that a cluster would.
func (l *Loader) Load(options Options) (*Simulator, error) {
	index := newObjectIndex(options)
	sim, err := l.loadVariant(options, index, variant{})
	if err != nil {
		return nil, err
	}
	if options.CompareDuplicates {
		sim.variants = newVariantSet(sim.store, func(v variant) (*Simulator, error) { return l.loadVariant(options, index, v) })
	}
	return sim, nil
}

// loadPolicies returns a Simulator with the policies of options. The API server's stages and the library read objects. Rego
// reads objectStore, which loadPolicies binds to the result.
func (l *Loader) loadPolicies(options Options, objects []*manifest.Object, objectStore *store) (*Simulator, error) {
	stored, err := admission.ConvertToStored(objects)
	library, isTrusted := Library{Policies: options.Policies}, options.Policies == nil && options.Library != nil
	if err == nil && (isTrusted || options.WithLibrary) {
		library, err = options.Library(stored)
		library.Policies = append(library.Policies, options.Policies...)
	}
	if err != nil {
		return nil, err
	}
	hooks, err := loadWebhooks(options.Policies, stored)
	if err != nil {
		return nil, err
	}
	policies := removeIgnoredConfigs(library.Policies, hooks.namespace)
	byGroup, err := groupByAPIGroup(policies)
	if err != nil {
		return nil, err
	}
	sim := &Simulator{
		Native: &native.Set{}, Notes: library.Notes, NamespaceWarnings: library.NamespaceWarnings,
		excluder: process.New(), webhooks: hooks, suppliedPolicies: options.Policies,
		routingServer: apiserver.New(nil), hasConstraints: len(byGroup[constraintGroup]) > 0,
		hasMutators: len(byGroup[mutatorGroup]) > 0 || slices.ContainsFunc(policies, func(o *manifest.Object) bool {
			return o.Is(registrationv1.GroupName, native.Mutating)
		}),
	}
	sim.Constraints, err = l.templates.Load(byGroup[templateGroup], byGroup[constraintGroup], options.Engine, isTrusted)
	if err != nil {
		return nil, err
	}
	sim.Mutators, err = mutators.Load(byGroup[mutatorGroup], byGroup[expansionGroup], isTrusted)
	if err != nil {
		return nil, err
	}
	for _, object := range byGroup[configGroup] {
		var config configv1alpha1.Config
		if err := object.DecodeInto(&config); err != nil {
			return nil, err
		}
		sim.excluder.Add(config.Spec.Match)
	}
	if options.Server {
		if err := l.addServer(sim, byGroup, isTrusted); err != nil {
			return nil, err
		}
		sim.server.ManagesFields = slices.ContainsFunc(options.Policies, readsManagedFields)
		sim.restrictToSyncedKinds(options.Policies, slices.Concat(policies, stored))
		if err := checkSupportingObjects(sim.supportingObjects, findParameterKinds(options.Policies)); err != nil {
			return nil, err
		}
	}
	if !isTrusted {
		sim.recordIgnored(byGroup, options.Policies)
	}
	inventory := admission.NewInventory(stored)
	inventory.Partial, inventory.Providers, inventory.Lister = options.Partial, library.Providers, objectStore
	sim = sim.WithInventory(inventory)
	inventory.ApplyDefaults = sim.applyDefaults
	sim.store, objectStore.sim = objectStore, sim
	objectStore.getReads = sync.OnceValue(func() map[admission.Name]constraints.InventoryReads {
		return l.reads.FindReads(sim.Constraints)
	})
	return sim, nil
}

func (l *Loader) addServer(sim *Simulator, byGroup map[string][]*manifest.Object, isTrusted bool) (err error) {
	sim.Native, err = l.native.Load(byGroup[registrationv1.GroupName], isTrusted)
	if err != nil {
		return err
	}
	sim.supportingObjects, err = admission.ConvertToStored(parallel.Each(byGroup[otherGroups], (*manifest.Object).CloneMetadata))
	if err != nil {
		return err
	}
	kube.SetDefaultNamespace(sim.supportingObjects, "")
	sim.server = apiserver.New(nil)
	if isTrusted {
		return nil
	}
	for _, object := range slices.Concat(byGroup[templateGroup], byGroup[constraintGroup], byGroup[mutatorGroup], byGroup[expansionGroup]) {
		if err := cmp.Or(apiserver.CheckServed(object), checkName(object)); err != nil {
			return err
		}
	}
	for _, object := range byGroup[registrationv1.GroupName] {
		if err := apiserver.CheckServed(object); err != nil {
			return err
		}
	}
	excluded := sim.excluder.GetExcludedNamespaces(process.Webhook)
	generated, err := sim.Constraints.GenerateNativePolicies(sim.webhooks.buildMatchingConfig(), excluded)
	for i := 0; err == nil && i < len(generated); i++ {
		sim.supportingObjects = append(sim.supportingObjects, generated[i].Constraint)
		sim.generatedPolicies = append(sim.generatedPolicies, admission.GetPolicyName(generated[i].Constraint))
		err = l.native.AddGenerated(sim.Native, admission.GetPolicyName(generated[i].Constraint), generated[i].Policy, generated[i].Binding)
	}
	return err
}

// checkName validates the name of object against the API server's syntax and Gatekeeper's length limit.
func checkName(object *manifest.Object) error {
	messages := validation.IsDNS1123Subdomain(object.GetName())
	if len(object.GetName()) > validation.DNS1123LabelMaxLength {
		messages = append(messages, "Gatekeeper allows at most 63 characters")
	}
	if len(messages) > 0 {
		return object.Origin.At("metadata", "name").Errorf("%s: invalid metadata.name: %s", object.Title(), messages[0])
	}
	return nil
}

// WithInventory returns a copy of s that reads inventory.
func (s *Simulator) WithInventory(inventory *admission.Inventory) *Simulator {
	other := *s
	other.store, other.variants = nil, nil
	other.getSecretIndex = sync.OnceValue(other.indexReadableSecrets)
	other.inventory, other.Constraints = inventory, s.Constraints.WithInventory(inventory, s.isSynced)
	if s.server != nil {
		other.server = apiserver.New(slices.Concat(s.supportingObjects, inventory.Objects))
		other.server.ManagesFields = s.server.ManagesFields
	}
	return &other
}

// ListValidators returns the constraints and the ValidatingAdmissionPolicies.
func (s *Simulator) ListValidators() []admission.PolicyRef {
	return slices.Concat(s.Constraints.ListPolicies(), s.Native.ListValidators())
}

// BuildPod returns the Pod that workload would create, or nil if it is not a workload.
func (s *Simulator) BuildPod(workload *manifest.Object) *manifest.Object {
	pod := kube.BuildPod(workload)
	if pod == nil || s.server == nil {
		return pod
	}
	return apiserver.AddControllerFields(pod, workload)
}

// MatchesKind reports whether a constraint could match an object of kind, or an ExpansionTemplate expands it.
func (s *Simulator) MatchesKind(kind schema.GroupVersionKind) bool {
	return s.Constraints.MatchesKind(kind) || s.Mutators.ExpandsKind(kind)
}

// groupByAPIGroup groups the policies among objects by API group. It drops duplicates, and rejects two different policies
// with the same kind and name.
func groupByAPIGroup(objects []*manifest.Object) (map[string][]*manifest.Object, error) {
	byGroup := map[string][]*manifest.Object{}
	seen := map[admission.Name]*manifest.Object{}
	for _, object := range objects {
		group := object.GroupVersionKind().Group
		switch first := seen[admission.GetPolicyName(object)]; {
		case !IsPolicy(object) && group != templateGroup && group != expansionGroup && group != configGroup:
			byGroup[otherGroups] = append(byGroup[otherGroups], object)
		case first == nil:
			seen[admission.GetPolicyName(object)] = object
			byGroup[group] = append(byGroup[group], object)
		case !reflect.DeepEqual(first.Object["spec"], object.Object["spec"]):
			return nil, object.Origin.Errorf("%s is also defined, differently, at %s", object.Title(), first.Origin)
		}
	}
	return byGroup, nil
}
