package provider

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenantgate/tenantgate/internal/controller/certificate"
	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

const renewalCheckPeriod = 10 * time.Second

var secretKey = client.ObjectKey{Namespace: component.Namespace, Name: placement.Server.ObjectName()}

// certificateRenewer keeps a valid certificate for dnsName in the provider's Secret. Every replica runs one:
// an update carries the resourceVersion that was read, so only the first of concurrent updates is stored.
type certificateRenewer struct {
	kubeClient client.Client
	dnsName    string
}

func (r certificateRenewer) run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := r.renewSecret(ctx); err != nil {
			log.FromContext(ctx).Error(err, "renewing the certificate", "secret", secretKey)
		}
	}, renewalCheckPeriod)
	return nil
}

func (r certificateRenewer) renewSecret(ctx context.Context) error {
	var secret corev1.Secret
	if err := r.kubeClient.Get(ctx, secretKey, &secret); err != nil {
		return fmt.Errorf("reading Secret %s: %w", secretKey, err)
	}
	renewed, err := certificate.Renew(secret.Data, certificate.Request{
		CAName:   placement.Provider + "-ca",
		DNSNames: []string{r.dnsName},
		Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil || maps.EqualFunc(secret.Data, renewed, bytes.Equal) {
		return err
	}
	secret.Data = renewed
	if err := r.kubeClient.Update(ctx, &secret); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("updating Secret %s: %w", secretKey, err)
	}
	return nil
}
