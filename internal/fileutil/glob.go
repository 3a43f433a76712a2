package fileutil

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Globs select files and directories with the syntax of a .gitignore, without negation.
type Globs []glob

type glob struct{ directory, pattern string }

// NewGlobs compiles patterns relative to directory. A pattern with no slash before its end matches a name at any depth.
// Any other pattern matches a path relative to directory.
func NewGlobs(directory string, patterns []string) (Globs, error) {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	globs := make(Globs, len(patterns))
	for i, original := range patterns {
		pattern := strings.TrimRight(filepath.ToSlash(original), "/")
		if pattern == "" || pattern[0] == '!' || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%q is not a valid glob; expected a pattern such as vendor, *.tmpl.yaml or apps/**/test", original)
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		globs[i] = glob{directory, path.Clean(strings.TrimPrefix(strings.TrimPrefix(pattern, filepath.ToSlash(directory)+"/"), "/"))}
	}
	return globs, nil
}

// Match reports whether a glob matches file or one of its parent directories.
func (globs Globs) Match(file string) bool {
	return slices.ContainsFunc(globs, func(g glob) bool {
		absolute, _ := filepath.Abs(file)
		relative, err := filepath.Rel(g.directory, absolute)
		isInScope := func(name string) bool { return name != "." && (path.Base(name) != ".." || name == g.pattern) }
		for name := filepath.ToSlash(relative); err == nil && isInScope(name); name = path.Dir(name) {
			if doublestar.MatchUnvalidated(g.pattern, name) {
				return true
			}
		}
		return false
	})
}

// WithoutMatchesOf returns the globs that match none of paths.
func (globs Globs) WithoutMatchesOf(paths []string) Globs {
	return slices.DeleteFunc(slices.Clone(globs), func(g glob) bool { return slices.ContainsFunc(paths, Globs{g}.Match) })
}
