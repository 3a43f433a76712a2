// Package provider is the external data provider that resolves a namespace's pool in lookup mode.
package provider

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// Component returns the provider, or nil unless the placement pack is enabled in lookup mode.
func Component(librarySettings *pack.Settings, options controller.Options) *controller.Component {
	settings := placement.GetSettings(librarySettings)
	if !librarySettings.IsEnabled(placement.Pack) || settings.Mode != placement.Lookup {
		return nil
	}
	options.ProviderURL = cmp.Or(options.ProviderURL, placement.Server.URL())
	return &controller.Component{
		Component: placement.Server,
		Configure: func(o *manager.Options) {
			o.Cache.ByObject[&admissionv1.MutatingWebhookConfiguration{}] = cache.ByObject{
				Field: fields.OneTermEqualSelector("metadata.name", placement.GatekeeperMutatingWebhook),
			}
			o.Cache.ByObject[&corev1.Secret{}] = cache.ByObject{
				Namespaces: map[string]cache.Config{secretKey.Namespace: {}},
				Field:      fields.OneTermEqualSelector("metadata.name", secretKey.Name),
			}
		},
		Setup: func(ctx context.Context, mgr manager.Manager) error {
			return registerProvider(ctx, mgr, options, settings.GetPool)
		},
	}
}

func registerProvider(ctx context.Context, mgr manager.Manager, options controller.Options, getPool poolFunc) error {
	address, err := url.Parse(options.ProviderURL)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" {
		return fmt.Errorf("the provider's URL is %q, and Gatekeeper calls only https://HOST", options.ProviderURL)
	}
	// Requesting the informers here syncs them before the first request.
	if _, err := mgr.GetCache().GetInformer(ctx, &admissionv1.MutatingWebhookConfiguration{}); err != nil {
		return err
	}
	namespaces, err := mgr.GetCache().GetInformer(ctx, newNamespaceMetadata())
	if err != nil {
		return err
	}
	registration := newRegistration(mgr.GetClient(), options)
	if _, err := namespaces.AddEventHandler(registration.newNamespaceHandler(getPool)); err != nil {
		return fmt.Errorf("watching Namespaces: %w", err)
	}

	authenticator := clientAuthenticator{certDir: options.CertDir, webhooks: mgr.GetCache()}
	listener, err := tls.Listen("tcp", options.ProviderAddress, authenticator.buildListenerConfig())
	if err != nil {
		return err
	}
	provider := &manager.Server{Name: placement.Provider, Listener: listener, Server: &http.Server{
		Handler: poolLookup{
			cached: mgr.GetCache(), live: mgr.GetAPIReader(), getPool: getPool,
			onReadThrough: registration.requestInvalidation,
		},
		ReadTimeout: 10 * time.Second,
		// Longer than Gatekeeper's idle timeout, so that it never reuses a connection that the server is closing.
		IdleTimeout: 2 * time.Minute,
	}}
	renewer := certificateRenewer{kubeClient: mgr.GetClient(), dnsName: address.Hostname()}

	return errors.Join(
		mgr.Add(controller.ReplicaRunnable(renewer.run)),
		mgr.Add(controller.ReplicaRunnable(func(ctx context.Context) error {
			defer registration.invalidateOnShutdown(ctx)
			return provider.Start(ctx)
		})),
		mgr.Add(controller.ReplicaRunnable(registration.run)),
		mgr.AddReadyzCheck("certificates", func(probe *http.Request) error {
			_, err := authenticator.loadTLSConfig(probe.Context())
			return err
		}),
	)
}
