package simulator

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// objectIndex finds the definitions of each object in Options, one kind at a time. It depends on neither the policies nor
// the input order, and all variants share it.
type objectIndex struct {
	kinds  []schema.GroupKind // sorted
	byKind map[schema.GroupKind]*kindIndex
	// dependencies are the kinds that are read before Rego runs.
	dependencies      map[schema.GroupKind]dependencyScope
	compareDuplicates bool
}

// kindIndex holds the objects of one kind.
type kindIndex struct {
	existing, input []*manifest.Object
	// mayHavePending is true if resolve may have to decode objects. isResolved is true once resolve has run.
	mayHavePending bool
	isResolved     atomic.Bool
	resolve        func() *resolvedKind
}

// resolvedKind is the objects of one kind, grouped by identity.
type resolvedKind struct {
	records []*record
	// duplicates are the records with more than one definition.
	duplicates []*record
	// generatedNames has the name of each object with only a generateName.
	generatedNames map[instanceKey]string
}

// instanceKey identifies an unnamed object across repeated decoding. With an empty origin, it identifies any one of the
// objects with that content.
type instanceKey struct{ content, origin string }

// record is one object of the cluster, with every distinct definition that could be the stored one.
type record struct {
	// id is unique among the duplicates of an objectIndex, and is 0 for other records.
	id          uint64
	definitions []definition
}

// definition is an object as it appears in a file or a cluster, before admission.
type definition struct {
	*manifest.Object
	isInput bool
	// generatedName is set for an object with only a generateName.
	generatedName string
}

func newObjectIndex(options Options) *objectIndex {
	index := &objectIndex{
		byKind:            map[schema.GroupKind]*kindIndex{},
		dependencies:      findDependencies(options),
		compareDuplicates: options.CompareDuplicates,
	}
	for _, object := range options.Objects {
		entry := index.addKind(object.GroupVersionKind().GroupKind())
		entry.existing = append(entry.existing, object)
	}
	decoded, pending := manifest.Partition(options.Input)
	for _, object := range decoded {
		if !object.IsAdmissionReview() {
			entry := index.addKind(object.GroupVersionKind().GroupKind())
			entry.input = append(entry.input, object)
		}
	}
	if len(pending) > 0 {
		index.addKind(schema.GroupKind{Kind: "Pod"}).mayHavePending = true
		for _, workload := range kube.Workloads {
			index.addKind(schema.GroupKind{Group: workload.Group, Kind: workload.Kind}).mayHavePending = true
		}
	}
	index.kinds = slices.SortedFunc(maps.Keys(index.byKind), func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	getPendingKinds := sync.OnceValue(func() []schema.GroupKind {
		return parallel.Each(pending, (*manifest.Pending).PeekKind)
	})
	for kindPosition, kind := range index.kinds {
		entry := index.byKind[kind]
		entry.resolve = sync.OnceValue(func() *resolvedKind {
			input := entry.input
			if entry.mayHavePending {
				input = slices.Concat(input, decodePending(pending, getPendingKinds(), kind))
			}
			resolved := index.resolveObjects(entry.existing, input)
			for i, duplicate := range resolved.duplicates {
				duplicate.id = uint64(i)<<32 | uint64(kindPosition)
			}
			entry.isResolved.Store(true)
			return resolved
		})
	}
	return index
}

func (x *objectIndex) addKind(kind schema.GroupKind) *kindIndex {
	if x.byKind[kind] == nil {
		x.byKind[kind] = &kindIndex{}
	}
	return x.byKind[kind]
}

// decodePending decodes each pending[i] whose kinds[i] is kind. It skips one that does not decode, which fails the
// run when it is evaluated.
func decodePending(pending []*manifest.Pending, kinds []schema.GroupKind, kind schema.GroupKind) []*manifest.Object {
	var selected []*manifest.Pending
	for i, object := range pending {
		if kinds[i] == kind {
			selected = append(selected, object)
		}
	}
	return slices.DeleteFunc(parallel.Each(selected, func(p *manifest.Pending) *manifest.Object {
		object, err := p.Load()
		if err != nil {
			return nil
		}
		return object
	}), func(object *manifest.Object) bool { return object == nil })
}

// resolveObjects groups objects of one kind by identity, in the order of namespace and name.
func (x *objectIndex) resolveObjects(existing, input []*manifest.Object) *resolvedKind {
	type key struct{ namespace, name, prefix string }
	groups := map[key][]definition{}
	for i, object := range slices.Concat(existing, input) {
		k := key{namespace: object.GetNamespace(), name: object.GetName()}
		if k.name == "" {
			k.prefix = object.GetGenerateName()
		}
		groups[k] = append(groups[k], definition{Object: object, isInput: i >= len(existing)})
	}
	resolved := &resolvedKind{generatedNames: map[instanceKey]string{}}
	for _, k := range slices.SortedFunc(maps.Keys(groups), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.prefix, b.prefix))
	}) {
		if k.prefix != "" {
			resolved.addGenerated(groups[k])
			continue
		}
		selected := &record{definitions: x.selectDefinitions(groups[k])}
		resolved.records = append(resolved.records, selected)
		if len(selected.definitions) > 1 {
			resolved.duplicates = append(resolved.duplicates, selected)
		}
		// A cluster may have been read in several versions, and Rego looks an object up under one of them.
		for _, other := range groups[k] {
			if isOtherLiveVersion(other, selected.definitions[0]) {
				resolved.records = append(resolved.records, &record{definitions: []definition{other}})
			}
		}
	}
	return resolved
}

// isLive reports whether object was read from a cluster, which gives it a uid and an origin with no line.
func isLive(object *manifest.Object) bool { return object.Origin.Line == 0 && object.GetUID() != "" }

func isOtherLiveVersion(a, b definition) bool {
	return isLive(a.Object) && isLive(b.Object) && a.GetAPIVersion() != b.GetAPIVersion() && a.GetUID() == b.GetUID()
}

// selectDefinitions returns the definitions of one object that no other replaces. The input replaces the existing
// objects, and a file replaces what was read from a cluster.
func (x *objectIndex) selectDefinitions(definitions []definition) []definition {
	last := definitions[len(definitions)-1]
	if len(definitions) == 1 || !x.compareDuplicates {
		return []definition{last}
	}
	candidates := slices.DeleteFunc(slices.Clone(definitions), func(d definition) bool {
		return d.isInput != last.isInput || isLive(d.Object)
	})
	if len(candidates) == 0 {
		return []definition{last}
	}
	contents := sortByContent(candidates)
	return slices.CompactFunc(candidates, func(a, b definition) bool {
		return contents[a.Object] == contents[b.Object]
	})
}

// addGenerated adds definitions, which share a generateName, as separate objects with distinct names. The first input object
// gets the default name, as does a request for an object outside the inventory.
func (r *resolvedKind) addGenerated(definitions []definition) {
	contents := sortByContent(definitions)
	isInInput := map[string]bool{}
	var input, existing []definition
	for _, d := range definitions {
		if d.isInput {
			input = append(input, d)
			isInInput[contents[d.Object]] = true
		}
	}
	for _, d := range definitions {
		// One file may be given both as input and as inventory.
		if !isInInput[contents[d.Object]] {
			existing = append(existing, d)
		}
	}
	for ordinal, d := range slices.Concat(input, existing) {
		d.generatedName = admission.GenerateName(d.GetGenerateName())
		if ordinal > 0 || !d.isInput {
			suffix := strconv.FormatInt(int64(ordinal+1), 32) // no digit of base 32 is x
			d.generatedName = d.generatedName[:len(d.generatedName)-len(suffix)] + suffix
		}
		r.generatedNames[instanceKey{contents[d.Object], d.Origin.String()}] = d.generatedName
		r.generatedNames[instanceKey{content: contents[d.Object]}] = d.generatedName
		r.records = append(r.records, &record{definitions: []definition{d}})
	}
}

// sortByContent sorts definitions in an order that does not depend on the input's, and returns their encodings.
func sortByContent(definitions []definition) map[*manifest.Object]string {
	contents := make(map[*manifest.Object]string, len(definitions))
	for _, d := range definitions {
		contents[d.Object] = encodeContent(d.Object)
	}
	slices.SortFunc(definitions, func(a, b definition) int {
		return cmp.Or(cmp.Compare(contents[a.Object], contents[b.Object]), cmp.Compare(a.Origin.File, b.Origin.File),
			cmp.Compare(a.Origin.Line, b.Origin.Line), cmp.Compare(a.Origin.Overlay, b.Origin.Overlay))
	})
	return contents
}

// encodeContent returns object as JSON with sorted keys.
func encodeContent(object *manifest.Object) string {
	content, _ := json.Marshal(object.Object) // decoded manifests hold only JSON values
	return string(content)
}
