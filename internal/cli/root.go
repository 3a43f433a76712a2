// Package cli parses the command line, runs the command, and converts its result to an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenantgate/tenantgate/internal/admission/limit"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/cli/ballast"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/source/kustomize"
)

// The exit codes.
const (
	exitPassed   = 0
	exitFindings = 1
	exitError    = 2
)

// errFindings is returned by a command whose report shows a denial, a failed test or a finding.
var errFindings = errors.New("findings")

// toExitError returns err if it is not nil, and otherwise errFindings if hasFindings is true.
func toExitError(err error, hasFindings bool) error {
	if err == nil && hasFindings {
		return errFindings
	}
	return err
}

// Main runs the process's command line and returns its exit code.
func Main() int {
	root := &cobra.Command{
		Use:   "tenantgate",
		Short: "Isolate tenants with Gatekeeper, and test any Gatekeeper library without a cluster",
		Long: `Isolate tenants with Gatekeeper, and test any Gatekeeper library without a cluster.

Exit codes: 0 when everything was admitted or passed; 1 for a denial, a failed
test or a finding; 2 when the input could not be evaluated.`,
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErrln(cmd.UsageString())
			return errors.New("a command is required")
		},
	}
	disableCache := root.PersistentFlags().Bool("disable-cache", false, "evaluate every policy for every object")
	root.PersistentFlags().Lookup("disable-cache").Hidden = true
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Name() != "serve" {
			configureProcess()
		}
		if *disableCache {
			cmd.SetContext(simulator.WithoutCache(cmd.Context()))
		}
	}
	root.AddCommand(
		newCheckCommand(), newDiffCommand(), newTestCommand(), newLintCommand(), newScaffoldCommand(), newRenderCommand(),
		newInstallCommand(), newUninstallCommand(), newStatusCommand(), newSettingsCommand(), newServeCommand(), newVersionCommand(),
	)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})

	switch err := limit.Run(context.Background(), func(ctx context.Context) error { return executeRecovering(ctx, root) }); {
	case err == nil:
		return exitPassed
	case errors.Is(err, errFindings):
		return exitFindings
	default:
		return printError(err)
	}
}

// executeRecovering runs root, and returns a panic that no stage recovered as an error.
func executeRecovering(ctx context.Context, root *cobra.Command) (err error) {
	defer manifest.Origin{}.RecoverPanic(&err)
	return root.ExecuteContext(ctx)
}

func printError(err error) (code int) {
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, "tenantgate: "+report.EscapeControlCharacters(strings.TrimSpace(line)))
	}
	return exitError
}

// newSignalContext returns a context that SIGINT and SIGTERM cancel, for a command that must clean up before it exits.
func newSignalContext(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

// configureProcess sets up logging and garbage collection for a short-lived command.
func configureProcess() {
	// Gatekeeper's packages log errors that the commands already report.
	logf.SetLogger(logr.Discard())
	log.SetOutput(kustomize.FatalLogWriter{})
	log.SetFlags(0)
	if os.Getenv("GOGC") != "" {
		ballast.Release()
	}
}
