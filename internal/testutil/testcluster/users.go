package testcluster

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FormatServiceAccountUser returns the user name of a ServiceAccount.
func FormatServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// NewUserConfig returns a config that impersonates user and groups.
func (c *Cluster) NewUserConfig(user string, groups ...string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return config
}

// NewUserClient returns a client that impersonates user and groups.
func (c *Cluster) NewUserClient(tb testing.TB, user string, groups ...string) client.WithWatch {
	tb.Helper()
	return NewClient(tb, c.NewUserConfig(user, groups...))
}

// NewClient returns an uncached client. Use unstructured objects for custom kinds.
func NewClient(tb testing.TB, config *rest.Config) client.WithWatch {
	tb.Helper()
	kube, err := client.NewWithWatch(config, client.Options{})
	requireNoError(tb, err)
	return kube
}

// WriteKubeconfig saves config for another program to use. Its one context is named "test".
func WriteKubeconfig(tb testing.TB, config *rest.Config) (path string) {
	tb.Helper()
	const name = "test"
	path = filepath.Join(tb.TempDir(), "kubeconfig")
	requireNoError(tb, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token:             config.BearerToken,
			Impersonate:       config.Impersonate.UserName,
			ImpersonateGroups: config.Impersonate.Groups,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path))
	return path
}
