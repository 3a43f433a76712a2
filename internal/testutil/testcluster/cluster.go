// Package testcluster runs a real Kubernetes control plane and Gatekeeper on
// loopback. There is no kubelet: pods are admitted and scheduled, but never run.
package testcluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Options selects the components to run in addition to etcd, the API server and Gatekeeper.
type Options struct {
	// Scheduler binds pods to the Nodes that the test adds.
	Scheduler bool
	// Controllers runs the controller manager, and with it ServiceAccount admission.
	Controllers bool
	// MutatingAdmissionPolicy serves that API, which is off by default in Kubernetes 1.34.
	MutatingAdmissionPolicy bool
	// UpstreamTimeouts keeps the webhook timeouts of one and three seconds. The default is 30 seconds, so that a
	// webhook does not fail open on a loaded machine.
	UpstreamTimeouts bool
	// GatekeeperFlags come after the harness's own, and so override them.
	GatekeeperFlags []string
}

// Cluster is a running control plane. It stops when its test ends.
type Cluster struct {
	// Client, Config and Kubeconfig act as a cluster administrator.
	Client     client.WithWatch
	Config     *rest.Config
	Kubeconfig string
	Gatekeeper *Gatekeeper

	owner            testing.TB
	options          Options
	dir              string
	logs             string
	servers          map[string]*Server
	jobs             map[string]*job
	clientset        *kubernetes.Clientset
	mirrorsInventory bool
}

// Start returns once the cluster and Gatekeeper are ready.
func Start(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	log.SetLogger(logr.Discard())
	c := &Cluster{owner: tb, options: options, dir: tb.TempDir(), logs: tb.ArtifactDir(), jobs: map[string]*job{}}
	c.startAPIServer(tb, c.startEtcd(tb))
	if options.Scheduler {
		c.startComponent(tb, "kube-scheduler")
	}
	if options.Controllers {
		// Without a kubelet, node-lifecycle would taint every node and evict its pods.
		c.startComponent(tb, "kube-controller-manager", "--use-service-account-credentials", "--controllers=*,-node-lifecycle-controller")
	}
	c.startGatekeeper(tb)
	return c
}

func (c *Cluster) startEtcd(tb testing.TB) (url string) {
	tb.Helper()
	url, peer := "http://"+AllocateAddress(tb), "http://"+AllocateAddress(tb)
	c.NewProcess(tb, findKubernetesProgram(tb, "etcd"),
		"--data-dir="+filepath.Join(c.dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
	).Start(tb)
	return url
}

func (c *Cluster) startAPIServer(tb testing.TB, etcd string) {
	tb.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	requireNoError(tb, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	requireNoError(tb, err)
	port, token := allocatePort(tb), rand.Text()
	signingKeyFile := c.writeFile(tb, "service-accounts.key", signingKey)

	flags := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + port,
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.writeFile(tb, "apiserver.crt", certificate),
		"--tls-private-key-file=" + c.writeFile(tb, "apiserver.key", key),
		"--token-auth-file=" + c.writeFile(tb, "tokens.csv", fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token)),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=10.0.0.0/16", "--allow-privileged",
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if !c.options.Controllers {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount")
	}
	if c.options.MutatingAdmissionPolicy {
		flags = append(flags, "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	}
	server := c.NewProcess(tb, findKubernetesProgram(tb, "kube-apiserver"), flags...)
	server.Start(tb)

	c.Config = &rest.Config{
		Host:        "https://" + loopback + ":" + port,
		BearerToken: token,
		CAData:      certificate,
		QPS:         -1,
	}
	c.Client = NewClient(tb, c.Config)
	c.Kubeconfig = WriteKubeconfig(tb, c.Config)
	c.clientset, err = kubernetes.NewForConfig(c.Config)
	requireNoError(tb, err)
	server.waitUntilReady(tb, func() error {
		return c.clientset.RESTClient().Get().AbsPath("/readyz").Do(tb.Context()).Error()
	})
}

// startComponent runs a control plane program as the user that Kubernetes' own RBAC expects.
func (c *Cluster) startComponent(tb testing.TB, name string, flags ...string) {
	tb.Helper()
	c.NewProcess(tb, findKubernetesProgram(tb, name), append(flags,
		"--kubeconfig="+WriteKubeconfig(tb, c.NewUserConfig("system:"+name)),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
	)...).Start(tb)
}

func (c *Cluster) writeFile(tb testing.TB, name string, content []byte) (path string) {
	tb.Helper()
	path = filepath.Join(c.dir, name)
	requireNoError(tb, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(tb, os.WriteFile(path, content, 0o600))
	return path
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
