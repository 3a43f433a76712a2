// Package kustomize finds kustomizations and builds them with kustomize's library, without network access, plugins or
// output on standard error.
package kustomize

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Kustomization is one kustomization file and its references.
type Kustomization struct {
	Path string

	// directory is the resolved directory of Path.
	directory string
	document  manifest.Document
	// errs prevent a build of this kustomization and of any that uses it.
	errs         []error
	dependencies []*Kustomization
	// files are the resolved paths of all the files that it names. resources are those that it reads objects from.
	files, resources []string
}

// Index loads each kustomization once. It is not safe for concurrent use.
type Index struct {
	byDirectory map[string]*Kustomization
	parser      *manifest.Parser
}

// NewIndex returns an empty Index that reads files with parser.
func NewIndex(parser *manifest.Parser) *Index { return &Index{map[string]*Kustomization{}, parser} }

// IsKustomizationPath reports whether the file name of path is one that kustomize recognizes.
func IsKustomizationPath(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// Load returns the kustomization in directory, or nil if there is none.
func (index *Index) Load(directory string) *Kustomization {
	resolved := fileutil.ResolvePath(directory)
	if k, isLoaded := index.byDirectory[resolved]; isLoaded {
		return k
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		k := &Kustomization{Path: filepath.Join(directory, name), directory: resolved}
		if !isFile(k.Path) {
			continue
		}
		switch documents, err := index.parser.ParseFile(k.Path, manifest.Kubectl); {
		case err != nil:
			k.errs = append(k.errs, err)
		case len(documents) == 0:
			k.document.Origin = manifest.Origin{File: k.Path, Line: 1}
		case !isKustomizationDocument(documents[0]):
			continue
		default:
			k.document = documents[0]
		}
		index.byDirectory[resolved] = k
		k.collectNamedFiles(index, k.document.Value)
		k.resolveEntries(index)
		return k
	}
	return nil
}

// isKustomizationDocument distinguishes kustomize's file from an object with that file name, such as Flux's
// Kustomization.
func isKustomizationDocument(document manifest.Document) bool {
	version := document.GetString("apiVersion")
	return strings.HasPrefix(version, "kustomize.config.k8s.io/") || version == "" || document.Field("spec").Value == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// collectNamedFiles adds to k.files each string in value that is the path of a file, because many fields can name one.
// It checks every other string, which may be an inline patch, against the alias limits.
func (k *Kustomization) collectNamedFiles(index *Index, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			k.collectNamedFiles(index, value[key])
		}
	case []any:
		for _, item := range value {
			k.collectNamedFiles(index, item)
		}
	case string:
		// A generator's file may be written as key=path.
		if path := filepath.Join(k.directory, value[strings.Index(value, "=")+1:]); isFile(path) {
			k.files = append(k.files, fileutil.ResolvePath(path))
		} else if _, err := index.parser.Parse(k.Path, []byte(value), manifest.Kubectl); errors.Is(err, manifest.ErrAliases) {
			k.errs = append(k.errs, k.document.Origin.Errorf("in a patch, %w", errors.Unwrap(err)))
		}
	}
}

var (
	// directoryFields are the only fields whose entries kustomize may clone. The last three also accept an inline
	// configuration.
	directoryFields = []string{"resources", "bases", "components", "generators", "transformers", "validators"}
	remoteEntry     = regexp.MustCompile(`(?i)^(git::|[a-z]+://|[a-z][a-z0-9-]*@|github\.com[/:])`)
)

const (
	manualBuildHint = "pipe in the output of `kustomize build`, and --exclude the overlay"
	needsNetwork    = "needs the network, which tenantgate does not use; " + manualBuildHint
)

func (k *Kustomization) resolveEntries(index *Index) {
	for _, field := range []string{"helmCharts", "helmChartInflationGenerator"} {
		if charts := k.document.Field(field); len(charts.Items()) > 0 {
			k.errs = append(k.errs, charts.Origin.Errorf("%s needs Helm, and tenantgate runs no other program; %s", field, manualBuildHint))
		}
	}
	for i, field := range directoryFields {
		isResourceField := i < 3
		for _, item := range k.document.Field(field).Items() {
			entry, _ := item.Value.(string)
			path := filepath.Join(k.directory, entry)
			if filepath.IsAbs(entry) {
				path = entry
			}
			switch info, err := os.Stat(path); {
			case entry == "":
			case err != nil && remoteEntry.MatchString(entry):
				k.errs = append(k.errs, item.Origin.Errorf("this entry %s", needsNetwork))
			case err != nil && isResourceField && strings.Contains(entry, ":"): // The entry may be an inline Secret, so it is not quoted.
				k.errs = append(k.errs, item.Origin.Errorf("the entry is not the path of an existing file or directory"))
			case err != nil && !strings.Contains(entry, ":"):
				k.errs = append(k.errs, item.Origin.Errorf("%s does not exist", entry))
			case err != nil:
			case !info.IsDir() && isResourceField:
				k.resources = append(k.resources, fileutil.ResolvePath(path))
			case info.IsDir():
				if dependency := index.Load(k.formatPath(path)); dependency != nil {
					k.dependencies = append(k.dependencies, dependency)
				} else {
					k.errs = append(k.errs, item.Origin.Errorf("the directory %s has no kustomization.yaml", entry))
				}
			}
		}
	}
}

// formatPath returns the resolved path relative to the working directory, or unchanged if k.Path is absolute.
func (k *Kustomization) formatPath(path string) string {
	if relative, err := filepath.Rel(fileutil.ResolvePath("."), path); err == nil && !filepath.IsAbs(k.Path) {
		return relative
	}
	return path
}

// IsComponent reports whether k has the kind Component.
func (k *Kustomization) IsComponent() bool {
	return k.document.GetString("kind") == types.ComponentKind
}

// ListTransitive returns k, followed by each kustomization that it uses directly or indirectly.
func (k *Kustomization) ListTransitive() []*Kustomization {
	closure := []*Kustomization{k}
	for i := 0; i < len(closure); i++ {
		for _, dependency := range closure[i].dependencies {
			if !slices.Contains(closure, dependency) {
				closure = append(closure, dependency)
			}
		}
	}
	return closure
}

// ListNamedFiles returns every file whose path is a string in k or in a kustomization that it uses.
func (k *Kustomization) ListNamedFiles() (paths []string) {
	for _, dependency := range k.ListTransitive() {
		paths = append(paths, dependency.files...)
	}
	return paths
}

// ContainsMatch reports whether kustomizationPattern matches the text of k or of a kustomization that it uses, or
// filePattern the text of a file that they name.
func (k *Kustomization) ContainsMatch(kustomizationPattern, filePattern *regexp.Regexp) bool {
	matches := func(pattern *regexp.Regexp, path string) bool {
		text, _ := manifest.ReadText(path)
		return pattern.Match(text)
	}
	return slices.ContainsFunc(k.ListTransitive(), func(dependency *Kustomization) bool {
		return matches(kustomizationPattern, dependency.Path) ||
			slices.ContainsFunc(dependency.files, func(path string) bool { return matches(filePattern, path) })
	})
}

// FindSkipReason returns why the nearest kustomization above the resolved path evidently does not use that file, or "".
// Such a file is often a partial object, which would be rejected for its missing fields.
func (index *Index) FindSkipReason(path string) string {
	for directory := filepath.Dir(path); directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		k := index.byDirectory[directory]
		if k == nil {
			continue
		}
		name := filepath.ToSlash(path[len(directory)+1:])
		text, _ := manifest.ReadText(k.Path)
		switch {
		case regexp.MustCompile(`(?m)^[ \t]*#[-# \t]*(path: )?(\./)?` + regexp.QuoteMeta(name) + `\s*$`).Match(text):
			return "commented out in " + k.Path
		case patchPath.MatchString(name):
			return "a patch that no kustomization uses"
		}
		break
	}
	return ""
}

var patchPath = regexp.MustCompile(`(^|[-_./])patch(es)?[-_./]`)
