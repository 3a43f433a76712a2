//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

// addKyvernoKinds serves Kyverno's two kinds with no schema, so that malformed rules reach Gatekeeper.
func addKyvernoKinds(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	for _, kind := range [][]any{{"ClusterPolicy", "clusterpolicies", "Cluster"}, {"Policy", "policies", "Namespaced"}} {
		c.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.kyverno.io}
spec:
  group: kyverno.io
  names: {kind: %[1]s, plural: %[2]s}
  scope: %[3]s
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind...))
	}
	c.RunKubectl(t, "wait", "--for=condition=Established", "--timeout=3m", "crd", "--all").ExpectExitCode(t, 0)
}

func TestGenerateTables(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	addKyvernoKinds(t, c)
	files, err := filepath.Glob("../../testdata/generate/*.yaml")
	requireNoError(t, err)
	// A replay cannot wait for the aggregation controller. TestGenerateAccessAgreesWithTheAuthorizer does.
	// A cluster always has RBAC, and install reads no CRD for its scope.
	replay.RunTables(t, c, slices.DeleteFunc(files, func(file string) bool {
		return slices.Contains([]string{"aggregation.yaml", "unnamed.yaml", "definitions.yaml", "all-permissions.yaml", "permissions.yaml", "policy.yaml"}, filepath.Base(file))
	})...)

	t.Run("the table of built-in kinds agrees with discovery", func(t *testing.T) {
		lists, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerPreferredResources()
		requireNoError(t, err)
		var unknown []string
		for _, list := range lists {
			group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
			if strings.HasSuffix(group, "gatekeeper.sh") || group == "kyverno.io" {
				continue
			}
			for _, served := range list.APIResources {
				if !slices.ContainsFunc(kube.BuiltInKinds, func(k kube.Kind) bool {
					return k.Group == group && k.Kind == served.Kind && k.Resource == served.Name && k.Namespaced == served.Namespaced
				}) {
					unknown = append(unknown, served.Kind)
				}
			}
		}
		// The pinned clients have none for these two.
		if slices.Sort(unknown); !slices.Equal(unknown, []string{"APIService", "Binding"}) {
			t.Errorf("the table lacks or misdescribes %v", unknown)
		}
	})
}
