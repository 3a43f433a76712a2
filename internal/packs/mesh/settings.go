// Package mesh computes the Istio policies that allow calls only between the apps of a project.
package mesh

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Pack is the pack's name.
const Pack = "mesh"

// The custom resources that the pack reads. Unlike v1, v1beta1 is served by
// every Istio that Verrazzano shipped, and it shows the same objects.
var (
	PolicyKind      = schema.GroupVersionKind{Group: "security.istio.io", Version: "v1beta1", Kind: "AuthorizationPolicy"}
	PolicyResource  = PolicyKind.GroupVersion().WithResource("authorizationpolicies")
	ProjectKind     = schema.GroupVersionKind{Group: "clusters.verrazzano.io", Version: "v1alpha1", Kind: "VerrazzanoProject"}
	ProjectResource = ProjectKind.GroupVersion().WithResource("verrazzanoprojects")
)

// Settings are described in rego/mesh/pack.yaml.
type Settings struct {
	AppLabel           string              `json:"appLabel"`
	ProjectLabel       string              `json:"projectLabel"`
	ProjectNamespace   string              `json:"projectNamespace"`
	TrustDomain        string              `json:"trustDomain"`
	TrustDomainAliases []string            `json:"trustDomainAliases"`
	PlatformPrincipals []string            `json:"platformPrincipals"`
	Preset             string              `json:"preset"`
	Guests             map[string][]string `json:"guests"`
	CreatePolicies     bool                `json:"createPolicies"`
}

// presets are duplicated in K8sMeshPrincipals; a test checks that they agree.
var presets = map[string][]string{"verrazzano": {
	"verrazzano-system/verrazzano-monitoring-operator",
	"verrazzano-monitoring/prometheus-operator-kube-p-prometheus",
}}

// listExternalPrincipals returns the principals outside project that may call its apps. For "", these are only the platform's.
func (s Settings) listExternalPrincipals(project string) []string {
	var principals []string
	for _, callers := range [][]string{s.PlatformPrincipals, presets[s.Preset], s.getGuests(project)} {
		for _, caller := range callers {
			if namespace, account, _ := strings.Cut(caller, "/"); !strings.Contains(account, "/") {
				caller = s.formatPrincipal(namespace, account)
			}
			principals = append(principals, s.canonicalizePrincipal(caller))
		}
	}
	return principals
}

func (s Settings) getGuests(project string) []string {
	if project == "" {
		return nil
	}
	return s.Guests[project]
}

func (s Settings) formatPrincipal(namespace, account string) string {
	return s.TrustDomain + "/ns/" + namespace + "/sa/" + account
}

func (s Settings) isMeshDomain(domain string) bool {
	return domain == s.TrustDomain || slices.Contains(s.TrustDomainAliases, domain)
}

// canonicalizePrincipal replaces cluster.local or an alias with the mesh's trust domain. Like Istio, it does so only
// in a principal of five segments.
func (s Settings) canonicalizePrincipal(principal string) string {
	domain, rest, _ := strings.Cut(principal, "/")
	if strings.Count(principal, "/") == 4 && (domain == "cluster.local" || s.isMeshDomain(domain)) {
		return s.TrustDomain + "/" + rest
	}
	return principal
}

// BuildController returns the component that reconciles the managed policies. It has no delete permission, because a
// workload without a policy accepts all callers.
func (s Settings) BuildController() component.Component {
	readVerbs, writeVerbs := []string{"list", "watch"}, []string{"list", "watch", "update"}
	if s.CreatePolicies {
		writeVerbs = append(writeVerbs, "create")
	}
	return component.Component{
		Name:           Pack,
		LeaderElection: true,
		ClusterRules: []rbacv1.PolicyRule{
			component.NewPolicyRule(readVerbs, "", "namespaces"),
			component.NewPolicyRule(readVerbs, "", "pods"),
			component.NewPolicyRule(readVerbs, "", "serviceaccounts"),
			// A Role would need Verrazzano's namespace to exist.
			component.NewPolicyRule(readVerbs, ProjectResource.Group, ProjectResource.Resource),
			component.NewPolicyRule(writeVerbs, PolicyResource.Group, PolicyResource.Resource),
			component.NewPolicyRule([]string{"create", "patch"}, "events.k8s.io", "events"),
		},
	}
}
