// Package suite finds and runs admission tables, gator suites and Rego unit tests, and reports their coverage.
package suite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
	"github.com/tenantgate/tenantgate/internal/suite/regotest"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

// Options select the cases to run and configure the run.
type Options struct {
	// Run selects cases as gator's flag does: one regular expression for the
	// test's or the case's name, or two, as in "test//case".
	Run string
	// Engines are the engines to run for a template that has both. The default is CEL, as in Gatekeeper.
	Engines  []admission.Engine
	Explain  bool
	Coverage bool
	// Data are JSON and YAML files, or directories of them, that unit tests read under data.
	Data    []string
	Exclude fileutil.Globs
	// KeepGoing reports a file that fails to load as an error of the result, and runs the other files.
	KeepGoing bool
	// Updating allows a case with an empty expect. Set it for an update and for the run that follows.
	Updating bool
}

// Engines maps each engine name to a value for Options.Engines.
var Engines = map[string][]admission.Engine{
	"cel":  {admission.CEL},
	"rego": {admission.Rego},
	"all":  {admission.CEL, admission.Rego},
}

// Plan holds the loaded cases. They may run in any order and concurrently.
type Plan struct {
	Files []*File

	paths     []string
	options   Options
	harness   *harness.Harness
	unitTests *regotest.Runner
	omissions result.Omissions
}

// File is a table, a suite or a file of Rego unit tests.
type File struct {
	Path  string
	Cases []*harness.Case
	// Table is set for an admission table.
	Table *table.Table
	// IsGatorSuite is true for a gator suite.
	IsGatorSuite bool
}

// Load finds the tests under paths. It returns an error if there is no case to run.
func Load(paths []string, options Options) (*Plan, error) {
	isSelected, err := newCaseFilter(options.Run)
	if err != nil {
		return nil, err
	}
	if len(options.Engines) == 0 {
		options.Engines = Engines["cel"]
	}
	h := &harness.Harness{Engines: options.Engines, Explain: options.Explain, Coverage: options.Coverage, Recorder: harness.NewRecorder()}
	plan := &Plan{paths: paths, options: options, harness: h, unitTests: &regotest.Runner{Harness: h}}
	if err := plan.discoverFiles(paths); err != nil {
		return nil, err
	}
	if err := plan.unitTests.LoadData(paths, options.Data); err != nil {
		return nil, err
	}
	if len(plan.Files) == 0 {
		return nil, fmt.Errorf("no admission table, gator suite or Rego test under %s", strings.Join(paths, ", "))
	}
	hasRunnableCase := false
	for _, file := range plan.Files {
		file.Cases = slices.DeleteFunc(file.Cases, func(c *harness.Case) bool { return !isSelected(c) })
		hasRunnableCase = hasRunnableCase || slices.ContainsFunc(file.Cases, func(c *harness.Case) bool { return !c.Skip })
	}
	plan.Files = slices.DeleteFunc(plan.Files, func(file *File) bool { return len(file.Cases) == 0 })
	switch {
	case len(plan.Files) == 0:
		return nil, errors.Join(plan.omissions.Err(), fmt.Errorf("no case matches %q", options.Run))
	case !hasRunnableCase:
		return nil, errors.New("every case is skipped")
	}
	return plan, nil
}

func newCaseFilter(run string) (func(*harness.Case) bool, error) {
	testPattern, casePattern, hasTwoPatterns := strings.Cut(run, "//")
	tests, testErr := regexp.Compile(testPattern)
	cases, caseErr := regexp.Compile(casePattern)
	if err := errors.Join(testErr, caseErr); err != nil {
		return nil, fmt.Errorf("selecting cases: %w", err)
	}
	if hasTwoPatterns {
		return func(c *harness.Case) bool { return tests.MatchString(c.Test) && cases.MatchString(c.Name) }, nil
	}
	return func(c *harness.Case) bool { return tests.MatchString(c.Test) || tests.MatchString(c.Name) }, nil
}

// CaseCount returns the number of cases, including skipped ones.
func (p *Plan) CaseCount() int {
	count := 0
	for _, file := range p.Files {
		count += len(file.Cases)
	}
	return count
}

// Run runs every case in parallel, and calls onCaseDone after each.
func (p *Plan) Run(ctx context.Context, onCaseDone func()) *result.Test {
	// The cases of a file block on one compilation, so files run in parallel too.
	files := parallel.Each(p.Files, func(file *File) result.TestFile {
		return result.TestFile{Path: file.Path, Cases: parallel.Each(file.Cases, func(c *harness.Case) result.Case {
			defer onCaseDone()
			return c.Run(ctx)
		})}
	})
	report := result.NewTest(files)
	report.Omissions = p.omissions
	report.Summary.Unmatched, report.Summary.Ignored = p.harness.Recorder.ListUnmatchedConstraints(), p.ListIgnoredPolicies()
	if p.options.Coverage {
		report.Coverage = p.ComputeCoverage()
	}
	return report
}

// ListIgnoredPolicies returns the sorted names of the objects that the finished cases list as policies but did not run.
func (p *Plan) ListIgnoredPolicies() (names []string) {
	for _, sim := range p.harness.Recorder.Simulators {
		names = append(names, sim.Ignored...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Err returns the errors of the files that Load skipped because of Options.KeepGoing, or nil.
func (p *Plan) Err() error { return p.omissions.Err() }
