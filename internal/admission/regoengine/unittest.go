package regoengine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/tenantgate/tenantgate/internal/admission/limit"
)

// maxTracedDuration bounds the duration of a test that is traced. A trace holds every step with its variables, so
// that of a long test would not fit in memory.
const maxTracedDuration = time.Second

// GetTestName returns the prefix of rule's name that OPA runs as a test, or "" if rule is not a test.
func GetTestName(rule *ast.Rule) string {
	name := rule.Head.Ref().GroundPrefix()
	for i, term := range name {
		text := strings.Trim(term.String(), `"`)
		if strings.HasPrefix(text, tester.TestPrefix) || strings.HasPrefix(text, tester.SkipTestPrefix) {
			return name[:i+1].String()
		}
	}
	return ""
}

// IsSkippedTest reports whether OPA skips the test with this name, as it does todo_test_a.
func IsSkippedTest(name string) bool {
	return strings.Contains(name, tester.SkipTestPrefix) && !strings.HasPrefix(name, tester.TestPrefix)
}

// UnitTests are the tests of modules that are compiled together.
type UnitTests struct {
	// Directory identifies the tests in the error for an exceeded limit.
	Directory string
	// Modules are keyed by file name. They are not modified.
	Modules map[string]*ast.Module
	Data    map[string]any
	// Coverage, if not nil, records the evaluated rows.
	Coverage *Coverage
}

// TestLocation is the file and row of a test rule.
type TestLocation struct {
	File string
	Row  int
}

// TestResult is the result of one unit test.
type TestResult struct {
	// Failure is the evaluation error or the expression that failed. It is "" if the test passed.
	Failure string
	// Output is the output of print.
	Output string
}

// Run runs the tests with OPA's tester. It returns an error if the modules do not compile. Tracing is slow, so only
// the tests that fail are traced, in a second run.
func (u UnitTests) Run(ctx context.Context) (map[TestLocation]TestResult, error) {
	runner := u.newRunner(false)
	if u.Coverage != nil {
		runner.SetCoverageQueryTracer(u.Coverage.Cover)
	}
	results := map[TestLocation]TestResult{}
	var failedPatterns []string
	err := u.forEachResult(ctx, runner, func(location TestLocation, test *tester.Result) {
		// Two rules on one row must both pass.
		if _, exists := results[location]; !exists || !test.Pass() {
			results[location] = TestResult{formatTestFailure(test), strings.TrimSuffix(string(test.Output), "\n")}
		}
		if test.Fail && test.Duration < maxTracedDuration {
			name, _, _ := strings.Cut(test.Name, "#") // OPA numbers the tests that share a name.
			failedPatterns = append(failedPatterns, regexp.QuoteMeta(name)+`\b`)
		}
	})
	if err != nil || failedPatterns == nil {
		return results, err
	}
	runner = u.newRunner(true).Filter(strings.Join(failedPatterns, "|"))
	return results, u.forEachResult(ctx, runner, func(location TestLocation, test *tester.Result) {
		if untraced := results[location]; test.Fail && untraced.Failure != "" {
			results[location] = TestResult{formatTestFailure(test), untraced.Output}
		}
	})
}

func (u UnitTests) newRunner(enableTracing bool) *tester.Runner {
	modules := map[string]*ast.Module{}
	for path, module := range u.Modules {
		modules[path] = module.Copy()
		for _, rule := range modules[path].Rules {
			// OPA's rule index skips a test that reads missing data, which leaves no trace. It never skips a rule that prints.
			if enableTracing && GetTestName(rule) != "" {
				rule.Body.Append(ast.Print.Expr().SetLocation(rule.Location))
			}
		}
	}
	compiler := ast.NewCompiler().WithCapabilities(Capabilities()).WithEnablePrintStatements(true).WithRewriteTestRules(enableTracing)
	return tester.NewRunner().SetCompiler(compiler).SetModules(modules).CapturePrintOutput(true).SetTimeout(limit.Timeout).
		SetStore(inmem.NewFromObjectWithOpts(u.Data, inmem.OptRoundTripOnWrite(false))).
		AddCustomBuiltins([]*tester.Builtin{unmockedExternalData}).EnableTracing(enableTracing)
}

func (u UnitTests) forEachResult(ctx context.Context, runner *tester.Runner, visit func(TestLocation, *tester.Result)) error {
	stream, err := runner.RunTests(ctx, nil)
	if err != nil {
		return err
	}
	wrapError := func(cause error) error { return fmt.Errorf("a Rego test in %s %w", u.Directory, cause) }
	for test := range limit.WatchEach(ctx, stream, wrapError) {
		visit(TestLocation{test.Location.File, test.Location.Row}, test)
	}
	return nil
}

var unmockedExternalData = &tester.Builtin{
	Decl: ExternalData,
	Func: rego.Function1(
		&rego.Function{Name: ExternalData.Name, Decl: ExternalData.Decl},
		func(rego.BuiltinContext, *ast.Term) (*ast.Term, error) {
			return nil, rego.NewHaltError(errors.New("a unit test must mock the provider with `with external_data as`"))
		},
	),
}
