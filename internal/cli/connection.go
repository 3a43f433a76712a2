package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl includes this plugin too
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/report"
)

// connection selects a cluster by the same rules as kubectl.
type connection struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func addConnectionFlags(cmd *cobra.Command) *connection {
	c := &connection{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	cmd.Flags().StringVar(&c.rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` to use instead of $KUBECONFIG or ~/.kube/config")
	cmd.Flags().StringVar(&c.overrides.CurrentContext, "context", "", "the `name` of the kubeconfig context to use")
	return c
}

func (c *connection) loadConfig() (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.rules, &c.overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster: set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	// Disable client-side rate limiting, because the server applies API Priority and Fairness.
	config.QPS = -1
	return config, nil
}

func (c *connection) connect(cmd *cobra.Command) (*cluster.Client, error) {
	config, err := c.loadConfig()
	if err != nil {
		return nil, err
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return nil, err
	}
	client.Progress = func(line string) { cmd.PrintErrln(report.EscapeControlCharacters(line)) }
	return client, nil
}

// addRequestFlags adds --settings, --pack and, if withEnforcement is true, --enforcement. The returned function reads them.
func addRequestFlags(cmd *cobra.Command, withEnforcement bool) func() (pack.Request, error) {
	packNames := packs.Catalog().Names()
	path := cmd.Flags().String("settings", "", "read the settings from this `file` instead of those stored on the cluster")
	selectedPacks := cmd.Flags().StringSlice("pack", nil, "select only the pack with this `name`; the others are unchanged (repeatable)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("pack", cobra.FixedCompletions(packNames, cobra.ShellCompDirectiveNoFileComp)))
	enforcement := new("")
	if withEnforcement {
		enforcement = addChoiceFlag(cmd, "enforcement", "", "", "override the enforcement of every policy",
			string(pack.Deny), string(pack.Warn), string(pack.DryRun))
	}
	return func() (request pack.Request, err error) {
		request = pack.Request{Only: *selectedPacks, Enforcement: pack.Enforcement(*enforcement)}
		// An unset shell variable must not select every pack.
		if cmd.Flags().Changed("pack") && len(*selectedPacks) == 0 {
			return request, errors.New("--pack requires a pack name")
		}
		for _, name := range *selectedPacks {
			if !slices.Contains(packNames, name) {
				return request, fmt.Errorf("unknown pack %q%s", name, manifest.FindClosestName(name, packNames))
			}
		}
		if *path != "" {
			request.File, err = packs.LoadSettings(*path)
		}
		return request, err
	}
}
