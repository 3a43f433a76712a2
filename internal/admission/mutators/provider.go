package mutators

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"sync"

	providerapi "github.com/open-policy-agent/frameworks/constraint/pkg/apis/externaldata/unversioned"
	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/tenantgate/tenantgate/internal/admission"
)

// configureProviders sets options so that Gatekeeper's mutation system queries providers through review.
func configureProviders(review *admission.Review, options *mutation.SystemOpts, providers []string) error {
	options.ProviderCache = externaldata.NewCache()
	options.ClientCertWatcher = &certwatcher.CertWatcher{}
	options.SendRequestToExternalDataProvider = func(
		_ context.Context, provider *providerapi.Provider, keys []string, _ *tls.Certificate,
	) (*externaldata.ProviderResponse, int, error) {
		slices.Sort(keys)
		return review.QueryProvider(provider.Name, keys), http.StatusOK, nil
	}
	caBundle, err := getPlaceholderCABundle()
	if err != nil {
		return fmt.Errorf("create a placeholder CA bundle: %w", err)
	}
	// The cache requires an HTTPS URL and a certificate. Neither is used.
	spec := providerapi.ProviderSpec{URL: "https://provider.invalid", CABundle: caBundle}
	for _, name := range providers {
		if err := options.ProviderCache.Upsert(&providerapi.Provider{Name: name, Spec: spec}); err != nil {
			return fmt.Errorf("register provider %q: %w", name, err)
		}
	}
	return nil
}

var getPlaceholderCABundle = sync.OnceValues(func() (string, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})), err
})
