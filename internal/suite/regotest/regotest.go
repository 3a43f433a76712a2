// Package regotest finds Rego unit tests, selects the modules and data that each directory needs, and runs them.
package regotest

import (
	"context"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// Runner runs the unit tests of each directory once, when the first of its cases is run.
type Runner struct {
	Harness *harness.Harness
	Tree
	Data

	runs harness.Memo[string, *directoryRun]
}

type directoryRun struct {
	results map[regoengine.TestLocation]regoengine.TestResult
	// getRedactor returns the Redactor for the Secrets that the tests could read.
	getRedactor func() *redact.Redactor
}

// LoadCases returns a case for each test rule of the Rego file at path. It returns an error for a _test.rego file
// that has no test and that no test refers to.
func (r *Runner) LoadCases(path string) ([]*harness.Case, error) {
	file, err := r.loadFile(path)
	if err != nil {
		return nil, err
	}
	var cases []*harness.Case
	for _, rule := range file.Module.Rules {
		name := regoengine.GetTestName(rule)
		if name == "" {
			continue
		}
		origin := manifest.Origin{File: file.Path, Line: rule.Location.Row}
		cases = append(cases, &harness.Case{
			Test: strings.TrimPrefix(file.Module.Package.Path.String(), "data."), Name: name,
			Origin: origin, Skip: regoengine.IsSkippedTest(name),
			Evaluate: func(ctx context.Context, caseResult *result.Case) error { return r.runTest(ctx, origin, caseResult) },
		})
	}
	if cases == nil && isTestPath(path) && !r.isUsed(file) {
		return nil, manifest.Origin{File: path}.Errorf("the file has no rule whose name starts with test_")
	}
	return cases, nil
}

func (r *Runner) runTest(ctx context.Context, origin manifest.Origin, caseResult *result.Case) error {
	directory := filepath.Dir(origin.File)
	run, err := r.runs.Get(directory, func() (*directoryRun, error) {
		// An unqualified name is a variable, not a rule of another policy in the same package, unless that fails to compile.
		if run, err := r.runDirectory(ctx, directory, false); err == nil {
			return run, nil
		}
		return r.runDirectory(ctx, directory, true)
	})
	if err != nil {
		return err
	}
	test, found := run.results[regoengine.TestLocation{File: origin.File, Row: origin.Line}]
	if !found {
		return origin.Errorf("OPA does not run this rule as a test")
	}
	if test.Failure != "" {
		caseResult.Failf("%s", run.getRedactor().RedactText(test.Failure))
	}
	if test.Output != "" && (r.Harness.Explain || test.Failure != "") {
		caseResult.Prints = strings.Split(run.getRedactor().RedactText(test.Output), "\n")
	}
	return nil
}

func (r *Runner) runDirectory(ctx context.Context, directory string, includeOtherPolicies bool) (*directoryRun, error) {
	unit, err := r.buildUnit(directory, includeOtherPolicies)
	if err != nil {
		return nil, err
	}
	data, err := r.collectData(directory, unit)
	if err != nil {
		return nil, err
	}
	tests := regoengine.UnitTests{Directory: directory, Modules: unit.modules, Data: data}
	if r.Harness.Coverage {
		tests.Coverage = r.Harness.Recorder.Lines
	}
	results, err := tests.Run(ctx)
	if err != nil {
		return nil, locateError(directory, err)
	}
	return &directoryRun{results, sync.OnceValue(func() *redact.Redactor { return newRedactor(unit.modules, data) })}, nil
}
