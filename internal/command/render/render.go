// Package render writes the library to a directory for kubectl or a GitOps tool.
package render

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

const mutatorPattern = "assign/*/*.yaml"

// stageDirectories are listed in apply order.
var stageDirectories = []string{"templates", pack.Servers, "assign", "constraints"}

// Options are the inputs of Run.
type Options struct {
	Catalog         pack.Catalog
	Request         pack.Request
	ClusterObjects  []*manifest.Object
	OutputDirectory string
	// Force writes the files despite breaking changes.
	Force bool
	// Applied means that the cluster has the previous render, so its transition mutators can be removed.
	Applied bool
}

// Result describes what Run did.
type Result struct {
	// Blockers are the breaking changes that prevented the render. If there are any, nothing was written.
	Blockers     []result.Finding
	FileCount    int
	RemovedPaths []string
	// HasTransition is true if TransitionDirectory contains mutators.
	HasTransition bool
	// UnlistedManifest, if not empty, is the user's manifest because of which no kustomization was written.
	UnlistedManifest string
}

// Run replaces the generated files in options.OutputDirectory, and leaves all other files unchanged.
// Settings that options.Request omits come from the previous render.
func Run(ctx context.Context, options Options) (Result, error) {
	root := options.OutputDirectory
	previousObjects, err := readPreviousObjects(root)
	if err != nil {
		return Result{}, err
	}
	previous, err := options.Catalog.ParseStoredSettings(previousObjects)
	if err != nil {
		return Result{}, err
	}
	settings := options.Request.ResolveSettings(options.Catalog, previous)
	settings.MigrateFrom(previous, options.ClusterObjects)
	if blockers := settings.FindBreakingChanges(previous, previousObjects, options.ClusterObjects); len(blockers) > 0 && !options.Force {
		return Result{Blockers: blockers}, nil
	}
	library, err := pack.Build(settings, options.ClusterObjects)
	if err == nil {
		err = errors.Join(library.Problems...)
	}
	if err != nil {
		return Result{}, err
	}
	files, err := EncodeFiles(library.Items)
	if err != nil {
		return Result{}, err
	}
	transitionFiles, err := options.buildTransitionFiles(previous, settings)
	if err != nil {
		return Result{}, err
	}
	maps.Copy(files, transitionFiles)
	directories := slices.Concat(stageDirectories, options.Catalog.Names())
	unlistedManifest := findUnlistedManifest(root)
	if unlistedManifest == "" {
		if err := addKustomizations(files, root, directories); err != nil {
			return Result{}, err
		}
	}
	outcome := Result{FileCount: len(files), HasTransition: len(transitionFiles) > 0, UnlistedManifest: unlistedManifest}
	tree := fileutil.Tree{Root: root, Directories: append(directories, kustomizationFile), Header: Header, Files: files}
	outcome.RemovedPaths, err = tree.Write(ctx)
	return outcome, err
}

// readPreviousObjects reads the objects under root that determine the previous settings, packs and controllers.
func readPreviousObjects(root string) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	for _, pattern := range []string{"constraints/*/*.yaml", "serve/*.yaml", mutatorPattern} {
		if pattern == mutatorPattern && slices.ContainsFunc(objects, pack.IsSettingsRecord) {
			break // There may be thousands of mutators, and the record makes them redundant.
		}
		files, err := readGeneratedFiles(root, pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range slices.Sorted(maps.Keys(files)) {
			input, err := manifest.Read([]string{filepath.Join(root, path)}, nil)
			if err != nil {
				return nil, err
			}
			objects = append(objects, input.Objects...)
		}
	}
	return objects, nil
}

// HasMutators reports whether the render in root contains mutators.
func HasMutators(root string) bool {
	paths, _ := fs.Glob(os.DirFS(root), mutatorPattern) // Glob fails only on a malformed pattern.
	return len(paths) > 0
}
