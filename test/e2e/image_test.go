//go:build e2e

package e2e

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// unpackImage builds the image and returns its root, its user and group, and its entry point.
func unpackImage(t *testing.T) (root, user, group string, entrypoint []string) {
	t.Helper()
	binary, directory, root := filepath.Join(t.TempDir(), "tenantgate"), t.TempDir(), t.TempDir()
	// A release's flags would compile every dependency again. This only links.
	_, err := runOffline(t, "go", "build", "-ldflags=-s -w -linkmode=external -extldflags=-static", "-o", binary, "./cmd/tenantgate")
	requireNoError(t, err)
	_, err = runOffline(t, "go", "run", "./internal/tools/image", "-binary", binary, "-out", directory)
	requireNoError(t, err)
	index, err := layout.ImageIndexFromPath(directory)
	requireNoError(t, err)
	listed, err := index.IndexManifest()
	requireNoError(t, err)
	image, err := index.Image(listed.Manifests[0].Digest)
	requireNoError(t, err)
	config, err := image.ConfigFile()
	requireNoError(t, err)
	tar := exec.CommandContext(t.Context(), "tar", "-x", "-C", root)
	tar.Stdin = mutate.Extract(image)
	requireNoError(t, tar.Run())
	user, group, _ = strings.Cut(config.Config.User, ":")
	return root, user, group, config.Config.Entrypoint
}

func TestImageReconcilesWithReadOnlyRoot(t *testing.T) {
	root, user, group, entrypoint := unpackImage(t)
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNamespace(t, "tenant-a", nil)
	c.AddNode(t, "node-a", map[string]string{nodePoolKey: "pool-tenant-a"}, corev1.Taint{Key: poolTaintKey, Effect: corev1.TaintEffectNoSchedule})
	c.RunShell(t, findCodeBlock(t, readme, "kubectl label")+findCodeBlock(t, readme, "tenantgate install")).ExpectExitCode(t, 0)
	requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-tenant-a"))

	c.AddNamespace(t, "tenantgate-system", nil)
	runHelm(t, c, "template tenantgate "+chartDirectory+" --set=image.repository=tenantgate --show-only=templates/rbac.yaml | kubectl apply -f -").ExpectExitCode(t, 0)
	token := c.RunKubectl(t, "create", "token", "tenantgate-keeper", "--namespace=tenantgate-system").ExpectExitCode(t, 0).Stdout
	account := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	requireNoError(t, os.MkdirAll(account, 0o755))
	for name, content := range map[string]string{"token": token, "ca.crt": string(c.Config.CAData), "namespace": "tenantgate-system"} {
		requireNoError(t, os.WriteFile(filepath.Join(account, name), []byte(content), 0o644))
	}
	server, err := url.Parse(c.Config.Host)
	requireNoError(t, err)
	health, metrics := testcluster.AllocateAddress(t), testcluster.AllocateAddress(t)
	sandbox := []string{
		"--die-with-parent", "--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL", "--ro-bind", root, "/", "--clearenv",
		"--setenv", "KUBERNETES_SERVICE_HOST", server.Hostname(), "--setenv", "KUBERNETES_SERVICE_PORT", server.Port(),
	}
	c.NewProcess(t, "bwrap", append(append(sandbox, entrypoint...), "serve", "keeper", "--health-address="+health, "--metrics-address="+metrics)...).Start(t)
	testcluster.WaitUntil(t, "the reconciler is ready", func() error { return testcluster.CheckURL("http://" + health + "/readyz") })
	addTenantWithNewPool(t, c, "b")
}
