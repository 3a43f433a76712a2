// Package certificate issues and renews a TLS certificate and its CA, as the data of a Secret.
package certificate

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The Secret keys of the CA. The leaf certificate and its key are at tls.crt and tls.key.
const (
	CACertKey       = "ca.crt"
	CAPrivateKeyKey = "ca.key"
)

const (
	leafLifetime  = 365 * 24 * time.Hour
	renewalWindow = 90 * 24 * time.Hour
	maxClockSkew  = time.Hour
	// Earlier releases read only RSA keys, and share the Secret during a rolling update and after a rollback.
	rsaKeyBits = 2048
)

// Request describes a leaf certificate.
type Request struct {
	// CAName is the common name of a new CA.
	CAName string
	// DNSNames has at least one name. The first is also the common name.
	DNSNames []string
	Usages   []x509.ExtKeyUsage
}

// Renew returns a copy of data in which the CA and the leaf certificate satisfy request for 90 more days.
// It replaces only what is missing, invalid or expiring, so the result of a second call equals its input.
//
// A renewed CA keeps its key and subject. The old and the new CA certificate therefore verify the same leaf
// certificates, and servers and clients may load the result in any order.
func Renew(data map[string][]byte, request Request) (map[string][]byte, error) {
	renewed := map[string][]byte{}
	maps.Copy(renewed, data)
	deadline := time.Now().Add(renewalWindow)

	ca, err := tls.X509KeyPair(renewed[CACertKey], renewed[CAPrivateKeyKey])
	if err != nil || !ca.Leaf.IsCA {
		ca, err = createCA(request.CAName)
	} else if ca.Leaf.NotAfter.Before(deadline) {
		ca, err = signCA(ca.Leaf.Subject, ca.PrivateKey.(crypto.Signer))
	}
	if err != nil {
		return nil, fmt.Errorf("issuing CA certificate %q: %w", request.CAName, err)
	}
	if err := storeKeyPair(renewed, CACertKey, CAPrivateKeyKey, ca); err != nil {
		return nil, err
	}

	leaf, err := tls.X509KeyPair(renewed[corev1.TLSCertKey], renewed[corev1.TLSPrivateKeyKey])
	if err == nil && isValidAt(deadline, leaf.Leaf, ca.Leaf, request) {
		return renewed, nil
	}
	leaf, err = issueLeaf(ca, request)
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %q: %w", request.DNSNames, err)
	}
	return renewed, storeKeyPair(renewed, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, leaf)
}

func createCA(commonName string) (tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, rsaKeyBits)
	if err != nil {
		return tls.Certificate{}, err
	}
	return signCA(pkix.Name{CommonName: commonName, Organization: []string{"tenantgate"}}, key)
}

// signCA returns a self-signed CA certificate that is valid for ten years.
func signCA(subject pkix.Name, key crypto.Signer) (tls.Certificate, error) {
	ca, err := cert.NewSelfSignedCACert(cert.Config{
		CommonName:   subject.CommonName,
		Organization: subject.Organization,
		NotBefore:    time.Now().Add(-maxClockSkew),
	}, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{ca.Raw}, PrivateKey: key, Leaf: ca}, nil
}

func issueLeaf(ca tls.Certificate, request Request) (tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, rsaKeyBits)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{CommonName: request.DNSNames[0]},
		DNSNames:              request.DNSNames,
		NotBefore:             time.Now().Add(-maxClockSkew),
		NotAfter:              time.Now().Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           request.Usages,
		BasicConstraintsValid: true,
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// isValidAt reports whether leaf, signed by ca, is valid for request at deadline.
func isValidAt(deadline time.Time, leaf, ca *x509.Certificate, request Request) bool {
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	return !slices.ContainsFunc(request.DNSNames, func(name string) bool {
		options := x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: deadline, KeyUsages: request.Usages}
		_, err := leaf.Verify(options)
		return err != nil
	})
}

// storeKeyPair writes pair to data in PEM, unless data[certKey] and data[privateKeyKey] already hold it.
func storeKeyPair(data map[string][]byte, certKey, privateKeyKey string, pair tls.Certificate) error {
	stored, err := tls.X509KeyPair(data[certKey], data[privateKeyKey])
	if err == nil && stored.Leaf.Equal(pair.Leaf) {
		return nil
	}
	data[certKey] = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: pair.Certificate[0]})
	data[privateKeyKey], err = keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", privateKeyKey, err)
	}
	return nil
}
