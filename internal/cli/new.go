package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/command/scaffold"
	"github.com/tenantgate/tenantgate/internal/report"
)

func newScaffoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new KIND",
		Short: "Generate a policy and a passing admission table",
		Long: `Write a small working template, its constraint and an admission table into a new directory.
With --pack, write the policy into a checkout of tenantgate's own library instead.`,
		Example: `  tenantgate new K8sRequiredOwner --out policies/
  tenantgate test policies/required-owner/`,
	}
	outputDirectory := cmd.Flags().String("out", ".", "write under this `directory`")
	packName := cmd.Flags().String("pack", "", "add the policy to the built-in pack with this `name`, which may be new")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("expected one kind, as in `tenantgate new K8sRequiredOwner`")
		}
		paths, err := scaffold.Policy{Kind: args[0], Pack: *packName}.Write(cmd.Context(), *outputDirectory)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), report.EscapeControlCharacters(path)); err != nil {
				return err
			}
		}
		testCommand := "tenantgate test"
		if *packName != "" {
			testCommand = "make generate && go run ./cmd/tenantgate test" // the library is built into the binary
		}
		cmd.PrintErrf("Run its table with: %s %s\n", testCommand, report.EscapeControlCharacters(paths[len(paths)-1]))
		return nil
	}
	return cmd
}
