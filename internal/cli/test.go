package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/update"
)

type testFlags struct {
	suite.Options
	verbose        bool
	threshold      float64
	output, engine *string
	project        projectFlags
}

func newTestCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run admission tables, gator suites and Rego unit tests",
		Long:  "Run the admission tables, gator suites and Rego unit tests under the paths, or under the current directory.",
		Example: `  tenantgate test ./...
  tenantgate test --run 'pin//DaemonSet' --explain testdata/
  tenantgate test --coverage --threshold 100 rego/ testdata/`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.Run, "run", "r", "", "run only the tests or cases that match this `regexp`; TEST//CASE matches each separately")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "list every case")
	flags.BoolVar(&f.Explain, "explain", false, "show why each mutator and constraint did or did not match, and Rego print output")
	flags.BoolVar(&f.Coverage, "coverage", false, "list the Rego lines that never ran, and the constraints and mutators that never fired")
	flags.Float64Var(&f.threshold, "threshold", 0, "exit 1 below this `percent` of coverage; implies --coverage")
	flags.BoolVar(&f.Updating, "update", false, "write each table case's actual result to its expect, if that differs or is missing")
	flags.StringSliceVarP(&f.Data, "data", "d", nil, "load the JSON or YAML at this `path` as data for Rego unit tests (repeatable)")
	f.project = addProjectFlags(cmd)
	f.output = addOutputFlag(cmd, report.TestFormats)
	f.engine = addChoiceFlag(cmd, "engine", "", "cel", engineUsage, "cel", "rego", "all")
	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	if !(f.threshold >= 0 && f.threshold <= 100) {
		return fmt.Errorf("--threshold must be a percentage from 0 to 100, but is %v", f.threshold)
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	f.Coverage = f.Coverage || f.threshold > 0
	f.Engines = suite.Engines[*f.engine]

	project, err := f.project.loadProject(cmd, true)
	if err != nil {
		return err
	}
	f.Exclude, f.KeepGoing = project.Exclude, true

	progress := startProgress("cases")
	defer progress.stop()
	var updates []result.Update
	if f.Updating {
		updates, err = update.RewriteTables(cmd.Context(), paths, f.Options)
		if err != nil {
			return err
		}
	}
	plan, err := suite.Load(paths, f.Options)
	if err != nil {
		return err
	}
	progress.total.Store(int64(plan.CaseCount()))
	tested := plan.Run(cmd.Context(), progress.increment)
	tested.Updates = updates
	progress.stop()
	if f.Updating {
		warnAboutGatorSuites(cmd, plan)
	}

	options := newReportOptions()
	options.Verbose = f.verbose
	if err := report.TestFormats[*f.output](cmd.OutOrStdout(), tested, options); err != nil {
		return err
	}
	switch {
	case tested.Summary.Errors > 0:
		return errors.Join(tested.Err(), fmt.Errorf("a case could not run: %s", tested.FindFirstError()))
	case len(tested.Errors) > 0:
		return tested.Err()
	case f.Coverage && tested.Coverage.Percent < f.threshold:
		cmd.PrintErrf("Coverage is below the threshold of %v%%.\n", f.threshold)
		return errFindings
	}
	return toExitError(nil, tested.Summary.Failed > 0)
}

// warnAboutGatorSuites prints a warning if plan has gator suites, which --update does not rewrite.
func warnAboutGatorSuites(cmd *cobra.Command, plan *suite.Plan) {
	var paths []string
	for _, file := range plan.Files {
		if file.IsGatorSuite {
			paths = append(paths, report.EscapeControlCharacters(file.Path))
		}
	}
	if len(paths) == 0 {
		return
	}
	subject := paths[0]
	if len(paths) > 1 {
		subject += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	cmd.PrintErrf("--update does not rewrite gator suites; edit the assertions in %s manually.\n", subject)
}
