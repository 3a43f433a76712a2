package render

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/fileutil"
)

// kustomizationFile is the only one of kustomize's three file names that `kubectl apply -R -f` ignores.
const kustomizationFile = "Kustomization"

// addKustomizations adds to files a kustomization for each directory, and one for root that lists the directories.
// An empty directory gets one too, because Flux prunes nothing for a path that no longer exists.
func addKustomizations(files map[string][]byte, root string, directories []string) error {
	resources := map[string][]string{}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		directory, relativePath, _ := strings.Cut(file, "/")
		resources[directory] = append(resources[directory], relativePath)
	}
	for _, directory := range directories {
		if resources[directory] != nil || slices.Contains(stageDirectories, directory) || hasKustomization(filepath.Join(root, directory)) {
			resources[""] = append(resources[""], directory)
			resources[directory] = append([]string{}, resources[directory]...)
		}
	}
	for directory, paths := range resources {
		file := path.Join(directory, kustomizationFile)
		text, err := yaml.Marshal(map[string]any{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": paths})
		if err != nil {
			return fmt.Errorf("encoding %s: %w", file, err)
		}
		files[file] = append([]byte(Header), text...)
	}
	return nil
}

func hasKustomization(directory string) bool {
	text, _ := os.ReadFile(filepath.Join(directory, kustomizationFile)) // An unreadable file counts as not generated.
	return isGenerated(text)
}

// findUnlistedManifest returns a user's manifest under root that a GitOps tool would stop applying
// if root gained a kustomization, or "" if there is none.
func findUnlistedManifest(root string) string {
	if hasKustomization(root) {
		return ""
	}
	files, _ := fileutil.Find([]string{root}, ".yaml", ".yml", ".json") // A missing root contains no manifest.
	for _, file := range files {
		if text, err := os.ReadFile(file.Path); err == nil && !isGenerated(text) && filepath.Base(file.Path) != "tenantgate.yaml" {
			return file.Path
		}
	}
	return ""
}
