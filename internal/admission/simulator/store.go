package simulator

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// store turns the definitions of one variant into the objects that a cluster would store. Objects of the index's
// dependencies are mutated on loading, and all others when Rego first reads their kind.
type store struct {
	index      *objectIndex
	variant    variant
	newRequest func(*manifest.Object) (admission.Request, error)

	sim      *Simulator
	getReads func() map[admission.Name]constraints.InventoryReads
}

// loadVariant loads the Simulator in which v selects the definition of each object.
func (l *Loader) loadVariant(options Options, index *objectIndex, v variant) (*Simulator, error) {
	var definitions []definition
	var otherObjects []*manifest.Object
	for _, kind := range index.kinds {
		entry := index.byKind[kind]
		if index.dependencies[kind] == noRequests {
			otherObjects = append(otherObjects, slices.Concat(entry.existing, entry.input)...)
		} else {
			definitions = append(definitions, v.selectAll(entry.resolve().records)...)
		}
	}
	load := func() (*Simulator, error) {
		objects := make([]*manifest.Object, len(definitions), len(definitions)+len(otherObjects))
		for i, d := range definitions {
			objects[i] = d.getNamedObject()
		}
		s := &store{index: index, variant: v, newRequest: options.NewRequest}
		return l.loadPolicies(options, append(objects, otherObjects...), s)
	}
	sim, err := load()
	if len(options.Input) == 0 {
		return sim, err
	}
	// Namespaces are mutated first, because their labels select the mutators of other objects and are an input of the
	// library.
	for _, isNamespacePass := range []bool{true, false} {
		if err != nil {
			return nil, err
		}
		mutated := parallel.Each(definitions, func(d definition) definition {
			if d.isInput && d.Is(namespaceKind.Group, namespaceKind.Kind) == isNamespacePass {
				d.Object = sim.store.admitInput(d, false)
			}
			return d
		})
		if !slices.Equal(mutated, definitions) {
			definitions = mutated
			sim, err = load()
		}
	}
	return sim, err
}

// getNamedObject returns the object under the name that it is stored with.
func (d definition) getNamedObject() *manifest.Object {
	if d.generatedName == "" || d.GetName() != "" {
		return d.Object
	}
	named := d.CloneMetadata()
	named.SetName(d.generatedName)
	return named
}

// ListKinds returns the kinds that any constraint could read.
func (s *store) ListKinds() []schema.GroupKind {
	return slices.DeleteFunc(slices.Clone(s.index.kinds), func(kind schema.GroupKind) bool { return !s.isReadable(kind) })
}

// isReadable reports whether the Rego of any constraint could read objects of kind.
func (s *store) isReadable(kind schema.GroupKind) bool { return includesKind(s.getReads(), kind) }

func includesKind(readsByName map[admission.Name]constraints.InventoryReads, kind schema.GroupKind) bool {
	for _, reads := range readsByName {
		if reads.Includes(kind) {
			return true
		}
	}
	return false
}

// ListObjects returns the objects of kind as they are stored, in the version that Gatekeeper syncs.
func (s *store) ListObjects(kind schema.GroupKind) []*manifest.Object {
	sim, entry := s.sim, s.index.byKind[kind]
	syncedVersions := slices.DeleteFunc(slices.Clone(sim.syncedKinds), func(isSynced schema.GroupVersionKind) bool {
		return isSynced.GroupKind() != kind
	})
	if entry == nil || sim.isSynced != nil && len(syncedVersions) == 0 {
		return nil
	}
	var definitions []definition
	if s.index.dependencies[kind] == noRequests {
		definitions = s.variant.selectAll(entry.resolve().records)
	} else {
		// These have their mutations and aggregated rules already.
		for _, object := range sim.inventory.Objects {
			if object.Is(kind.Group, kind.Kind) {
				definitions = append(definitions, definition{Object: object})
			}
		}
	}
	return parallel.Each(definitions, func(d definition) *manifest.Object {
		if d.isInput {
			d.Object = s.admitInput(d, true)
		}
		return sim.convertToSynced(sim.applyDefaults(d.getNamedObject()), syncedVersions)
	})
}

// admitInput returns the input object d with the mutations of policies. If shouldPrepare, a new object also has the API
// server's defaults. On an error, it returns the object unchanged; the object's own request reports that error.
func (s *store) admitInput(d definition, shouldPrepare bool) (admitted *manifest.Object) {
	defer recoverWithObject(&admitted, d.Object)
	sim, ctx := s.sim, context.Background()
	request, err := s.newRequest(d.Object)
	if err != nil {
		return d.Object
	}
	usesServer := sim.server != nil && request.Point == admission.Webhook
	// Creation would drop the status of an object that was exported from a cluster.
	shouldPrepare = shouldPrepare && usesServer && (request.OldObject != nil || d.GetUID() == "")
	if !shouldPrepare && !sim.hasMutators {
		return request.Object
	}
	review, err := admission.NewReview(sim.inventory, request)
	if err != nil {
		return request.Object
	}
	review.GeneratedName = d.generatedName
	switch {
	case shouldPrepare:
		if call, err := sim.runUntilValidation(ctx, review); call != nil && err == nil && call.Attributes != nil {
			return restoreFields(review.Object, request.Object, creationTimestampPath)
		}
	case usesServer:
		_, _ = sim.runMutatingStages(ctx, review) // on an error, the verdict keeps the changes so far
	default:
		_ = sim.mutateWithoutServer(ctx, review)
	}
	return review.Verdict.Object
}

var creationTimestampPath = []string{"metadata", "creationTimestamp"}

// lifecyclePaths are the fields that a stored object can have and that creation drops or overwrites.
var lifecyclePaths = [][]string{
	{"status"}, {"spec", "ephemeralContainers"}, creationTimestampPath, {"metadata", "deletionTimestamp"},
	{"metadata", "deletionGracePeriodSeconds"}, {"metadata", "resourceVersion"}, {"metadata", "generation"},
	{"metadata", "managedFields"},
}

// applyDefaults returns object as the API server would have stored it, with no policy applied. It returns object
// itself without the API server, if it has a uid and so is stored already, or if it does not decode.
func (s *Simulator) applyDefaults(object *manifest.Object) (stored *manifest.Object) {
	if s.server == nil || object.GetUID() != "" {
		return object
	}
	defer recoverWithObject(&stored, object)
	ctx := context.Background()
	request, err := admission.NewRequest(admission.Webhook, object)
	if err != nil || object.IsAdmissionReview() {
		return object
	}
	review := &admission.Review{Request: request, Inventory: s.inventory, Verdict: &admission.Verdict{Object: object}}
	call, err := s.server.BeginCall(ctx, review)
	if err != nil || call.Attributes == nil {
		return object
	}
	// The plugins give a new Node only the not-ready taint, which a running one has lost.
	if !object.Is("", "Node") {
		call.Admit(ctx)
	}
	if err := prepareForStorage(ctx, call, ""); err != nil {
		return object
	}
	return restoreFields(review.Object, object, lifecyclePaths...)
}

// restoreFields copies to stored each of paths that original has, and returns stored. It first removes the
// creationTimestamp, which would differ between runs.
func restoreFields(stored, original *manifest.Object, paths ...[]string) *manifest.Object {
	unstructured.RemoveNestedField(stored.Object, creationTimestampPath...)
	for _, path := range paths {
		if value, _ := manifest.GetValue(original.Object, path); value != nil {
			_ = unstructured.SetNestedField(stored.Object, value, path...) // original has the same parents
		}
	}
	return stored
}

// recoverWithObject, when deferred, recovers from a panic and sets *result to fallback.
func recoverWithObject(result **manifest.Object, fallback *manifest.Object) {
	if recover() != nil {
		*result = fallback
	}
}

// convertToSynced returns object in the first served one of syncedVersions, unless it has one of them already.
func (s *Simulator) convertToSynced(object *manifest.Object, syncedVersions []schema.GroupVersionKind) *manifest.Object {
	if slices.Contains(syncedVersions, object.GroupVersionKind()) {
		return object
	}
	for _, version := range syncedVersions {
		if converted, err := s.server.ConvertVersion(object, version); err == nil {
			return converted
		}
	}
	return object
}

// findGeneratedName returns the name under which Rego finds object in the inventory, or "" if the object has a name
// of its own or Rego cannot find it.
func (s *store) findGeneratedName(object *manifest.Object) string {
	if object == nil || object.GetName() != "" || object.GetGenerateName() == "" {
		return ""
	}
	// A workload's Pod is not in the inventory, and looking for it would decode every Pod.
	if apiserver.HasSimulatedOwner(object) {
		return ""
	}
	kind := object.GroupVersionKind().GroupKind()
	entry := s.index.byKind[kind]
	if entry == nil || !s.isReadable(kind) {
		return ""
	}
	// The object of a table's case has the origin of the case.
	names, content := entry.resolve().generatedNames, encodeContent(object)
	return cmp.Or(names[instanceKey{content, object.Origin.String()}], names[instanceKey{content: content}])
}
