package regotest

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// Tree holds the Rego files of a run. Libraries keep copies of one package in many directories, so each directory is
// compiled separately, with the rules that it needs.
type Tree struct {
	// Paths are the Rego files under the run's paths. Set it before any method is called.
	Paths []string

	files     harness.Memo[string, *File]
	libraries harness.Memo[string, ruleIndex]

	indexOnce sync.Once
	rules     ruleIndex
	// testDirectories maps a directory to whether it contains tests.
	testDirectories map[string]bool
}

func (t *Tree) loadFile(path string) (*File, error) {
	return t.files.Get(toAbsolute(path), func() (*File, error) { return readFile(path) })
}

func toAbsolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

func (f *File) getDirectory() string { return filepath.Dir(toAbsolute(f.Path)) }

// loadValidFiles skips a file that fails to parse. The compiler then reports the rules that are missing.
func (t *Tree) loadValidFiles(paths []string) (files []*File) {
	for _, path := range paths {
		if file, err := t.loadFile(path); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// ListPolicyFiles returns the files of Paths that parse and whose names do not end in _test.rego.
func (t *Tree) ListPolicyFiles() []*File {
	return t.loadValidFiles(slices.DeleteFunc(slices.Clone(t.Paths), isTestPath))
}

func (t *Tree) indexRules() ruleIndex {
	t.indexOnce.Do(func() {
		files := t.loadValidFiles(t.Paths)
		t.rules, t.testDirectories = newRuleIndex(files), map[string]bool{}
		for _, file := range files {
			t.testDirectories[file.getDirectory()] = t.testDirectories[file.getDirectory()] || file.hasTests
		}
	})
	return t.rules
}

// isUsed reports whether a test file of the run refers to a rule of file.
func (t *Tree) isUsed(file *File) bool {
	rules := newRuleIndex([]*File{file})
	return slices.ContainsFunc(t.loadValidFiles(t.Paths), func(other *File) bool {
		data, names := other.listReferences()
		isDefinedInFile := func(path dataPath) bool { return rules.find(path) != nil }
		return other != file && other.hasTests && slices.ContainsFunc(append(data, names...), isDefinedInFile)
	})
}

// compilationUnit is a set of files that are compiled together.
type compilationUnit struct {
	files   []*File
	modules map[string]*ast.Module
	rules   ruleIndex
	// dataReferences are the paths under data that the files refer to.
	dataReferences []dataPath
}

func (u *compilationUnit) add(file *File) {
	if !slices.Contains(u.files, file) {
		u.files = append(u.files, file)
		u.modules[file.Path] = file.Module
		u.rules.add(file)
	}
}

// buildUnit returns the files of directory, and the files elsewhere that define the rules that they use. With
// includeOtherPolicies, an unqualified name may resolve to a rule of another policy in the same package.
func (t *Tree) buildUnit(directory string, includeOtherPolicies bool) (*compilationUnit, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	unit := &compilationUnit{modules: map[string]*ast.Module{}, rules: newRuleIndex(nil)}
	for _, entry := range entries {
		if IsRegoPath(entry.Name()) && !entry.IsDir() {
			file, err := t.loadFile(filepath.Join(directory, entry.Name()))
			if err != nil {
				return nil, err
			}
			unit.add(file)
		}
	}
	indexes := append(t.indexParentLibraries(directory), t.indexRules())
	for i := 0; i < len(unit.files); i++ {
		data, names := unit.files[i].listReferences()
		unit.dataReferences = append(unit.dataReferences, data...)
		for n, path := range append(data, names...) {
			var candidates []*File
			for _, index := range indexes {
				candidates = append(candidates, index.find(path)...)
			}
			if n >= len(data) && !includeOtherPolicies {
				candidates = slices.DeleteFunc(candidates, func(file *File) bool { return t.isOtherPolicy(unit.files[i], file) })
			}
			t.addNearestFiles(unit, toAbsolute(directory), path, candidates)
		}
	}
	return unit, nil
}

// isOtherPolicy reports whether file, which is in referrer's package, may belong to another policy: it is in an
// unrelated directory, or in a subdirectory that has tests.
func (t *Tree) isOtherPolicy(referrer, file *File) bool {
	isAncestor := countParentSteps(file.getDirectory(), referrer.getDirectory()) == 0
	isDescendant := countParentSteps(referrer.getDirectory(), file.getDirectory()) == 0
	return !isAncestor && (!isDescendant || t.testDirectories[file.getDirectory()])
}

// addNearestFiles adds to unit the candidates that define path, taking each package from the nearest directory. Only
// directories without tests can be parts of one package. Two with tests hold copies or different policies.
func (t *Tree) addNearestFiles(unit *compilationUnit, directory string, path dataPath, candidates []*File) {
	candidates = slices.DeleteFunc(candidates, func(file *File) bool { return slices.Contains(unit.files, file) })
	slices.SortStableFunc(candidates, func(a, b *File) int {
		return cmp.Compare(countParentSteps(directory, a.getDirectory()), countParentSteps(directory, b.getDirectory()))
	})
	for _, file := range candidates {
		isOtherPackage := func(other *File) bool { return !other.Module.Package.Equal(file.Module.Package) }
		includedFiles := slices.DeleteFunc(unit.rules.find(path), isOtherPackage)
		if len(includedFiles) == 0 || t.isSamePolicy(directory, includedFiles, file) {
			unit.add(file)
		}
	}
}

// isSamePolicy reports whether file defines more rules of the policy in includedFiles, for the tests in directory.
func (t *Tree) isSamePolicy(directory string, includedFiles []*File, file *File) bool {
	if slices.ContainsFunc(includedFiles, func(other *File) bool { return other.conflictsWith(file) }) {
		return false
	}
	includedDirectory, fileDirectory := includedFiles[0].getDirectory(), file.getDirectory()
	switch {
	case slices.ContainsFunc(includedFiles, func(other *File) bool { return other.getDirectory() == fileDirectory }):
		return true
	case t.testDirectories[fileDirectory] || includedDirectory != directory && t.testDirectories[includedDirectory]:
		return false
	case includedDirectory == directory:
		return countParentSteps(directory, fileDirectory) == 0 || countParentSteps(fileDirectory, directory) == 0
	}
	return countParentSteps(directory, fileDirectory) == countParentSteps(directory, includedDirectory)
}

// conflictsWith reports whether f and other, which are in one package, are copies or cannot be compiled together.
func (f *File) conflictsWith(other *File) bool {
	return f.Text == other.Text || slices.ContainsFunc(f.Module.Rules, func(a *ast.Rule) bool {
		return slices.ContainsFunc(other.Module.Rules, func(b *ast.Rule) bool {
			return a.Head.Ref().Equal(b.Head.Ref()) && (a.Default && b.Default || isConstant(a) && isConstant(b))
		})
	})
}

func isConstant(rule *ast.Rule) bool {
	return !rule.Default && rule.Head.Key == nil && len(rule.Head.Args) == 0 && rule.Body.String() == "true"
}

// countParentSteps returns the number of ".." elements in the relative path between the directories from and to.
func countParentSteps(from, to string) int {
	relative, _ := filepath.Rel(from, to)
	return len(slices.DeleteFunc(strings.Split(filepath.ToSlash(relative), "/"), func(part string) bool { return part != ".." }))
}

// indexParentLibraries returns an index for the lib subdirectory of directory and of each parent, up to the project
// root. A run of one policy's tests does not include them in its paths.
func (t *Tree) indexParentLibraries(directory string) []ruleIndex {
	var indexes []ruleIndex
	for {
		index, _ := t.libraries.Get(toAbsolute(directory), func() (ruleIndex, error) {
			found, _ := fileutil.Find([]string{filepath.Join(directory, "lib")}, ".rego")
			paths := make([]string, len(found))
			for i, file := range found {
				paths[i] = file.Path
			}
			return newRuleIndex(t.loadValidFiles(paths)), nil
		})
		indexes = append(indexes, index)
		if isProjectRoot(directory) {
			return indexes
		}
		directory = filepath.Join(directory, "..")
	}
}

// isProjectRoot reports whether directory is the root of a Git repository, or at most one level below the file system's
// root.
func isProjectRoot(directory string) bool {
	path := toAbsolute(directory)
	_, err := os.Stat(filepath.Join(directory, ".git"))
	return err == nil || filepath.Dir(filepath.Dir(path)) == filepath.Dir(path)
}
