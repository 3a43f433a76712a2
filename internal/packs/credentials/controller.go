package credentials

import (
	_ "embed"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// BuildController returns the component that reconciles the mutators and Secrets of apps. confinement.yaml adds the
// restrictions that RBAC cannot express.
func (s Settings) BuildController() component.Component {
	readVerbs, writeVerbs := []string{"list", "watch"}, []string{"list", "watch", "create", "patch", "delete"}
	return component.Component{
		Name:           Pack,
		LeaderElection: true,
		ClusterRules: []rbacv1.PolicyRule{
			component.NewPolicyRule(readVerbs, AppKind.Group, "appenvconfigtemplatev2s"),
			component.NewPolicyRule(writeVerbs, assignKind.Group, "assign"),
			component.NewPolicyRule(writeVerbs, assignKind.Group, "assignmetadata"),
			component.NewPolicyRule([]string{"get", "list", "watch", "update", "delete"}, "", "secrets", keyCopy.Name, caCopy.Name),
			// RBAC cannot restrict create to a name.
			component.NewPolicyRule([]string{"create"}, "", "secrets"),
			component.NewPolicyRule([]string{"create", "patch"}, "events.k8s.io", "events"),
		},
		NamespaceRules: map[string][]rbacv1.PolicyRule{s.SystemNamespace: {
			component.NewPolicyRule([]string{"get", "list", "watch"}, "", "secrets"),
			component.NewPolicyRule(readVerbs, "", "configmaps", VaultConfigMap),
		}},
	}
}

//go:embed confinement.yaml
var confinementPolicies []byte

// buildConfinementValues uses the same structs as the mutators.
func (s Settings) buildConfinementValues() map[string]any {
	volumes, containers := []corev1.Volume{secretVolume}, []corev1.Container{}
	if s.VaultImage != "" {
		authContainer, renewalContainer := s.buildVaultContainers(vaultLogin{})
		volumes, containers = append(volumes, vaultVolumes...), append(containers, authContainer, renewalContainer)
	}
	return map[string]any{
		"protectedNamespaces": s.listProtectedNamespaces(), "keyMount": keyMount, "keyVariable": keyVariable,
		"volumes": volumes, "initContainers": containers,
	}
}
