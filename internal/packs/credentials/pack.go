package credentials

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Hooks are the Go parts of the pack.
var Hooks = pack.Hooks{
	Name: Pack,
	Inputs: func(librarySettings *pack.Settings) []pack.Input {
		return []pack.Input{{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Namespace: GetSettings(librarySettings).SystemNamespace, Name: VaultConfigMap}}
	},
	Kinds: pack.ListServerKinds(pack.StageControllers),
	Build: buildPack,
}

//go:embed fallback.yaml
var fallbackPolicy []byte

// GetSettings returns the pack's section of the settings.
func GetSettings(librarySettings *pack.Settings) Settings {
	return pack.GetSection[Settings](librarySettings, Pack)
}

func buildPack(b *pack.Builder) error {
	settings := GetSettings(b.Settings)
	definition, err := ParseCRD()
	if err != nil {
		return err
	}
	b.Add(definition)
	b.AddNative(pack.StageFallbackPolicies, fallbackPolicy, nil)
	if err := addAppMutators(b, settings); err != nil {
		return err
	}
	if !b.Settings.RunsController(Pack) {
		return nil
	}
	// The controller's Role is in the system namespace. The pack does not create it, because an uninstall would delete
	// every tenant's key.
	if hasNamespace(b, metav1.NamespaceSystem) && !hasNamespace(b, settings.SystemNamespace) {
		b.Problems = append(b.Problems, fmt.Errorf("the cluster has no namespace %s for the credentials pack's source Secrets: "+
			"create it, or set credentials.systemNamespace", settings.SystemNamespace))
	}
	b.AddNative(pack.StageConfinement, confinementPolicies, settings.buildConfinementValues())
	b.AddServer(settings.BuildController())
	return nil
}

func hasNamespace(b *pack.Builder, name string) bool {
	return slices.ContainsFunc(b.ClusterObjects, func(object *manifest.Object) bool { return object.GetName() == name && object.Is("", "Namespace") })
}

// addAppMutators skips an invalid app, which admission and the controller's Events report, so that one tenant cannot block an install.
func addAppMutators(b *pack.Builder, settings Settings) error {
	apps, vault, err := findApps(settings, b.ClusterObjects)
	if err != nil {
		return err
	}
	for _, namespace := range slices.Sorted(maps.Keys(apps)) {
		if app, _ := settings.SelectActiveApp(slices.Collect(maps.Values(apps[namespace]))); app != nil {
			mutators, _ := settings.BuildMutators(app, vault.Data)
			b.Add(mutators...)
		}
	}
	return nil
}

// findApps returns the apps by namespace and name. For duplicates, the last takes precedence.
func findApps(settings Settings, clusterObjects []*manifest.Object) (map[string]map[string]*App, *corev1.ConfigMap, error) {
	apps, vault := map[string]map[string]*App{}, &corev1.ConfigMap{}
	for _, object := range clusterObjects {
		var err error
		switch {
		case object.Is(AppKind.Group, AppKind.Kind):
			app := &App{}
			err = object.DecodeInto(app)
			if apps[app.Namespace] == nil {
				apps[app.Namespace] = map[string]*App{}
			}
			apps[app.Namespace][app.Name] = app
		case object.Is("", "ConfigMap") && object.GetNamespace() == settings.SystemNamespace && object.GetName() == VaultConfigMap:
			vault = &corev1.ConfigMap{}
			err = object.DecodeInto(vault)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return apps, vault, nil
}
