package testcluster

import (
	"crypto/rand"
	"testing"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
)

// WriteFile saves text, such as settings, and returns its path.
func (c *Cluster) WriteFile(tb testing.TB, text string) (path string) {
	tb.Helper()
	return c.writeFile(tb, rand.Text()+".yaml", []byte(text))
}

// Install runs `tenantgate install` with these settings, and fails the test unless it succeeds.
func (c *Cluster) Install(tb testing.TB, settings string, flags ...string) Result {
	tb.Helper()
	return c.RunTenantgate(tb, append([]string{"install", "--settings=" + c.WriteFile(tb, settings)}, flags...)...).ExpectExitCode(tb, 0)
}

// WaitForFallbackPolicies returns once the API server enforces the native policies as they are now.
func (c *Cluster) WaitForFallbackPolicies(tb testing.TB) {
	tb.Helper()
	connection, err := cluster.Connect(c.Config)
	requireNoError(tb, err)
	requireNoError(tb, gatekeeper.WaitForNativePolicies(tb.Context(), connection))
}

// RemoveFallbackPolicies deletes every native binding, so that only Gatekeeper validates.
func (c *Cluster) RemoveFallbackPolicies(tb testing.TB) {
	tb.Helper()
	c.RunKubectl(tb, "delete", "validatingadmissionpolicybindings", "--all").ExpectExitCode(tb, 0)
	c.WaitForFallbackPolicies(tb)
}
