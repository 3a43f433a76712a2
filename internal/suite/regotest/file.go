package regotest

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// File is a parsed Rego file.
type File struct {
	Path, Text string
	Module     *ast.Module

	hasTests bool
}

func readFile(path string) (*File, error) {
	data, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}
	file := &File{Path: filepath.Clean(path), Text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	file.Module, err = parseEitherVersion(file.Path, file.Text)
	if err != nil {
		return nil, err
	}
	file.hasTests = slices.ContainsFunc(file.Module.Rules, func(rule *ast.Rule) bool { return regoengine.GetTestName(rule) != "" })
	return file, nil
}

// IsRegoPath reports whether path has the extension .rego, in any case.
func IsRegoPath(path string) bool { return strings.EqualFold(filepath.Ext(path), ".rego") }

func isTestPath(path string) bool { return strings.HasSuffix(strings.ToLower(path), "_test.rego") }

// parseEitherVersion parses text as Rego v1, then as v0. If both fail, it returns the error with the later line.
func parseEitherVersion(path, text string) (*ast.Module, error) {
	var lastError *manifest.Error
	for _, version := range []ast.RegoVersion{ast.RegoV1, ast.RegoV0} {
		module, err := ast.ParseModuleWithOpts(path, text, ast.ParserOptions{RegoVersion: version, Capabilities: regoengine.Capabilities()})
		if err == nil {
			return module, nil
		}
		if parseError := locateError(path, err); lastError == nil || parseError.Origin.Line > lastError.Origin.Line {
			lastError = parseError
		}
	}
	return nil, lastError
}

func locateError(path string, err error) *manifest.Error {
	if regoErrors, _ := errors.AsType[ast.Errors](err); len(regoErrors) > 0 && regoErrors[0].Location != nil {
		origin := manifest.Origin{File: regoErrors[0].Location.File, Line: regoErrors[0].Location.Row}
		return &manifest.Error{Origin: origin, Err: errors.New(regoErrors[0].Code + ": " + regoErrors[0].Message)}
	}
	return &manifest.Error{Origin: manifest.Origin{File: path}, Err: err}
}

// dataPath is the constant prefix of a reference under data.
type dataPath []string

func newDataPath(ref ast.Ref) (path dataPath) {
	for _, term := range ref[1:] {
		name, isConstant := term.Value.(ast.String)
		if !isConstant {
			break
		}
		path = append(path, string(name))
	}
	return path
}

func (p dataPath) key() string { return strings.Join(p, "\x00") }

func (p dataPath) hasPrefix(prefix dataPath) bool {
	return len(prefix) <= len(p) && slices.Equal(p[:len(prefix)], prefix)
}

// listReferences returns the paths that f refers to under data, and the path in f's package of each unqualified name.
func (f *File) listReferences() (data, names []dataPath) {
	imports := map[ast.Value]ast.Ref{ast.DefaultRootDocument.Value: ast.DefaultRootRef}
	for _, imported := range f.Module.Imports {
		if ref, ok := imported.Path.Value.(ast.Ref); ok && ref.HasPrefix(ast.DefaultRootRef) {
			imports[imported.Name()] = ref
		}
	}
	seen := map[string]bool{}
	var local ast.VarSet
	addReference := func(ref ast.Ref) {
		if name, _ := ref[0].Value.(ast.Var); local.Contains(name) {
			return
		}
		list, fullRef := &names, f.Module.Package.Path.Extend(ref)
		if imported, found := imports[ref[0].Value]; found {
			list, fullRef = &data, imported.Concat(ref[1:])
		}
		if path := newDataPath(fullRef); len(path) > 0 && !seen[path.key()] {
			seen[path.key()] = true
			*list = append(*list, path)
		}
	}
	var visitor *ast.GenericVisitor
	visitor = ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case ast.Var:
			addReference(ast.Ref{ast.NewTerm(node)})
		case ast.Ref:
			if _, isVariable := node[0].Value.(ast.Var); !isVariable {
				return false
			}
			addReference(node)
			visitor.Walk(ast.Args(node[1:]))
			return true
		}
		return false
	})
	for _, rule := range f.Module.Rules {
		local = findDeclaredVars(rule)
		visitor.Walk(rule)
	}
	return data, names
}

// findDeclaredVars returns rule's arguments, and the variables that it declares outside any comprehension.
func findDeclaredVars(rule *ast.Rule) ast.VarSet {
	declared := rule.Head.Args.Vars()
	for _, expression := range rule.Body {
		if expression.IsAssignment() {
			declared.Update(expression.Operand(0).Vars())
		}
		if some, ok := expression.Terms.(*ast.SomeDecl); ok {
			symbols := some.Symbols
			if in, isCall := symbols[0].Value.(ast.Call); isCall {
				symbols = in[1 : len(in)-1]
			}
			declared.Update(ast.Args(symbols).Vars())
		}
	}
	return declared
}

// ruleIndex maps a path under data to the files that define a rule at that path, or below it.
type ruleIndex struct{ byPath, byPrefix map[string][]*File }

func newRuleIndex(files []*File) ruleIndex {
	index := ruleIndex{map[string][]*File{}, map[string][]*File{}}
	for _, file := range files {
		index.add(file)
	}
	return index
}

func (index ruleIndex) add(file *File) {
	for _, rule := range file.Module.Rules {
		path := newDataPath(file.Module.Package.Path.Extend(rule.Head.Ref()))
		for i := range path {
			filesByKey, key := index.byPrefix, path[:i+1].key()
			if i == len(path)-1 {
				filesByKey = index.byPath
			}
			if files := filesByKey[key]; len(files) == 0 || files[len(files)-1] != file {
				filesByKey[key] = append(files, file)
			}
		}
	}
}

func (index ruleIndex) find(path dataPath) []*File {
	files := slices.Clone(index.byPrefix[path.key()])
	for i := range path {
		files = append(files, index.byPath[path[:i+1].key()]...)
	}
	return files
}
