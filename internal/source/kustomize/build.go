package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Output is the result of Build.
type Output struct {
	// Documents are the objects that kustomize produced, each with the origin of its source.
	Documents []manifest.Document
	// LocalConfigs are the resources that kustomize omits because of their local-config annotation.
	LocalConfigs []manifest.Origin
	// Files are the resolved paths of the files that were read. If the build failed, they include all that it names.
	Files  []string
	Errors []error
}

// Build runs kustomize on root.
func (index *Index) Build(root *Kustomization) Output {
	b := &build{
		FileSystem: filesys.MakeFsOnDisk(), root: root, index: index,
		resourceDocuments: map[string][]manifest.Document{}, sanitized: map[string]*types.Kustomization{},
	}
	if errs := b.readResources(); len(errs) > 0 {
		return Output{Files: root.ListNamedFiles(), Errors: errs}
	}
	documents, err := b.render()
	if err != nil {
		return Output{Files: append(b.readFiles, root.ListNamedFiles()...), Errors: []error{b.convertError(err)}}
	}
	output := Output{Documents: documents, Files: b.readFiles}
	for _, path := range slices.Sorted(maps.Keys(b.resourceDocuments)) {
		for _, document := range b.resourceDocuments[path] {
			value, found := manifest.GetValue(document.Value, []string{"metadata", "annotations", konfig.IgnoredByKustomizeAnnotation})
			if found && value != "false" && value != false {
				output.LocalConfigs = append(output.LocalConfigs, document.Origin)
			}
		}
	}
	return output
}

// build is the state of one call of Build, and the file system that the library reads.
type build struct {
	filesys.FileSystem
	root  *Kustomization
	index *Index

	// repository is the prefix of every readable path. It is "" outside a Git checkout.
	repository string
	// resourceDocuments are the documents of the resource files, by resolved path.
	resourceDocuments map[string][]manifest.Document
	// sanitized are the kustomizations that the library reads, by resolved directory.
	sanitized map[string]*types.Kustomization
	readFiles []string
	// readErr is the reason why ReadFile rejected a file. The library may report another error in its place.
	readErr error
}

// readResources parses the resource files. It returns the errors that have a line, which the library's errors lack.
func (b *build) readResources() (errs []error) {
	for directory := fileutil.ResolvePath(b.root.Path); directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if b.Exists(filepath.Join(directory, ".git")) {
			b.repository = directory + string(filepath.Separator)
		}
	}
	for _, k := range b.root.ListTransitive() {
		errs = append(errs, k.errs...)
		for _, path := range k.resources {
			err := b.checkReadable(path)
			if err == nil {
				b.resourceDocuments[path], err = b.index.parser.ParseFile(b.root.formatPath(path), manifest.Kubectl)
			}
			if err != nil {
				errs = append(errs, err)
			}
		}
	}
	return errs
}

func (b *build) checkReadable(path string) error {
	switch origin := b.root.document.Origin; {
	case !strings.HasPrefix(path, b.repository):
		return origin.Errorf("it reads %s, which is outside the Git repository", b.root.formatPath(path))
	case b.Exists(path) && !b.IsDir(path) && !isFile(path):
		return origin.Errorf("it reads %s, which is a pipe or a device, not a file", b.root.formatPath(path))
	}
	return nil
}

// ReadFile implements filesys.FileSystem. The library reads every local file through it.
func (b *build) ReadFile(path string) ([]byte, error) {
	directory := filepath.Dir(path)
	resolved := fileutil.ResolvePath(path)
	if err := b.checkReadable(resolved); err != nil {
		b.readErr = err
		return nil, err
	}
	if spec := b.sanitized[directory]; spec != nil && IsKustomizationPath(path) && isFile(path) {
		return json.Marshal(spec)
	}
	if _, isResource := b.resourceDocuments[resolved]; IsKustomizationPath(path) && !isResource {
		return nil, fmt.Errorf("%s is not a kustomization of this build", path) // It has not been sanitized.
	}
	text, err := manifest.ReadText(b.root.formatPath(resolved))
	if err != nil {
		return nil, err
	}
	b.readFiles = append(b.readFiles, resolved)
	if _, parsed := b.resourceDocuments[resolved]; !parsed {
		if _, err := b.index.parser.Parse(b.root.formatPath(resolved), text, manifest.Kubectl); errors.Is(err, manifest.ErrAliases) {
			b.readErr = err
			return nil, err
		}
	}
	return text, nil
}

// schemaMutex guards the library's OpenAPI schema, which is a package variable.
var schemaMutex sync.Mutex

// render runs the library and decodes its output. It returns a panic as an error.
func (b *build) render() (_ []manifest.Document, err error) {
	defer manifest.Origin{}.RecoverPanic(&err) // convertError adds the location.
	schemaMutex.Lock()
	defer schemaMutex.Unlock()
	if slices.ContainsFunc(b.root.ListTransitive(), func(k *Kustomization) bool { return k.document.Field("openapi").Value != nil }) {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	if err := b.sanitize(b.root); err != nil {
		return nil, err
	}
	output, err := b.runKustomizer(b.root.directory)
	if err != nil {
		return nil, err
	}
	return b.decodeOutput(output)
}

func (b *build) runKustomizer(directory string) (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions() // They disable plugins and Helm.
	if b.sanitized[directory].SortOptions != nil {
		options.Reorder = krusty.ReorderOptionUnspecified // Any other value logs a warning.
	}
	// Flux lets a kustomization name any file of its repository.
	options.LoadRestrictions = types.LoadRestrictionsNone
	return krusty.MakeKustomizer(options).Run(b, directory)
}

var (
	// errorPrefix matches the context that the library adds to a cause for each directory that leads to it.
	errorPrefix = regexp.MustCompile(
		`(?s)^.*(recursed accumulation of path '[^']*'|must resolve to a file'): (accumulating (resources|components): )?`)
	errorSuffix   = regexp.MustCompile("(?s) with config: `.*`|\n.*")
	secretPattern = regexp.MustCompile(`kind\W+Secret\b|secretGenerator|stringData`)
)

// convertError returns an error of render at the root kustomization, without Secret values or repeated context.
func (b *build) convertError(err error) error {
	located, _ := err.(*manifest.Error) //nolint:errorlint // Only an error that the library did not wrap is complete.
	origin := b.root.document.Origin
	switch {
	case b.readErr != nil:
		return b.readErr
	case located != nil && located.Origin.File != "":
		return err
	case strings.Contains(err.Error(), "external plugins disabled"), strings.Contains(err.Error(), "--enable-helm"):
		return origin.Errorf("it needs a plugin, and tenantgate runs no other program; %s", manualBuildHint)
	case b.root.ContainsMatch(secretPattern, secretPattern):
		// The library's errors quote patches, values and whole objects.
		return origin.Errorf("kustomize cannot build it, and its error may quote a Secret; run `kustomize build %s` to see",
			filepath.Dir(b.root.Path))
	}
	cause := errorSuffix.ReplaceAllString(errorPrefix.ReplaceAllString(err.Error(), ""), "")
	cause = strings.ReplaceAll(cause, fileutil.ResolvePath(".")+string(filepath.Separator), "")
	return origin.Errorf("kustomize cannot build it: %s", cause)
}
