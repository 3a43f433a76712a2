// Package controller is the process that hosts the packs' servers and controllers in a cluster.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Options holds the listen addresses and the certificate directory.
type Options struct {
	HealthAddress  string
	MetricsAddress string
	// ProviderAddress is the provider's listen address, and ProviderURL is the URL that Gatekeeper calls.
	ProviderAddress, ProviderURL string
	// CertDir is where the provider's Secret is mounted.
	CertDir string
}

// Component is a component.Component with its implementation.
type Component struct {
	component.Component
	// Configure restricts the manager's cache.
	Configure func(*manager.Options)
	Setup     func(context.Context, manager.Manager) error
}

// ComponentFactory returns a pack's component, or nil if the settings do not enable it.
type ComponentFactory func(*pack.Settings, Options) *Component

// Run serves the component called name, or every enabled component if name is "". When ctx is canceled, it completes
// in-flight work and releases its Lease.
func Run(ctx context.Context, config *rest.Config, factories []ComponentFactory, settings *pack.Settings, name string, options Options) error {
	var components []*Component
	for _, factory := range factories {
		if c := factory(settings, options); c != nil && (name == "" || c.Name == name) {
			components = append(components, c)
		}
	}
	if len(components) == 0 {
		return fmt.Errorf("the settings do not turn on %s: a provider needs its mode, and a controller its pack in packs",
			cmp.Or(name, "anything to serve"))
	}
	managerOptions := manager.Options{
		HealthProbeBindAddress:        options.HealthAddress,
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		LeaderElectionNamespace:       component.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         map[client.Object]cache.ByObject{},
		},
	}
	for _, c := range components {
		if c.LeaderElection && !managerOptions.LeaderElection {
			managerOptions.LeaderElection, managerOptions.LeaderElectionID = true, c.ObjectName()
		}
		c.Configure(&managerOptions)
	}
	mgr, err := manager.New(config, managerOptions)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("process", healthz.Ping), mgr.AddReadyzCheck("cache", newCacheSyncChecker(mgr))); err != nil {
		return err
	}
	for _, c := range components {
		if err := c.Setup(ctx, mgr); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return mgr.Start(ctx)
}

func newCacheSyncChecker(mgr manager.Manager) healthz.Checker {
	return func(probe *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(probe.Context()) {
			return errors.New("the cache has not synced")
		}
		return nil
	}
}

// ReplicaRunnable is a manager.Runnable that does not wait to be the leader.
type ReplicaRunnable func(context.Context) error

// Start runs f.
func (f ReplicaRunnable) Start(ctx context.Context) error { return f(ctx) }

// NeedLeaderElection is false.
func (ReplicaRunnable) NeedLeaderElection() bool { return false }
