package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/packs/live"
	"github.com/tenantgate/tenantgate/internal/report"
)

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install the library on a cluster, in an order that denies no compliant pod",
		Long: `Install the library on a cluster, in an order that denies no compliant pod.

The settings are stored on the cluster, and reused if --settings is omitted. Run the
command again after adding a pool, after an upgrade, or after an interruption. It deletes
the objects that it created and no longer needs. It changes nothing if that would remove
protection or break a running workload.`,
		Example: "  tenantgate install --settings tenantgate.yaml --enforcement warn\n  tenantgate install --dry-run",
		Args:    cobra.NoArgs,
	}
	addPlanRunner(cmd, addRequestFlags(cmd, true), (*install.Installer).PlanInstall)
	return cmd
}

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the library from a cluster, and keep your own objects",
		Args:  cobra.NoArgs,
	}
	addPlanRunner(cmd, addRequestFlags(cmd, false), (*install.Installer).PlanUninstall)
	return cmd
}

const blockedMessage = "Nothing was changed. Fix the listed problems, or use --force to proceed anyway."

type planFunc func(*install.Installer, context.Context, pack.Request) (*install.Plan, error)

// addPlanRunner configures cmd to print the plan that buildPlan returns, and then to execute it.
func addPlanRunner(cmd *cobra.Command, readRequest func() (pack.Request, error), buildPlan planFunc) {
	connection := addConnectionFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "list the changes without applying them")
	force := cmd.Flags().Bool("force", false, "proceed even if that removes protection or breaks a running workload")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait for a step that makes no progress")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := readRequest()
		if err != nil {
			return err
		}
		client, err := connection.connect(cmd)
		if err != nil {
			return err
		}
		client.Timeout = *timeout
		installer := &install.Installer{Client: client, Catalog: packs.Catalog(), Extensions: live.Extensions}
		runPlan := func(ctx context.Context) error {
			plan, err := buildPlan(installer, ctx, request)
			if err == nil {
				err = report.WritePlan(cmd.OutOrStdout(), plan.InstallPlan, newReportOptions())
			}
			if err == nil && len(plan.Blockers) > 0 && !*force {
				cmd.PrintErrln(blockedMessage)
				return errFindings
			}
			if err != nil || *dryRun {
				return err
			}
			if err := installer.Execute(ctx, plan); err != nil {
				return errors.Join(err, errors.New("the plan was only partly applied; it is safe to run the same command again"))
			}
			cmd.PrintErrln("Done.")
			return nil
		}
		ctx, stop := newSignalContext(cmd)
		defer stop()
		if *dryRun {
			return runPlan(ctx)
		}
		return client.RunWithLease(ctx, runPlan)
	}
}

func newSettingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "settings",
		Short:   "Print the settings that are stored on the cluster",
		Example: "  tenantgate settings > tenantgate.yaml",
		Args:    cobra.NoArgs,
	}
	connection := addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := connection.connect(cmd)
		if err != nil {
			return err
		}
		settings, err := client.ReadStoredSettings(cmd.Context(), packs.Catalog())
		if err != nil {
			return err
		}
		if settings == nil {
			return errors.New("tenantgate is not installed on this cluster")
		}
		text, err := settings.FormatYAML()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	return cmd
}
