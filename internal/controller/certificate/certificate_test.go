package certificate

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const day = 24 * time.Hour

var providerRequest = Request{
	CAName:   "tenantgate-pools-ca",
	DNSNames: []string{"tenantgate-pools.tenantgate-system.svc"},
	Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
}

// readCertControllerSecret returns data that was issued on 2000-01-01, the start of a synctest clock.
func readCertControllerSecret(t *testing.T) map[string][]byte {
	t.Helper()
	text, err := os.ReadFile("testdata/cert-controller-secret.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var secret corev1.Secret
	if err := yaml.UnmarshalStrict(text, &secret); err != nil {
		t.Fatal(err)
	}
	return secret.Data
}

// requireRenewal calls Renew, and checks that it changes exactly expectedKeys, to a valid result.
func requireRenewal(t *testing.T, data map[string][]byte, request Request, expectedKeys ...string) map[string][]byte {
	t.Helper()
	renewed, err := Renew(data, request)
	if err != nil {
		t.Fatal(err)
	}
	changedKeys := slices.DeleteFunc(slices.Sorted(maps.Keys(renewed)), func(key string) bool {
		return bytes.Equal(data[key], renewed[key])
	})
	if !slices.Equal(changedKeys, expectedKeys) {
		t.Fatalf("on %s Renew changed %q, expected %q", time.Now().Format(time.DateOnly), changedKeys, expectedKeys)
	}
	requireTrust(t, renewed, renewed, request)
	return renewed
}

// requireTrust checks that the CA in clientData verifies the leaf certificate in serverData.
func requireTrust(t *testing.T, clientData, serverData map[string][]byte, request Request) {
	t.Helper()
	pair, err := tls.X509KeyPair(serverData["tls.crt"], serverData["tls.key"])
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(clientData["ca.crt"])
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: request.DNSNames[0]}); err != nil {
		t.Fatal(err)
	}
}

func TestRenewKeepsCertControllerSecretTrustedThroughEveryRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original := readCertControllerSecret(t)
		requireRenewal(t, original, providerRequest)
		time.Sleep(274 * day)
		requireRenewal(t, original, providerRequest)
		time.Sleep(2 * day)
		requireRenewal(t, original, providerRequest, "tls.crt", "tls.key")

		// The CA expires on day 3650.
		time.Sleep((3550 - 276) * day)
		beforeCARenewal := requireRenewal(t, original, providerRequest, "tls.crt", "tls.key")
		time.Sleep(20 * day)
		afterCARenewal := requireRenewal(t, beforeCARenewal, providerRequest, "ca.crt")
		requireRenewal(t, afterCARenewal, providerRequest)

		delete(afterCARenewal, "tls.crt")
		reissued := requireRenewal(t, afterCARenewal, providerRequest, "tls.crt", "tls.key")
		requireTrust(t, original, reissued, providerRequest)
		time.Sleep(200 * day)
		requireRenewal(t, reissued, providerRequest)
	})
}

func TestRenewReplacesInvalidData(t *testing.T) {
	allKeys, leafKeys := []string{"ca.crt", "ca.key", "tls.crt", "tls.key"}, []string{"tls.crt", "tls.key"}
	for name, c := range map[string]struct {
		edit         func(data map[string][]byte, request *Request)
		expectedKeys []string
	}{
		"empty Secret":        {func(data map[string][]byte, _ *Request) { clear(data) }, allKeys},
		"malformed CA":        {func(data map[string][]byte, _ *Request) { data["ca.crt"] = []byte("x") }, allKeys},
		"mismatched leaf key": {func(data map[string][]byte, _ *Request) { data["tls.key"] = data["ca.key"] }, leafKeys},
		"different DNS name":  {func(_ map[string][]byte, r *Request) { r.DNSNames = []string{"localhost"} }, leafKeys},
		"leaf in place of CA": {func(data map[string][]byte, _ *Request) {
			data["ca.crt"], data["ca.key"] = data["tls.crt"], data["tls.key"]
		}, allKeys},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				data, request := readCertControllerSecret(t), providerRequest
				c.edit(data, &request)
				requireRenewal(t, requireRenewal(t, data, request, c.expectedKeys...), request)
			})
		})
	}
}
