package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/command/lint"
	"github.com/tenantgate/tenantgate/internal/report"
)

func newLintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [PATH...]",
		Short: "Find policy errors that Gatekeeper accepts",
		Long: `Find errors in the templates, constraints, mutators, expansion templates and native policies
under the paths, or under the current directory. Kustomizations are built, and each overlay
is linted together with the plain files as one cluster. - reads standard input.`,
		Example: `  tenantgate lint policies/
  kustomize build policies/ | tenantgate lint -`,
	}
	output := addOutputFlag(cmd, report.LintFormats)
	flags := addProjectFlags(cmd)
	verbose := cmd.Flags().BoolP("verbose", "v", false, "list every skipped file")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			paths = []string{"."}
		}
		project, err := flags.loadProject(cmd, true)
		if err != nil {
			return err
		}
		project.OnlyPolicies = true
		tree := project.Read(paths)
		linted := lint.Run(cmd.Context(), tree.Objects())
		linted.Add(tree.Omissions)
		if linted.Policies+len(linted.Findings) == 0 {
			err := fmt.Errorf("no template, constraint, mutator or native policy under %s", strings.Join(paths, ", "))
			return reportEmptyRun(cmd, linted.Omissions, err)
		}
		options := newReportOptions()
		options.Verbose = *verbose
		err = errors.Join(report.LintFormats[*output](cmd.OutOrStdout(), linted, options), linted.Err())
		return toExitError(err, len(linted.Findings) > 0)
	}
	return cmd
}
