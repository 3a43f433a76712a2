// Package regoengine compiles and evaluates the Rego of a ConstraintTemplate as Gatekeeper does, and caches the
// results. It is the only package that uses OPA's evaluator.
package regoengine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/frameworks/constraint/pkg/regorewriter"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// ExternalData declares the built-in function that Gatekeeper adds to Rego.
var ExternalData = &ast.Builtin{Name: "external_data", Decl: types.NewFunction(types.Args(types.A), types.A)}

// Capabilities returns OPA's capabilities, with external_data and without the built-in functions that can reach the
// network or the disk. A JSON Schema can, through $ref.
var Capabilities = sync.OnceValue(func() *ast.Capabilities {
	disabled := []*ast.Builtin{ast.HTTPSend, ast.NetLookupIPAddr, ast.JSONMatchSchema, ast.JSONSchemaVerify}
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(builtin *ast.Builtin) bool {
		return slices.Contains(disabled, builtin)
	})
	capabilities.Builtins = append(capabilities.Builtins, ExternalData)
	return capabilities
})

var (
	// InventoryRef is data.inventory.
	InventoryRef = ast.DefaultRootRef.Append(ast.StringTerm("inventory"))

	entryPackage   = ast.DefaultRootRef.Append(ast.StringTerm("template"))
	violationsRef  = entryPackage.Append(ast.StringTerm("violation"))
	violationVar   = ast.Var("violation")
	violationQuery = ast.NewBody(ast.NewExpr(ast.NewTerm(violationsRef.Append(ast.NewTerm(violationVar)))))
)

// Module is the source of one Rego module of a template.
type Module struct {
	// ID is the file name in the locations of the module's syntax tree.
	ID      string
	Text    string
	Version ast.RegoVersion
	// Origin is the location of Text in the template's file.
	Origin manifest.Origin
}

// Parse returns a new syntax tree. An error has the line in the template's file.
func (m Module) Parse() (*ast.Module, error) {
	options := ast.ParserOptions{RegoVersion: m.Version, Capabilities: Capabilities()}
	parsed, err := ast.ParseModuleWithOpts(m.ID, m.Text, options)
	if err != nil {
		return nil, locateError([]Module{m}, err)
	}
	return parsed, nil
}

// At returns the location of the module's row in the template's file.
func (m Module) At(row int) manifest.Origin {
	if m.Origin.Line == 0 {
		return m.Origin
	}
	return manifest.Origin{File: m.Origin.File, Line: m.Origin.TextLine() + row - 1}
}

// CompileOptions are the options of Compile. The zero value compiles as Gatekeeper does.
type CompileOptions struct {
	// EnablePrint keeps calls to print.
	EnablePrint bool
	// RemoveUnusedRules skips the library rules that the template does not name. It is for the built-in templates only.
	RemoveUnusedRules bool
}

// Program is a compiled template. It is safe for concurrent use.
type Program struct {
	compiler *ast.Compiler
	query    ast.Body
	// mentionsInventory is false if the program cannot read data.inventory.
	mentionsInventory bool
	getIndex          func() *programIndex
}

// Compile checks modules against Gatekeeper's rules for packages, imports and data, and compiles them. The first module
// is the entry point. A panic in OPA's compiler is returned as an error.
func Compile(modules []Module, options CompileOptions) (program *Program, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			program, err = nil, fmt.Errorf("OPA panicked while compiling the Rego: %v", cause)
		}
	}()
	trees, err := rewriteModules(modules, options)
	if err != nil {
		return nil, err
	}
	compiler := ast.NewCompiler().WithCapabilities(Capabilities()).WithEnablePrintStatements(options.EnablePrint)
	compiler.Compile(trees)
	if compiler.Failed() {
		return nil, locateError(modules, compiler.Errors)
	}
	query, err := compiler.QueryCompiler().Compile(violationQuery)
	if err != nil {
		return nil, fmt.Errorf("compile the query for violation: %w", err)
	}
	return &Program{
		compiler: compiler,
		query:    query,
		// Gatekeeper's rewriter rejects a reference to data that does not name lib or inventory.
		mentionsInventory: slices.ContainsFunc(modules, func(m Module) bool { return strings.Contains(m.Text, "inventory") }),
		getIndex:          sync.OnceValue(func() *programIndex { return newProgramIndex(compiler) }),
	}, nil
}

func rewriteModules(modules []Module, options CompileOptions) (map[string]*ast.Module, error) {
	rewriter, err := regorewriter.New(regorewriter.NewPackagePrefixer("libs"), []string{"data.lib"}, []string{"data.inventory"})
	if err != nil {
		return nil, err
	}
	trees := map[string]*ast.Module{}
	for i, module := range modules {
		tree, err := module.Parse()
		if err != nil {
			return nil, err
		}
		trees[module.ID] = tree
		switch {
		case i > 0:
			err = rewriter.AddLib(module.ID, tree)
		case slices.ContainsFunc(tree.Rules, func(rule *ast.Rule) bool { return rule.Head.Name == "violation" }):
			tree.Package.Path = entryPackage.Copy()
			err = rewriter.AddEntryPoint(module.ID, tree)
		default:
			err = errors.New("its Rego has no rule named violation")
		}
		if err != nil {
			return nil, err
		}
	}
	if options.RemoveUnusedRules {
		removeUnusedRules(trees)
	}
	_, err = rewriter.Rewrite()
	return trees, err
}

// locateError returns the first of OPA's errors, at its line in the template's file.
func locateError(modules []Module, err error) error {
	regoErrors, _ := errors.AsType[ast.Errors](err)
	for _, regoError := range regoErrors {
		for _, module := range modules {
			if regoError.Location != nil && regoError.Location.File == module.ID {
				return module.At(regoError.Location.Row).Errorf("%s: %s", regoError.Code, regoError.Message)
			}
		}
	}
	return err
}
