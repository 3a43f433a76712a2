package testcluster

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/controller/certificate"
)

const (
	mainModule          = "github.com/tenantgate/tenantgate"
	gatekeeperModule    = "github.com/open-policy-agent/gatekeeper/v3"
	gatekeeperNamespace = "gatekeeper-system"
)

// gatekeeperPod owns Gatekeeper's status objects. With --debug-use-fake-pod the
// garbage collector would delete them as fast as Gatekeeper wrote them.
const gatekeeperPod = `
apiVersion: v1
kind: Pod
metadata: {name: gatekeeper, namespace: ` + gatekeeperNamespace + `}
spec:
  serviceAccountName: gatekeeper-admin
  schedulingGates: [{name: tenantgate.dev/runs-elsewhere}]
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - {name: manager, image: gatekeeper, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`

// Gatekeeper is one process that runs the operations of both Gatekeeper Deployments.
type Gatekeeper struct {
	*Process
	// URL is where its webhooks listen.
	URL string
	// CertDir holds ca.crt, and the tls.crt and tls.key that it both serves and calls providers with.
	CertDir string

	health string
}

// Start runs Gatekeeper and waits until it has loaded the cluster's policies.
func (g *Gatekeeper) Start(tb testing.TB) {
	tb.Helper()
	g.Process.Start(tb)
	g.waitUntilReady(tb, g.CheckReady)
}

// CheckReady returns nil when Gatekeeper's readiness probe passes.
func (g *Gatekeeper) CheckReady() error { return CheckURL("http://" + g.health + "/readyz") }

// buildGatekeeper builds the server in the module test/gatekeeper/vX.Y. X.Y is $GATEKEEPER_VERSION,
// such as 3.23, and defaults to the version that the main module links.
func buildGatekeeper(tb testing.TB) (program, sourceDirectory string) {
	tb.Helper()
	version := os.Getenv("GATEKEEPER_VERSION")
	if version == "" {
		linked := utilversion.MustParse(runGoCached(tb, "list", "-m", "-f", "{{.Version}}", gatekeeperModule))
		version = fmt.Sprintf("%d.%d", linked.Major(), linked.Minor())
	}
	directory := filepath.Join(FindModuleDirectory(tb, mainModule), "test", "gatekeeper", "v"+version)
	program = runGoCached(tb, "-C", directory, "tool", "-n", gatekeeperModule)
	return program, runGoCached(tb, "-C", directory, "list", "-m", "-f", "{{.Dir}}", gatekeeperModule)
}

func (c *Cluster) startGatekeeper(tb testing.TB) {
	tb.Helper()
	port := allocatePort(tb)
	g := &Gatekeeper{URL: "https://localhost:" + port, CertDir: filepath.Join(c.dir, "gatekeeper"), health: AllocateAddress(tb)}
	c.Gatekeeper = g
	authority := c.writeGatekeeperCertificates(tb)

	program, sourceDirectory := buildGatekeeper(tb)
	upstreamManifest, err := os.ReadFile(filepath.Join(sourceDirectory, "deploy", "gatekeeper.yaml"))
	requireNoError(tb, err)
	var webhooks []*unstructured.Unstructured
	for _, object := range ParseObjects(tb, string(upstreamManifest)) {
		switch object.GetKind() {
		case "Deployment", "Service", "PodDisruptionBudget", "ResourceQuota":
			// Gatekeeper does not run in a pod here.
		case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
			redirectWebhooks(tb, object, g.URL, authority, c.options)
			webhooks = append(webhooks, object)
		default:
			c.ApplyObjects(tb, object)
		}
	}
	c.RunKubectl(tb, "wait", "--for=condition=Established", "--timeout="+waitTimeout.String(), "crd", "--all").ExpectExitCode(tb, 0)

	c.Apply(tb, gatekeeperPod)

	g.Process = c.NewProcess(tb, program, append([]string{
		"--disable-cert-rotation", "--cert-dir=" + g.CertDir,
		"--host=" + loopback, "--port=" + port, "--health-addr=" + g.health,
		"--api-cache-dir=" + tb.TempDir(), "--exempt-namespace=" + gatekeeperNamespace,
		"--disable-opa-builtin={http.send}", "--shutdown-delay=0",
		// The Prometheus backend would listen on every interface. This one listens
		// on none, and no test lasts until its first push.
		"--metrics-backend=opentelemetry", "--otlp-endpoint=" + g.health, "--otlp-metric-interval=24h",
	}, c.options.GatekeeperFlags...)...)
	g.Env = []string{
		"POD_NAMESPACE=" + gatekeeperNamespace, "POD_NAME=gatekeeper",
		"KUBECONFIG=" + WriteKubeconfig(tb, c.NewUserConfig(FormatServiceAccountUser(gatekeeperNamespace, "gatekeeper-admin"))),
	}
	g.Start(tb)
	c.ApplyObjects(tb, webhooks...)

	// The API server loads webhooks asynchronously, so wait until it calls them.
	WaitUntil(tb, "the API server calls Gatekeeper", func() error {
		exempt := &corev1.Namespace{Name: "probe", Labels: map[string]string{"admission.gatekeeper.sh/ignore": "yes"}}
		if err := c.Client.Create(tb.Context(), exempt, client.DryRunAll); !apierrors.IsForbidden(err) {
			return fmt.Errorf("a namespace that exempts itself was not denied: %s", fmt.Sprint(err))
		}
		return nil
	})
}

// writeGatekeeperCertificates issues the certificates of Gatekeeper's rotator, with localhost as an additional name.
func (c *Cluster) writeGatekeeperCertificates(tb testing.TB) (authorityPEM []byte) {
	tb.Helper()
	data, err := certificate.Renew(nil, certificate.Request{
		CAName:   "gatekeeper-ca",
		DNSNames: []string{"gatekeeper-webhook-service." + gatekeeperNamespace + ".svc", "localhost"},
		Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	requireNoError(tb, err)
	for name, content := range data {
		c.writeFile(tb, filepath.Join("gatekeeper", name), content)
	}
	return data[certificate.CACertKey]
}

func redirectWebhooks(tb testing.TB, configuration *unstructured.Unstructured, url string, authority []byte, options Options) {
	tb.Helper()
	for _, item := range configuration.Object["webhooks"].([]any) {
		webhook := item.(map[string]any)
		path, _, err := unstructured.NestedString(webhook, "clientConfig", "service", "path")
		requireNoError(tb, err)
		webhook["clientConfig"] = map[string]any{"url": url + path, "caBundle": base64.StdEncoding.EncodeToString(authority)}
		if !options.UpstreamTimeouts {
			webhook["timeoutSeconds"] = int64(30)
		}
	}
}
