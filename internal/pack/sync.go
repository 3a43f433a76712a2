package pack

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

var crdKind = schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")

func (p *Pack) listSyncedKinds() (kinds []schema.GroupVersionKind) {
	for _, policy := range p.Policies {
		for _, kind := range policy.Sync {
			if !slices.Contains(kinds, schema.GroupVersionKind(kind)) {
				kinds = append(kinds, schema.GroupVersionKind(kind))
			}
		}
	}
	return kinds
}

// listSyncInputs returns the synced kinds, and the CRDs that determine which of them are served.
func (p *Pack) listSyncInputs() (inputs []Input) {
	for _, kind := range p.listSyncedKinds() {
		inputs = append(inputs, Input{Kind: kind})
		if resource, _ := meta.UnsafeGuessKindToResource(kind); !isBuiltIn(kind) {
			inputs = append(inputs, Input{Kind: crdKind, Name: resource.GroupResource().String()})
		}
	}
	return inputs
}

func isBuiltIn(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(kube.BuiltInKinds, func(builtIn kube.Kind) bool { return builtIn.Group == kind.Group && builtIn.Kind == kind.Kind })
}

// addSyncSet makes Gatekeeper cache the kinds that the policies of pack read. It omits a kind that the cluster is not
// known to serve, which Gatekeeper would retry continuously.
func (b *Builder) addSyncSet(pack *Pack) {
	var kinds []any
	for _, kind := range pack.listSyncedKinds() {
		provesServed := func(object *manifest.Object) bool {
			return object.GroupVersionKind() == kind || servesKind(object, kind)
		}
		if isBuiltIn(kind) || slices.ContainsFunc(b.ClusterObjects, provesServed) || slices.ContainsFunc(b.Objects(), provesServed) {
			kinds = append(kinds, map[string]any{"group": kind.Group, "version": kind.Version, "kind": kind.Kind})
		}
	}
	if len(kinds) > 0 {
		b.Add(manifest.New(map[string]any{
			"apiVersion": "syncset.gatekeeper.sh/v1alpha1",
			"kind":       "SyncSet",
			"metadata":   map[string]any{"name": "tenantgate-" + pack.Name},
			"spec":       map[string]any{"gvks": kinds},
		}))
	}
}

func servesKind(crd *manifest.Object, kind schema.GroupVersionKind) bool {
	if !crd.Is(crdKind.Group, crdKind.Kind) {
		return false
	}
	spec := manifest.Document{Value: crd.Object}.Field("spec")
	return spec.GetString("group") == kind.Group && spec.Field("names").GetString("kind") == kind.Kind &&
		slices.ContainsFunc(spec.Field("versions").Items(), func(version manifest.Document) bool {
			return version.GetString("name") == kind.Version && version.Field("served").Value == true
		})
}
