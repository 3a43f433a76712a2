package reconciler

import (
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// The chart must grant list and watch on every input and kind that a pack declares.
func TestChartGrantsWatchOnPackInputs(t *testing.T) {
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
	inNamespace := []string{"ServiceAccount", "Role", "RoleBinding", "Secret", "Service", "Deployment", "PodDisruptionBudget"}
	for _, w := range listWatches(packs.Catalog().DefaultSettings()) {
		resource, _ := meta.UnsafeGuessKindToResource(w.Kind)
		if w.Kind.Group == "mutations.gatekeeper.sh" {
			resource.Resource = strings.ToLower(w.Kind.Kind)
		}
		granted := permissions.Always["cluster"]
		if w.isLibrary && slices.Contains(inNamespace, w.Kind.Kind) {
			granted = permissions.Always[component.Namespace]
		}
		needed := component.NewPolicyRule([]string{"list", "watch"}, resource.Group, resource.Resource, strings.Fields(w.Name)...)
		if covered, missing := validation.Covers(granted, []rbacv1.PolicyRule{needed}); !covered {
			t.Errorf("charts/tenantgate/files/rights.yaml lacks %v", missing)
		}
	}
}
