package placement

import (
	_ "embed"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// Hooks are the Go parts of the pack.
var Hooks = pack.Hooks{
	Name: Pack,
	Inputs: func(librarySettings *pack.Settings) []pack.Input {
		inputs := []pack.Input{{Kind: corev1.SchemeGroupVersion.WithKind("Node")}}
		if GetSettings(librarySettings).PoolKey == karpenterKey {
			inputs = append(inputs, pack.Input{Kind: nodePoolKind})
		}
		return inputs
	},
	Kinds: slices.Concat(
		pack.NewKinds(pack.StageMutators, "admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
		pack.NewKinds(pack.StageMutators, "admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
	),
	Build: buildPack, RecoverSettings: recoverSettings, Migrate: migrateTaintKeys, BuildTransition: buildTransition,
	FindBreakingChanges: findBreakingChanges, FormerDefaults: findFormerDefaults,
}

var (
	//go:embed fallback.yaml
	fallbackPolicies []byte
	//go:embed lookup.yaml
	lookupPolicy []byte
	//go:embed injection.yaml
	injectionPolicy []byte
)

// GatekeeperMutatingWebhook is the configuration whose CA signs Gatekeeper's certificate.
const GatekeeperMutatingWebhook = "gatekeeper-mutating-webhook-configuration"

// Server is the component that implements Provider.
var Server = component.Component{
	Name:         "pools",
	SettingNames: []string{"mode", "tenantLabel", "tenantValue", "poolLabel"},
	ServesTLS:    true,
	ClusterRules: []rbacv1.PolicyRule{
		component.NewPolicyRule([]string{"get", "list", "watch"}, "", "namespaces"),
		component.NewPolicyRule([]string{"list", "watch"}, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", GatekeeperMutatingWebhook),
		component.NewPolicyRule([]string{"get", "create", "patch"}, "externaldata.gatekeeper.sh", "providers", Provider),
	},
}

// GetSettings returns the pack's section of the settings.
func GetSettings(librarySettings *pack.Settings) Settings {
	settings := pack.GetSection[Settings](librarySettings, Pack)
	if settings.TenantLabel == settings.PoolLabel {
		settings.TenantValue = anyValue
	}
	return settings
}

// InjectsPlacement reports whether librarySettings, which may be nil, install the mutators. dryrun enforcement installs none.
func InjectsPlacement(librarySettings *pack.Settings) bool {
	return librarySettings != nil && librarySettings.IsEnabled(Pack) && librarySettings.GetEnforcement(PinKind) != pack.DryRun
}

func buildPack(b *pack.Builder) error {
	settings := GetSettings(b.Settings)
	for _, pool := range slices.Sorted(maps.Keys(settings.AlsoAllowed)) {
		if len(content.IsLabelValue(pool)) > 0 || pool == "" {
			return b.Settings.Origin.At(Pack, "alsoAllowed", pool).Errorf("placement.alsoAllowed: %q is not a valid pool name", pool)
		}
	}
	settings.warnOfUnknownPools(b)
	pools, err := settings.FindPools(b.ClusterObjects)
	if err != nil {
		return err
	}
	if err := settings.CheckNodes(b.ClusterObjects); err != nil {
		b.Problems = append(b.Problems, err)
	}
	if !slices.ContainsFunc(filterByKind(b.ClusterObjects, "Namespace"), func(o *manifest.Object) bool { return settings.IsTenant(o.GetLabels()) }) {
		b.Notes = append(b.Notes, "no Namespace given is a tenant ("+settings.TenantLabel+"="+settings.TenantValue+")")
	}
	for _, name := range []string{metav1.NamespaceSystem, "gatekeeper-system"} {
		if !slices.Contains(settings.ExemptNamespaces, name) {
			settings.ExemptNamespaces = append(settings.ExemptNamespaces, name)
		}
	}
	b.Values["exemptNamespaces"] = settings.ExemptNamespaces
	b.Values["tenantValue"] = settings.TenantValue
	b.Values["tenants"], b.Values["pinned"] = settings.BuildTenantSelector(), settings.BuildPinnedSelector()
	b.Values["workloadKinds"], b.Values["workloadPlaces"] = settings.buildWorkloadParameters()
	alsoAllowed := map[string][]string{} // CEL cannot index null
	maps.Copy(alsoAllowed, settings.AlsoAllowed)
	variables := map[string]any{
		"taintKeys": settings.TaintKeys(), "alsoAllowed": alsoAllowed, "lookupSelector": settings.buildLookupSelector(),
		"apiVersion": "admissionregistration.k8s.io/" + settings.NativeVersion,
	}
	b.AddNative(pack.StageFallbackPolicies, fallbackPolicies, variables)
	if !InjectsPlacement(b.Settings) {
		return nil
	}
	if settings.Mode == Lookup {
		b.AddNative(pack.StageConfinement, lookupPolicy, variables)
		b.Providers[Provider] = settings.NewOfflineProvider(b.ClusterObjects)
		b.AddServer(Server)
	}
	b.Add(settings.BuildMutators(pools)...)
	nodesByPool := settings.groupNodesByPinnedPool(b.ClusterObjects)
	for i, item := range b.Items {
		if pool := GetInjectedPool(item.Object); pool != "" && item.Pack == Pack {
			_, isUsed := nodesByPool[pool]
			b.Items[i].Unused = !isUsed
		}
	}
	if settings.Native {
		b.AddNative(pack.StageMutators, injectionPolicy, variables)
	}
	return nil
}
