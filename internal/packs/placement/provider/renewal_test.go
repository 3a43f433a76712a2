package provider

import (
	"context"
	"crypto/tls"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestConcurrentReplicasStoreOneCertificate(t *testing.T) {
	secret := &corev1.Secret{Namespace: secretKey.Namespace, Name: secretKey.Name}
	kubeClient := fake.NewClientBuilder().WithObjects(secret).Build()
	first := certificateRenewer{kubeClient: kubeClient, dnsName: "provider"}

	// The first replica writes between the second replica's read and its update.
	var firstVersion string
	second := certificateRenewer{dnsName: "provider", kubeClient: interceptor.NewClient(kubeClient, interceptor.Funcs{
		Update: func(ctx context.Context, _ client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			requireNoError(t, first.renewSecret(ctx))
			requireNoError(t, kubeClient.Get(ctx, secretKey, secret))
			firstVersion = secret.ResourceVersion
			return kubeClient.Update(ctx, object)
		},
	})}
	for _, replica := range []certificateRenewer{second, second, first} {
		requireNoError(t, replica.renewSecret(t.Context()))
		requireNoError(t, kubeClient.Get(t.Context(), secretKey, secret))
		if secret.ResourceVersion != firstVersion {
			t.Fatalf("resourceVersion is %s, expected %s from the first update", secret.ResourceVersion, firstVersion)
		}
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	requireNoError(t, err)
	requireNoError(t, pair.Leaf.VerifyHostname("provider"))
}
