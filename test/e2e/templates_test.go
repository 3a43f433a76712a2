//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// test/e2e/run runs this on every supported Gatekeeper, each of which links another OPA.
func TestTemplatesCompile(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	paths, err := filepath.Glob("../../templates/*/k8s*.yaml")
	requireNoError(t, err)
	if len(paths) == 0 {
		t.Fatal("found no template under ../../templates")
	}
	c.RunKubectl(t, "apply", "--server-side", "--filename="+strings.Join(paths, ",")).ExpectExitCode(t, 0)

	connection, err := cluster.Connect(c.Config)
	requireNoError(t, err)
	testcluster.WaitUntil(t, "Gatekeeper has compiled every template", func() error {
		var compiledCount int
		var failures []string
		requireNoError(t, connection.ForEachObject(t.Context(), cluster.TemplateKind, func(template *manifest.Object) {
			if health := gatekeeper.GetHealth(template, gatekeeper.State{}); health.Reason != "" {
				failures = append(failures, template.GetName()+": "+health.Reason)
			} else {
				compiledCount++
			}
		}))
		if compiledCount != len(paths) {
			return fmt.Errorf("%d of %d are compiled: %q", compiledCount, len(paths), failures)
		}
		return nil
	})
}
