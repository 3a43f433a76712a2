package live_test

import (
	"os"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// The test cluster serves none of these kinds, so the cluster tests cannot detect a missing permission.
func TestChartGrantsListOnKnownWorkloads(t *testing.T) {
	var permissions struct {
		Always map[string][]rbacv1.PolicyRule
	}
	text, err := os.ReadFile("../../../charts/tenantgate/files/rights.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &permissions)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, workload := range placement.GetSettings(packs.Catalog().DefaultSettings()).AllWorkloads() {
		resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: workload.Group, Kind: workload.Kind})
		required := []rbacv1.PolicyRule{component.NewPolicyRule([]string{"list"}, resource.Group, resource.Resource)}
		if covered, _ := validation.Covers(permissions.Always["cluster"], required); !covered && !workload.RunsOnce {
			t.Errorf("charts/tenantgate/files/rights.yaml lacks list on %s", resource.GroupResource())
		}
	}
}
