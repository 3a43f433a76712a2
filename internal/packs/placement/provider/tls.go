package provider

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"path/filepath"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// clientAuthenticator accepts only Gatekeeper as a TLS client. Gatekeeper calls providers with its webhook serving
// certificate, so the webhook configuration has the expected CA and DNS name, and no access to its Secret is needed.
type clientAuthenticator struct {
	certDir  string
	webhooks client.Reader
}

// buildListenerConfig reloads the server certificate and the client CA on each handshake, to support rotation.
func (g clientAuthenticator) buildListenerConfig() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return g.loadTLSConfig(hello.Context()) },
	}
}

func (g clientAuthenticator) loadTLSConfig(ctx context.Context) (*tls.Config, error) {
	serverCertificate, err := tls.LoadX509KeyPair(filepath.Join(g.certDir, corev1.TLSCertKey), filepath.Join(g.certDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("loading the provider's certificate: %w", err)
	}
	authority, name, err := g.readGatekeeperIdentity(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading Gatekeeper's CA and DNS name: %w", err)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{serverCertificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    authority,
		// A shared CA, as with cert-manager, also signs certificates for other clients.
		VerifyConnection:       func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(name) },
		SessionTicketsDisabled: true,
	}, nil
}

func (g clientAuthenticator) readGatekeeperIdentity(ctx context.Context) (authority *x509.CertPool, name string, err error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := g.webhooks.Get(ctx, client.ObjectKey{Name: placement.GatekeeperMutatingWebhook}, &configuration); err != nil {
		return nil, "", err
	}
	authority = x509.NewCertPool()
	if len(configuration.Webhooks) == 0 || !authority.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle) {
		return nil, "", fmt.Errorf("%s has no caBundle", configuration.Name)
	}
	target := configuration.Webhooks[0].ClientConfig
	if target.Service != nil {
		return authority, target.Service.Name + "." + target.Service.Namespace + ".svc", nil
	}
	// The API server requires exactly one of service and url.
	address, err := url.Parse(*target.URL)
	if err != nil {
		return nil, "", err
	}
	return authority, address.Hostname(), nil
}
