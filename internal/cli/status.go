package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/packs/live"
	"github.com/tenantgate/tenantgate/internal/report"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Report whether the cluster is protected, with a fix for each problem",
		Long: `Report whether the cluster is protected, with a fix for each problem.

It uses the settings that are stored on the cluster, and changes nothing.`,
		Args: cobra.NoArgs,
	}
	readRequest := addRequestFlags(cmd, true)
	connection := addConnectionFlags(cmd)
	output := addOutputFlag(cmd, report.StatusFormats)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := readRequest()
		if err != nil {
			return err
		}
		client, err := connection.connect(cmd)
		if err != nil {
			return err
		}
		clusterStatus, err := status.Inspect(cmd.Context(), client, packs.Catalog(), request, live.Checks)
		if err != nil {
			return err
		}
		err = report.StatusFormats[*output](cmd.OutOrStdout(), clusterStatus, newReportOptions())
		return toExitError(err, !clusterStatus.Protected)
	}
	return cmd
}
