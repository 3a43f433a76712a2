package rego_test

import (
	"io/fs"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/policytest"
	"github.com/tenantgate/tenantgate/rego"
)

func TestLibrary(t *testing.T) {
	policytest.Options{MinCoverage: 100}.Run(t, ".", "../testdata")
}

// Coverage disables the memoization of rules that read only the inventory, which `check` uses.
func TestLibraryWithoutCoverage(t *testing.T) { policytest.Run(t, "../testdata") }

func TestCompilesStrictly(t *testing.T) {
	paths, err := fs.Glob(rego.Source, "*/*/*.rego")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d files: %v", len(paths), err)
	}
	modules := map[string]*ast.Module{}
	for _, path := range paths {
		text, err := fs.ReadFile(rego.Source, path)
		if err == nil {
			modules[path], err = ast.ParseModuleWithOpts(path, string(text), ast.ParserOptions{ProcessAnnotation: true})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	compiler := ast.NewCompiler().WithStrict(true).WithCapabilities(regoengine.Capabilities())
	if compiler.Compile(modules); compiler.Failed() {
		t.Error(compiler.Errors)
	}
}
