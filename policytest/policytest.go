// Package policytest runs admission tables, gator suites and Rego unit tests as
// subtests of a Go test. It needs no cluster and no other program.
//
//	func TestPolicies(t *testing.T) {
//		policytest.Run(t, "testdata")
//	}
package policytest

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// Options configure a run. The zero value evaluates policies as Gatekeeper does.
type Options struct {
	// Engine is "cel", "rego" or "all": the engine to run for a template that has both. The default is "cel", as in
	// Gatekeeper.
	Engine string
	// Explain logs why each mutator and constraint did or did not match, and Rego print output.
	Explain bool
	// MinCoverage fails the test below this percentage of Rego lines, constraints and mutators. It is not checked when
	// -run or -skip excludes cases.
	MinCoverage float64
	// Data are JSON and YAML files, or directories of them, that Rego unit tests read under data.
	Data []string
}

// Run runs every case under paths as a parallel subtest of t, named by its file and its name. It fails t if there is no
// case.
func Run(t *testing.T, paths ...string) {
	t.Helper()
	Options{}.Run(t, paths...)
}

// Run is the package-level Run with the options o.
func (o Options) Run(t *testing.T, paths ...string) {
	t.Helper()
	engines, isValidEngine := suite.Engines[o.Engine]
	if !isValidEngine && o.Engine != "" {
		t.Fatalf("policytest: Engine must be cel, rego or all, got %q", o.Engine)
	}
	plan, err := suite.Load(paths, suite.Options{Engines: engines, Explain: o.Explain, Coverage: o.MinCoverage > 0, Data: o.Data})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, ignored := range plan.ListIgnoredPolicies() {
			t.Log("not run: " + ignored)
		}
	})
	var startedCount atomic.Int64
	if o.MinCoverage > 0 {
		t.Cleanup(func() {
			if int(startedCount.Load()) == plan.CaseCount() {
				o.checkCoverage(t, plan.ComputeCoverage())
			}
		})
	}
	for _, file := range plan.Files {
		t.Run(formatSubtestName(file.Path), func(t *testing.T) {
			t.Parallel()
			for _, c := range file.Cases {
				name := c.FullName()
				if file.Table != nil {
					name = c.Name // c.Test repeats the file name.
				}
				t.Run(name, func(t *testing.T) {
					startedCount.Add(1)
					t.Parallel()
					runCase(t, c)
				})
			}
		})
	}
}

func formatSubtestName(path string) string {
	name := filepath.ToSlash(filepath.Clean(path))
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	return strings.TrimPrefix(name, "/")
}

func runCase(t *testing.T, c *harness.Case) {
	t.Helper()
	caseResult := c.Run(t.Context())
	if len(caseResult.Failures)+len(caseResult.Steps)+len(caseResult.Prints) > 0 {
		// Unlike t.Log, t.Output adds no Go file and line, which would always be this one.
		if err := report.WriteCaseText(t.Output(), c.Origin.File, caseResult); err != nil {
			t.Error(err)
		}
	}
	switch caseResult.Status {
	case result.Skipped:
		t.SkipNow()
	case result.Failed, result.Errored:
		t.Fail()
	case result.Passed:
	}
}

func (o Options) checkCoverage(t *testing.T, coverage *result.Coverage) {
	t.Helper()
	if err := report.WriteCoverageText(t.Output(), coverage); err != nil {
		t.Error(err)
	}
	if coverage.Percent < o.MinCoverage {
		t.Errorf("coverage is below %v%%", o.MinCoverage)
	}
}
