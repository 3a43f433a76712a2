package pack

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Labels on every object of the library.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "tenantgate"
	Label          = "tenantgate.dev/pack"
)

// Pseudo pack names: Shared labels the objects that every pack needs, and Servers those that every server needs.
const (
	Shared  = "shared"
	Servers = "serve"
)

// BuildLabels returns the labels that identify an object as part of pack.
func BuildLabels(pack string) map[string]string {
	return map[string]string{ManagedByLabel: ManagedBy, Label: pack}
}

// GetPackName returns the pack in the labels of object, or "".
func GetPackName(object *manifest.Object) string { return object.GetLabels()[Label] }

// Library is the set of objects that the enabled packs install.
type Library struct {
	// Items are in apply order.
	Items []Item
	// Providers are offline implementations of the external data providers, by name.
	Providers map[string]func(keys []string) externaldata.Response
	// Problems block an install or a render, but not a check of manifests.
	Problems []error
	// Notes explain why a check of these manifests may evaluate nothing.
	Notes []string
	// NamespaceWarnings report suspected label errors, by namespace.
	NamespaceWarnings map[string]result.Violation
}

// Item is one object of the library.
type Item struct {
	Pack   string
	Stage  Stage
	Object *manifest.Object
	// Unused is true if no object on the cluster needs the item yet.
	Unused bool
}

// Path returns the file that render writes the item to. Items with the same name share a file.
func (i Item) Path() string {
	switch directory, name := stages[i.Stage].directory, i.Object.GetName()+".yaml"; directory {
	case "":
		return path.Join(i.Pack, i.Object.GetNamespace(), name)
	case Servers:
		return path.Join(directory, name)
	default:
		return path.Join(directory, i.Pack, name)
	}
}

// Objects returns the items' objects.
func (l *Library) Objects() []*manifest.Object {
	return mapSlice(l.Items, func(item Item) *manifest.Object { return item.Object })
}

// Inputs returns the objects to read from a live cluster and pass to Build. It may contain duplicates.
func (s *Settings) Inputs() []Input {
	inputs := []Input{{Kind: corev1.SchemeGroupVersion.WithKind("Namespace")}}
	for _, pack := range s.EnabledPacks() {
		inputs = append(inputs, pack.listSyncInputs()...)
		if pack.Inputs != nil {
			inputs = append(inputs, pack.Inputs(s)...)
		}
	}
	return inputs
}

// Builder is the state of one call of Build, as passed to the Build hook of a pack.
type Builder struct {
	*Library
	Settings *Settings
	// ClusterObjects are the objects that Settings.Inputs selects or, offline, the user's manifests.
	ClusterObjects []*manifest.Object
	// Values are the pack's settings, as passed to its constraints and native policies. The Build hook may add computed values.
	Values map[string]any

	pack          string
	warnOnlyKinds []string
	err           error
}

// Build returns the library for these settings and cluster objects.
func Build(settings *Settings, clusterObjects []*manifest.Object) (*Library, error) {
	library := &Library{Providers: map[string]func([]string) externaldata.Response{}, NamespaceWarnings: map[string]result.Violation{}}
	b := &Builder{Library: library, Settings: settings, ClusterObjects: clusterObjects, pack: Shared}
	record, err := settings.BuildRecord()
	b.recordError(err)
	b.Add(record)
	b.AddAt(StageFallbackPolicies, newLabelerRole())
	b.AddNative(StageFallbackPolicies, sharedLock, map[string]any{"strictestKind": settings.findStrictestKind(settings.EnabledPacks().Policies())})
	for _, pack := range settings.EnabledPacks() {
		b.pack, b.Values = pack.Name, maps.Clone(settings.sections[pack.Name])
		if pack.Build != nil {
			if err := pack.Build(b); err != nil {
				return nil, err
			}
		}
		for _, policy := range pack.Policies {
			b.Items = append(b.Items, Item{Pack: pack.Name, Stage: StageTemplates, Object: policy.template()})
			enforcement := settings.GetEnforcement(policy.Kind)
			if enforcement == Deny && slices.Contains(b.warnOnlyKinds, policy.Kind) {
				enforcement = Warn
			}
			b.Add(policy.buildConstraint(b.Values, enforcement, settings.buildExceptionParameters(policy)))
		}
		b.addSyncSet(pack)
		b.addLock(pack)
	}
	slices.SortStableFunc(b.Items, func(a, b Item) int { return cmp.Compare(a.Stage, b.Stage) })
	return b.Library, b.err
}

// SetWarnOnly downgrades the policy of kind from deny to warn, for when ClusterObjects are insufficient to evaluate it.
func (b *Builder) SetWarnOnly(kind string) { b.warnOnlyKinds = append(b.warnOnlyKinds, kind) }

// Add adds typed or unstructured objects whose apiVersion and kind are set, each at the stage of its kind.
func (b *Builder) Add(objects ...runtime.Object) { b.AddAt(StageUnspecified, objects...) }

// AddAt is like Add, but stage overrides the stage of each object's kind.
func (b *Builder) AddAt(stage Stage, objects ...runtime.Object) {
	converted, err := ParseObjects(b.pack, objects...)
	b.recordError(err)
	for _, object := range converted {
		item := Item{Pack: GetPackName(object), Stage: b.Settings.Catalog.GetStage(object), Object: object}
		if item.Stage == StageUnspecified {
			b.recordError(fmt.Errorf("the pack does not declare the kind %s", object.GetKind()))
		}
		if stage != StageUnspecified && stage != item.Stage {
			item.Stage = stage
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{stageLabel: stage.String()}))
		}
		object.Origin = manifest.Origin{File: item.Path()}
		b.Items = append(b.Items, item)
	}
}

func (b *Builder) recordError(err error) {
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("building the %s pack: %w", b.pack, err)
	}
}

// ParseObjects converts typed objects and adds the labels of pack. Existing labels take precedence.
func ParseObjects(pack string, typed ...runtime.Object) (objects []*manifest.Object, err error) {
	for _, typed := range typed {
		object, isConverted := typed.(*manifest.Object)
		if !isConverted {
			if object, err = manifest.FromTyped(typed); err != nil {
				return nil, err
			}
		}
		object.SetLabels(labels.Merge(BuildLabels(pack), object.GetLabels()))
		objects = append(objects, object)
	}
	return objects, nil
}
