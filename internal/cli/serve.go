package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenantgate/tenantgate/internal/cli/ballast"
	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/controller/reconciler"
	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/packs/live"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [COMPONENT]",
		Short: "Run the library controller, the lookup provider or the packs' controllers",
		Long: `Run the library controller, the lookup provider or the packs' controllers.

COMPONENT is keeper (the library controller), pools (the provider), or the name of a pack
that has a controller. If it is omitted, every component that the settings enable runs in
one process. The library controller runs only if it is named, and reconciles the cluster
with the stored settings. The Helm chart, install and render create Deployments that run
this command.`,
		Args: cobra.MaximumNArgs(1),
	}
	var options controller.Options
	flags := cmd.Flags()
	flags.StringVar(&options.HealthAddress, "health-address", fmt.Sprint(":", component.HealthPort), "the `address` of /healthz and /readyz")
	flags.StringVar(&options.MetricsAddress, "metrics-address", fmt.Sprint(":", component.MetricsPort), "the `address` of /metrics")
	flags.StringVar(&options.ProviderAddress, "provider-address", fmt.Sprint(":", component.TLSPort), "the provider's listen `address`")
	flags.StringVar(&options.ProviderURL, "provider-url", "", "the `URL` by which Gatekeeper reaches the provider, if not by its Service")
	flags.StringVar(&options.CertDir, "cert-dir", component.CertDir, "the `directory` where the provider's Secret is mounted")
	readRequest := addRequestFlags(cmd, false)
	connection := addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ballast.Release() // A server has a memory limit.
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)))
		logger := logr.FromSlogHandler(slog.Default().Handler())
		logf.SetLogger(logger)
		klog.SetLogger(logger)

		request, err := readRequest()
		if err != nil {
			return err
		}
		name, factories := strings.Join(args, ""), live.Components
		if name == reconciler.Component.Name {
			if request.File != nil || len(request.Only) > 0 {
				return errors.New("the library controller uses the settings that are stored on the cluster; store them with `tenantgate install`")
			}
			factories = []controller.ComponentFactory{reconciler.NewComponent(live.Extensions, live.Checks)}
		}
		settings := request.ResolveSettings(packs.Catalog(), nil)
		config, err := connection.loadConfig()
		if err != nil {
			return err
		}
		ctx, stop := newSignalContext(cmd)
		defer stop()
		return controller.Run(ctx, config, factories, settings, name, options)
	}
	return cmd
}
