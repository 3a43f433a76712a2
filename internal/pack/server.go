package pack

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/pack/component"
)

func (c Catalog) buildServerSection() *Pack {
	return &Pack{Name: Servers, Description: "How `tenantgate serve` runs, for lookup mode and the controllers.", Settings: map[string]spec.Schema{
		"image":           *spec.StringProperty().WithPattern(`^\S+$`).WithDescription("The registry reference of the image that `make image` builds."),
		"imagePullSecret": *spec.StringProperty().WithDescription("The name of a pull Secret in " + component.Namespace + ", if the registry needs one."),
		controllersSetting: *spec.ArrayProperty(spec.StringProperty().WithEnum(toAnySlice(c.ListPacksWithController())...)).
			WithDescription("The packs whose controller runs. Defaults to each pack listed in packs, if image is set."),
	}}
}

// ListPacksWithController returns the names of the packs that have a controller.
func (c Catalog) ListPacksWithController() []string {
	return slices.DeleteFunc(slices.Clone(c), func(pack *Pack) bool { return !pack.hasController() }).Names()
}

const controllersSetting = "controllers"

// RunsController reports whether a pack's controller runs.
func (s *Settings) RunsController(pack string) bool {
	if names, isSet := s.sections[Servers][controllersSetting].([]any); isSet {
		return s.IsEnabled(pack) && slices.Contains(names, any(pack))
	}
	return s.IsSelected(pack) && s.sections[Servers]["image"] != nil
}

func (p *Pack) hasController() bool {
	return slices.ContainsFunc(p.Kinds, func(kind Kind) bool { return kind.Stage == StageControllers })
}

func (s *Settings) listActiveControllers() []string {
	return slices.DeleteFunc(s.EnabledPacks(), func(pack *Pack) bool { return !pack.hasController() || !s.RunsController(pack.Name) }).Names()
}

// setControllers sets serve.controllers to packs, or omits it if the default is equivalent.
func (s *Settings) setControllers(packs []string) {
	delete(s.sections[Servers], controllersSetting)
	packs = slices.DeleteFunc(s.EnabledPacks(), func(pack *Pack) bool { return !pack.hasController() || !slices.Contains(packs, pack.Name) }).Names()
	if !slices.Equal(packs, s.listActiveControllers()) {
		s.Set(Servers, controllersSetting, packs)
	}
}

// AddServer adds the objects that run server, a component of `tenantgate serve`.
func (b *Builder) AddServer(server component.Component) {
	image := GetSection[component.Image](b.Settings, Servers)
	if !slices.ContainsFunc(b.Items, func(item Item) bool { return item.Pack == Servers }) {
		namespace := component.NewNamespace()
		maps.Copy(namespace.Labels, BuildLabels(Servers))
		b.Add(namespace)
		if image.Name == "" {
			b.Problems = append(b.Problems, fmt.Errorf("the %s pack needs `tenantgate serve` in the cluster: "+
				"build its image with `make image`, push it, and name it in the setting serve.image", b.pack))
		}
	}
	// Only non-default values that the server reads are passed, so that other changes do not restart it and an older
	// image receives no unknown setting.
	section := b.Settings.getNonDefaultValues(b.pack)
	maps.DeleteFunc(section, func(name string, _ any) bool {
		return server.SettingNames != nil && !slices.Contains(server.SettingNames, name)
	})
	settings, err := yaml.Marshal(map[string]any{"packs": []string{b.pack}, b.pack: section})
	b.recordError(err)
	b.Add(server.BuildManifests(image, settings)...)
}
