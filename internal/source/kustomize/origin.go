package kustomize

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// decodeOutput converts output to documents, each with the origin of its source.
func (b *build) decodeOutput(output resmap.ResMap) ([]manifest.Document, error) {
	keepOrigins := slices.ContainsFunc(b.root.document.Field("buildMetadata").Items(), func(item manifest.Document) bool {
		return item.Value == types.OriginAnnotations
	})
	var documents []manifest.Document
	for _, object := range output.Resources() {
		origin := b.findOrigin(object)
		if !keepOrigins {
			if err := object.SetOrigin(nil); err != nil {
				return nil, err
			}
		}
		encoded, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		parsed, err := manifest.Parse(origin.File, encoded, manifest.Kubectl)
		if err != nil {
			return nil, err
		}
		documents = append(documents, manifest.Document{Origin: origin, Value: parsed[0].Value})
	}
	return documents, nil
}

func (b *build) findOrigin(object *resource.Resource) manifest.Origin {
	directory := b.root.directory
	var files []string
	switch annotation, _ := object.GetOrigin(); {
	case annotation == nil || annotation.Path == "" && !strings.HasSuffix(annotation.ConfiguredBy.Kind, "Generator"):
		// A patch replaced the annotations.
		files = slices.Sorted(maps.Keys(b.resourceDocuments))
	case annotation.ConfiguredIn != "":
		return cmp.Or(b.index.Load(filepath.Join(directory, filepath.Dir(annotation.ConfiguredIn))), b.root).findGeneratorOrigin(object)
	default:
		files = []string{fileutil.ResolvePath(filepath.Join(directory, annotation.Path))}
	}
	// The annotation names only the file. Kustomize may add a prefix or suffix to a name, so the longest matching name
	// is used.
	origin, bestScore := b.root.document.Origin, -1
	for _, file := range files {
		for _, document := range b.resourceDocuments[file] {
			candidates, _ := document.LooseObjects()
			for _, candidate := range candidates {
				if score := scoreCandidate(candidate, object); score > bestScore {
					origin, bestScore = candidate.Origin, score
				}
			}
		}
	}
	return origin
}

// scoreCandidate returns a higher value the more likely candidate is the source of object, and -1 for another kind.
func scoreCandidate(candidate *manifest.Object, object *resource.Resource) int {
	switch {
	case candidate.GetKind() != object.GetKind():
		return -1
	case !strings.Contains(object.GetName(), candidate.GetName()):
		return 0
	case candidate.GetNamespace() == object.GetNamespace():
		return 2*len(candidate.GetName()) + 1
	}
	return 2 * len(candidate.GetName())
}

func (k *Kustomization) findGeneratorOrigin(object *resource.Resource) manifest.Origin {
	field := map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[object.GetKind()]
	for _, generator := range k.document.Field(field).Items() {
		if strings.Contains(object.GetName(), generator.GetString("name")) {
			return generator.Origin
		}
	}
	return k.document.Origin
}
