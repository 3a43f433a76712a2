package source

import (
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/source/kustomize"
)

// buildOverlays builds each kustomization in files that no other uses, and returns the remaining plain files.
func (r Reader) buildOverlays(tree *Tree, files []fileutil.File) []fileutil.File {
	index := kustomize.NewIndex(r.Parser)
	var kustomizations []*kustomize.Kustomization
	files = slices.DeleteFunc(files, func(file fileutil.File) bool {
		if file.Err != nil || !kustomize.IsKustomizationPath(file.Path) {
			return false
		}
		k := index.Load(filepath.Dir(file.Path))
		if k != nil && !slices.Contains(kustomizations, k) {
			kustomizations = append(kustomizations, k)
		}
		return k != nil
	})
	if len(kustomizations) == 0 {
		return files
	}
	isDependency, isConsumed := map[*kustomize.Kustomization]bool{}, map[string]bool{}
	for _, k := range kustomizations {
		// One member of a cycle must be built, so that kustomize reports the cycle.
		if closure := k.ListTransitive(); !k.IsComponent() && !isDependency[k] {
			for _, dependency := range closure[1:] {
				isDependency[dependency] = true
			}
		}
	}
	for _, k := range kustomizations {
		var consumed []string
		switch {
		case isDependency[k]:
		case k.IsComponent():
			tree.addSkip(result.Notice{File: k.Path, Reason: "a kustomize Component that no kustomization here uses"})
			consumed = k.ListNamedFiles()
		default:
			consumed = r.buildOverlay(tree, index, k)
		}
		for _, path := range consumed {
			isConsumed[path] = true
		}
	}
	return slices.DeleteFunc(files, func(file fileutil.File) bool {
		if file.IsExplicit || file.Err != nil {
			return false
		}
		path := fileutil.ResolvePath(file.Path)
		if isConsumed[path] {
			return true
		}
		reason := index.FindSkipReason(path)
		if reason != "" {
			tree.Skipped = append(tree.Skipped, result.Notice{File: file.Path, Reason: reason + "; name the file to have it read"})
		}
		return reason != ""
	})
}

// gatekeeperPattern matches a kustomization that may refer to a remote policy, whose text is unavailable.
var gatekeeperPattern = regexp.MustCompile(`gatekeeper`)

// buildOverlay adds the output of k to tree, and returns the files that the build consumed.
func (r Reader) buildOverlay(tree *Tree, index *kustomize.Index, k *kustomize.Kustomization) []string {
	output := index.Build(k)
	for _, err := range output.Errors {
		r.addError(tree, err, r.OnlyPolicies && k.ContainsMatch(gatekeeperPattern, policyPattern))
	}
	for _, origin := range output.LocalConfigs {
		tree.addSkip(result.Notice{File: origin.File, Line: origin.Line, Reason: localConfigReason})
	}
	overlay := Overlay{Directory: filepath.Dir(k.Path)}
	for _, document := range output.Documents {
		if r.Exclude.Match(document.Origin.File) {
			tree.addSkip(result.Notice{File: document.Origin.File, Reason: result.Excluded})
			continue
		}
		document.Origin.Overlay = overlay.Directory
		objects, err := document.Objects()
		if err != nil {
			r.addError(tree, err, mayContainPolicy([]byte(document.GetString("apiVersion"))))
		}
		overlay.Objects = append(overlay.Objects, objects...)
	}
	if len(overlay.Objects) > 0 {
		tree.Overlays = append(tree.Overlays, overlay)
	}
	return output.Files
}

const localConfigReason = "kustomize omits an object with the annotation " + konfig.IgnoredByKustomizeAnnotation

// addSkip adds skip to t.Skipped unless it is already there.
func (t *Tree) addSkip(skip result.Notice) {
	if !slices.Contains(t.Skipped, skip) {
		t.Skipped = append(t.Skipped, skip)
	}
}
