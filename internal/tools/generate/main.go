// Command generate writes everything that is derived from rego/ and the
// admission tables. It runs in the repository's root.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"slices"

	"github.com/tenantgate/tenantgate/internal/command/render"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

func main() {
	log.SetFlags(0)
	replayDirectory := flag.String("replay", "", "write only the library, with every table's cases as gator suites, to this `directory`")
	flag.Parse()
	if err := generateFiles(context.Background(), *replayDirectory); err != nil {
		log.Fatal(err)
	}
}

func generateFiles(ctx context.Context, replayDirectory string) error {
	tree, err := buildTree(ctx, replayDirectory)
	if err != nil {
		return err
	}
	if _, err := tree.Write(ctx); err != nil || replayDirectory != "" {
		return err
	}
	pages, err := buildReferencePages()
	if err != nil {
		return err
	}
	var changes []fileutil.Change
	for path, page := range pages {
		changes = append(changes, fileutil.Change{Path: path, Content: page})
	}
	return fileutil.ApplyChanges(ctx, changes)
}

// buildTree returns the library for the example cluster, and the gator suites that test it.
func buildTree(ctx context.Context, replayDirectory string) (fileutil.Tree, error) {
	tree := fileutil.Tree{Root: cmp.Or(replayDirectory, "."), Directories: []string{"templates", "constraints", "assign", gatorDirectory}, Header: render.Header}
	example, err := manifest.Read([]string{"testdata/example"}, nil)
	if err != nil {
		return tree, err
	}
	library, err := pack.Build(packs.Catalog().DefaultSettings(), example.Objects)
	if err != nil {
		return tree, err
	}
	// Mesh policies would break a cluster without Istio.
	library.Items = slices.DeleteFunc(library.Items, func(item pack.Item) bool { return item.Stage == pack.StageRendered })
	if tree.Files, err = render.EncodeFiles(library.Items); err != nil {
		return tree, err
	}
	return tree, addGatorSuites(ctx, tree.Files, replayDirectory != "")
}
