//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// waitForInjectedPool times out long before an entry in Gatekeeper's response cache expires, which takes three minutes.
func waitForInjectedPool(t *testing.T, c *testcluster.Cluster, namespace, pool string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	testcluster.WaitUntil(t, "pods get pool "+pool, func() error {
		err := checkInjectedPool(t, c, namespace, pool)
		if time.Now().After(deadline) {
			t.Fatalf("pods of %s did not get pool %q within a minute: %v", namespace, pool, err)
		}
		return err
	})
}

func TestLookupProvider(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	c.Install(t, lookupMode)
	provider := c.WaitForServer(t, "pools")
	status := func(t *testing.T) testcluster.Result {
		t.Helper()
		return c.RunTenantgate(t, "status", "--settings="+c.WriteFile(t, lookupMode))
	}
	status(t).ExpectExitCode(t, 0)

	t.Run("a namespace made a moment ago works, whatever its pool is called", func(t *testing.T) {
		for i, pool := range []string{"007", "true", "Pool_A.1", strings.Repeat("p", 63), "tenant-a"} {
			namespace := fmt.Sprint("new-", i)
			c.AddNamespace(t, namespace, newPinLabels(pool))
			requireNoError(t, checkInjectedPool(t, c, namespace, pool))
		}
	})

	t.Run("Gatekeeper's response cache does not outlast a relabel", func(t *testing.T) {
		c.AddNamespace(t, "moving", newPinLabels("pool-a"))
		requireNoError(t, checkInjectedPool(t, c, "moving", "pool-a"))
		for _, pool := range []string{"pool-b", "", "pool-a"} {
			c.RunKubectl(t, "label", "--overwrite", "namespace", "moving", poolLabelKey+"="+pool).ExpectExitCode(t, 0)
			waitForInjectedPool(t, c, "moving", pool)
		}
		provider.Kill()
		c.RunKubectl(t, "label", "--overwrite", "namespace", "moving", poolLabelKey+"=pool-b").ExpectExitCode(t, 0)
		provider.Start(t)
		waitForInjectedPool(t, c, "moving", "pool-b")
	})

	t.Run("it counts its lookups", func(t *testing.T) {
		response, err := http.Get(provider.MetricsURL)
		requireNoError(t, err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		requireNoError(t, err)
		if !strings.Contains(string(metrics), `tenantgate_pool_lookups_total{outcome="cached"}`) {
			t.Errorf("no count of lookups among:\n%s", metrics)
		}
	})

	t.Run("it turns away a client with no certificate", func(t *testing.T) {
		field := func(name string) string {
			return c.RunKubectl(t, "get", "provider", "tenantgate-pools", "--output=jsonpath={.spec."+name+"}").ExpectExitCode(t, 0).Stdout
		}
		authority, err := base64.StdEncoding.DecodeString(field("caBundle"))
		requireNoError(t, err)
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(authority)
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get(field("url"))
		if err == nil {
			requireNoError(t, response.Body.Close())
			t.Fatal("it answered ", response.Status)
		}
		testcluster.WaitUntil(t, "it logs the reason", func() error {
			if !strings.Contains(provider.ReadLog(t), "client didn't provide a certificate") {
				return err
			}
			return nil
		})
	})

	t.Run("its pods meet the restricted level", func(t *testing.T) {
		var deployment appsv1.Deployment
		requireNoError(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "tenantgate-system", Name: "tenantgate-pools"}, &deployment))
		pod := newMinimalPod("tenantgate-system", "pools")
		requireNoError(t, checkDenial(c.Client.Create(t.Context(), pod, client.DryRunAll), `violates PodSecurity "restricted`))
		requireNoError(t, c.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: deployment.Spec.Template.Spec}, client.DryRunAll))
	})

	t.Run("its account can do no more than it must", func(t *testing.T) {
		for _, request := range []string{
			"get secrets --namespace=gatekeeper-system", "list secrets --all-namespaces",
			"list secrets --namespace=tenantgate-system", "patch namespaces", "list pods --all-namespaces",
			"patch providers/another", "patch mutatingwebhookconfigurations/gatekeeper-mutating-webhook-configuration", "create assign",
		} {
			c.RunShell(t, "kubectl auth can-i --as=system:serviceaccount:tenantgate-system:tenantgate-pools "+request).ExpectExitCode(t, 1).ExpectOutput(t, "no")
		}
		if log := provider.ReadLog(t); strings.Contains(log, "forbidden") {
			t.Errorf("it lacks a permission:\n%s", log)
		}
	})

	t.Run("it registers again when its Provider is deleted", func(t *testing.T) {
		c.RunKubectl(t, "delete", "provider", "tenantgate-pools").ExpectExitCode(t, 0)
		c.RunKubectl(t, "wait", "--for=create", "--timeout=3m", "provider/tenantgate-pools").ExpectExitCode(t, 0)
		testcluster.WaitUntil(t, "pods get placement", func() error { return checkInjectedPool(t, c, "tenant-a", "pool-a") })
	})

	t.Run("it stops cleanly, and pinned pods are denied until it is back", func(t *testing.T) {
		c.Apply(t, strings.Replace(formatWorkload("DaemonSet", "tenant-a", "agent", ""), "metadata: {", "metadata: {finalizers: [example.com/hold], ", 1))
		if code := provider.Stop(); code != 0 {
			t.Errorf("exit %d on SIGTERM", code)
		}
		testcluster.WaitUntil(t, "Gatekeeper has dropped its cached answer", func() error {
			return checkDenial(checkInjectedPool(t, c, "tenant-a", "pool-a"), "tenantgate-pools")
		})
		requireNoError(t, checkInjectedPool(t, c, "default", ""))
		c.RunKubectl(t, "label", "daemonset/agent", "--namespace=tenant-a", "team=shop").ExpectExitCode(t, 1).ExpectOutput(t, "did not say which pool")
		c.RunShell(t, `
			kubectl delete daemonset/agent --namespace=tenant-a --wait=false
			kubectl patch daemonset/agent --namespace=tenant-a --type=merge --patch='{"metadata": {"finalizers": null}}'`).ExpectExitCode(t, 0)
		testcluster.WaitUntil(t, "status reports it", func() error {
			if report := status(t).Stdout; !strings.Contains(report, "Deployment tenantgate-system/tenantgate-pools") {
				return fmt.Errorf("it says:\n%s", report)
			}
			return nil
		})
		provider.Start(t)
		c.WaitForServer(t, "pools")
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))
	})
}
