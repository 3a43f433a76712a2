package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tenantgate/tenantgate/internal/report"
)

// choiceFlag is a flag value that accepts only the strings in allowed.
type choiceFlag struct {
	value   string
	allowed []string
}

func (c *choiceFlag) String() string { return c.value }
func (c *choiceFlag) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choiceFlag) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("expected one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// addChoiceFlag adds a flag with shell completion for the values in allowed, and returns a pointer to its value.
func addChoiceFlag(cmd *cobra.Command, name, shorthand, defaultValue, usage string, allowed ...string) *string {
	flag := &choiceFlag{defaultValue, allowed}
	cmd.Flags().VarP(flag, name, shorthand, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return &flag.value
}

func addOutputFlag[R any](cmd *cobra.Command, formats map[string]report.Format[R]) *string {
	return addChoiceFlag(cmd, "output", "o", "text", "the output format", slices.Sorted(maps.Keys(formats))...)
}

// newReportOptions returns the options for a report on standard output.
func newReportOptions() report.Options {
	// The variable has the form owner/repository/.github/workflows/policies.yaml@refs/heads/main.
	workflow, _, _ := strings.Cut(strings.TrimPrefix(os.Getenv("GITHUB_WORKFLOW_REF"), os.Getenv("GITHUB_REPOSITORY")+"/"), "@")
	return report.Options{
		Color: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "", Version: getVersion(),
		Checkout: os.Getenv("GITHUB_WORKSPACE"), Workflow: workflow,
	}
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// isStdinPiped reports whether standard input is a pipe or a file.
func isStdinPiped() bool {
	info, err := os.Stdin.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}
