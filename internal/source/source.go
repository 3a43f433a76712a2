// Package source reads the objects that a repository deploys, from plain files and kustomizations. It reports each file
// that it skips, with the reason.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Reader holds the options for reading a repository.
type Reader struct {
	Stdin   io.Reader
	Exclude fileutil.Globs
	// Parser limits the aliases of all reads that share it. If it is nil, each Read uses a new one.
	Parser *manifest.Parser
	// Defers reports whether objects of a kind may stay manifest.Pending. It may be nil.
	Defers func(schema.GroupKind) bool
	// OnlyPolicies reports an error in a document that contains no policy as a skip.
	OnlyPolicies bool
}

// Tree is the result of Read.
type Tree struct {
	// Plain are the objects of the files that no kustomization uses.
	Plain    []manifest.Entry
	Overlays []Overlay
	result.Omissions
	// Unrendered are the skipped charts that may hold policies.
	Unrendered []result.Notice
}

// Overlay is the output of a kustomization that no other uses.
type Overlay struct {
	Directory string
	Objects   []*manifest.Object
}

// Objects returns the decoded objects of the plain files, followed by those of each overlay.
func (t *Tree) Objects() []*manifest.Object {
	objects, _ := manifest.Partition(t.Plain)
	for _, overlay := range t.Overlays {
		objects = append(objects, overlay.Objects...)
	}
	return objects
}

// Read reads the files and directories of paths. It records errors in the result, and continues with the other files.
func (r Reader) Read(paths []string) *Tree {
	tree := &Tree{}
	r.Parser = cmp.Or(r.Parser, &manifest.Parser{})
	files := fileutil.Search{Suffixes: append(slices.Clip(manifest.Suffixes), "kustomization"), Exclude: r.Exclude}.Find(paths)
	files = slices.DeleteFunc(files, func(file fileutil.File) bool {
		if file.Excluded {
			tree.Skipped = append(tree.Skipped, result.Notice{File: file.Path, Reason: result.Excluded})
		}
		return file.Excluded
	})
	files = r.skipCharts(tree, r.buildOverlays(tree, files))
	for i, parts := range r.Parser.ReadFiles(files, r.Stdin, r.Defers) {
		if parts == nil && !files[i].IsExplicit {
			tree.Skipped = append(tree.Skipped, result.Notice{File: files[i].Path, Reason: result.NoObject})
		}
		r.addParts(tree, parts)
	}
	return tree
}

const maxErrorsPerFile = 10

// addParts adds the entries and errors of one file to tree. Errors beyond maxErrorsPerFile are counted in one notice.
func (r Reader) addParts(tree *Tree, parts []manifest.Part) {
	limit := len(tree.Errors) + maxErrorsPerFile
	for _, part := range parts {
		tree.Plain = append(tree.Plain, part.Entries...)
		if part.Err != nil {
			r.addError(tree, part.Err, part.Text == nil || mayContainPolicy(part.Text))
		}
	}
	if excessCount := len(tree.Errors) - limit; excessCount > 1 {
		tree.Errors = tree.Errors[:limit+1]
		tree.Errors[limit].Reason = fmt.Sprintf("%d more documents have errors, from this line on", excessCount)
	}
}

// addError adds err to the errors of tree or, for an encrypted or irrelevant document, to its skipped files.
func (r Reader) addError(tree *Tree, err error, mayBePolicy bool) {
	notice, skip := result.NewNotice(err), errors.Is(err, manifest.ErrEncrypted)
	if r.OnlyPolicies {
		skip = !mayBePolicy
		if skip {
			notice.Reason = "it holds no policy (" + notice.Reason + ")"
		}
	}
	if !skip {
		tree.Errors = append(tree.Errors, notice)
	} else if last := len(tree.Skipped) - 1; last < 0 || tree.Skipped[last].File != notice.File {
		tree.Skipped = append(tree.Skipped, notice)
	}
}

// policyPattern matches the text of a policy even if it cannot be decoded or has a typo in its header. It also matches
// a zero byte, which indicates an encoding in which the other alternatives cannot match.
var policyPattern = regexp.MustCompile(`(gatekeeper\.sh|admissionregistration\.k8s\.io)/v\d|ConstraintTemplate|\x00|` +
	`(?m:^spec:\s+(match|enforcementAction|parameters|applyTo|location):)`)

func mayContainPolicy(text []byte) bool { return policyPattern.Match(text) }
