package provider

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/tenantgate/tenantgate/internal/controller/certificate"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

type testCA struct{ CertPEM, KeyPEM []byte }

func newTestCA(t *testing.T) testCA {
	t.Helper()
	data, err := certificate.Renew(nil, certificate.Request{CAName: "ca", DNSNames: []string{"unused"}})
	requireNoError(t, err)
	return testCA{data[certificate.CACertKey], data[certificate.CAPrivateKeyKey]}
}

func (ca testCA) issue(t *testing.T, name string) (certPEM, keyPEM []byte) {
	t.Helper()
	data := map[string][]byte{certificate.CACertKey: ca.CertPEM, certificate.CAPrivateKeyKey: ca.KeyPEM}
	data, err := certificate.Renew(data, certificate.Request{
		DNSNames: []string{name},
		Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	requireNoError(t, err)
	return data["tls.crt"], data["tls.key"]
}

func (ca testCA) client(t *testing.T, name string) []tls.Certificate {
	t.Helper()
	pair, err := tls.X509KeyPair(ca.issue(t, name))
	requireNoError(t, err)
	return []tls.Certificate{pair}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyGatekeeperCanConnect(t *testing.T) {
	const gatekeeperName, providerName = "webhook.policy.svc", "provider"
	gatekeeperCA, providerCA := newTestCA(t), newTestCA(t)

	dir := t.TempDir()
	certPEM, key := providerCA.issue(t, providerName)
	requireNoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certPEM, 0o600))
	requireNoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	configuration := &admissionv1.MutatingWebhookConfiguration{
		Name:     placement.GatekeeperMutatingWebhook,
		Webhooks: []admissionv1.MutatingWebhook{{ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Name: "webhook", Namespace: "policy"}}}},
	}
	kubeClient := fake.NewClientBuilder().WithObjects(configuration).Build()

	provider := httptest.NewUnstartedServer(http.NotFoundHandler())
	provider.Config.ErrorLog = log.New(io.Discard, "", 0)
	provider.TLS = clientAuthenticator{certDir: dir, webhooks: kubeClient}.buildListenerConfig()
	provider.StartTLS()
	defer provider.Close()

	gatekeeper, untrustedClient := gatekeeperCA.client(t, gatekeeperName), providerCA.client(t, gatekeeperName)
	for _, c := range []struct {
		name     string
		caBundle []byte
		client   *tls.Config
		connects bool
	}{
		{"Gatekeeper", gatekeeperCA.CertPEM, &tls.Config{Certificates: gatekeeper}, true},
		{"TLS 1.2", gatekeeperCA.CertPEM, &tls.Config{Certificates: gatekeeper, MaxVersion: tls.VersionTLS12}, false},
		{"no certificate", gatekeeperCA.CertPEM, &tls.Config{}, false},
		{"Gatekeeper's name from another CA", gatekeeperCA.CertPEM, &tls.Config{Certificates: untrustedClient}, false},
		{"another name from Gatekeeper's CA", gatekeeperCA.CertPEM, &tls.Config{Certificates: gatekeeperCA.client(t, "other.policy.svc")}, false},
		{"a webhook with no CA", nil, &tls.Config{Certificates: gatekeeper}, false},
		{"the new CA after a rotation", providerCA.CertPEM, &tls.Config{Certificates: untrustedClient}, true},
		{"the old CA after a rotation", providerCA.CertPEM, &tls.Config{Certificates: gatekeeper}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			configuration.Webhooks[0].ClientConfig.CABundle = c.caBundle
			requireNoError(t, kubeClient.Update(t.Context(), configuration))
			c.client.ServerName, c.client.RootCAs = providerName, x509.NewCertPool()
			c.client.RootCAs.AppendCertsFromPEM(providerCA.CertPEM)

			response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: c.client}}).Get(provider.URL)
			if err == nil {
				requireNoError(t, response.Body.Close())
			}
			if (err == nil) != c.connects {
				t.Errorf("connects = %t, expected %t (error: %v)", err == nil, c.connects, err)
			}
		})
	}
}
