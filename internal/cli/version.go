package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in `make dist`.
var release string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of tenantgate, and of the embedded Gatekeeper and OPA",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "tenantgate %s\nGatekeeper %s\nOPA %s\n", getVersion(),
				getModuleVersion("github.com/open-policy-agent/gatekeeper/v3"), getModuleVersion("github.com/open-policy-agent/opa"))
			return err
		},
	}
}

func getVersion() string {
	return cmp.Or(release, getModuleVersion("github.com/tenantgate/tenantgate"))
}

func getModuleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == path && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
