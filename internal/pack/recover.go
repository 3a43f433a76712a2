package pack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// DetectPacks returns the packs that have objects in library, and the subset that have a controller.
func (c Catalog) DetectPacks(library []*manifest.Object) (packs, controllers []string) {
	for _, object := range library {
		name := GetPackName(object)
		switch stage := c.GetStage(object); {
		// A tenant can copy the pack labels to its own objects.
		case !slices.Contains(c.Names(), name) || object.GetNamespace() != "" && object.GetNamespace() != component.Namespace:
		// An uninstall retains these for the user's objects.
		case stage == StageTemplates || stage == StageDefinitions:
		case stage == StageControllers && object.GetKind() == "Deployment":
			packs, controllers = append(packs, name), append(controllers, name)
		default:
			packs = append(packs, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(packs))), slices.Sorted(slices.Values(controllers))
}

// recoverSettings derives the settings of a library that has no settings record.
func (c Catalog) recoverSettings(library []*manifest.Object) (*Settings, error) {
	s := c.DefaultSettings()
	packs, controllers := c.DetectPacks(library)
	if len(packs) == 0 {
		return nil, nil
	}
	s.Packs = packs
	enforcement := map[string]Enforcement{}
	for _, pack := range s.EnabledPacks() {
		packObjects := slices.DeleteFunc(slices.Clone(library), func(object *manifest.Object) bool { return GetPackName(object) != pack.Name })
		for _, object := range packObjects {
			if object.GetNamespace() == component.Namespace && object.GetKind() == "Deployment" {
				if err := s.recoverServer(object); err != nil {
					return nil, err
				}
			}
		}
		for _, policy := range pack.Policies {
			i := slices.IndexFunc(packObjects, func(object *manifest.Object) bool {
				return object.GetKind() == policy.Kind && object.GetName() == policy.Constraint
			})
			if i >= 0 {
				enforcement[policy.Kind] = s.recoverConstraint(policy, manifest.Document{Value: packObjects[i].Object}.Field("spec"))
			}
		}
		if pack.RecoverSettings != nil {
			maps.Copy(s.sections[pack.Name], pack.RecoverSettings(packObjects))
		}
	}
	s.setEnforcement(enforcement)
	s.setControllers(controllers)
	// A constraint may have been edited, so the result is validated like a settings file.
	text, err := s.FormatYAML()
	if err != nil {
		return nil, err
	}
	return c.parseStoredText("the settings recovered from the installed constraints", string(text))
}

func (s *Settings) recoverServer(object *manifest.Object) error {
	var deployment appsv1.Deployment
	if err := object.DecodeInto(&deployment); err != nil {
		return err
	}
	image, text := component.RecoverInputs(&deployment)
	serverSettings, err := s.Catalog.parseStoredText("the settings of Deployment "+deployment.Name, text)
	if err != nil {
		return err
	}
	s.sections[GetPackName(object)] = serverSettings.sections[GetPackName(object)]
	s.Set(Servers, "image", image.Name)
	if image.PullSecret != "" {
		s.Set(Servers, "imagePullSecret", image.PullSecret)
	}
	return nil
}

func (s *Settings) recoverConstraint(policy *Policy, spec manifest.Document) Enforcement {
	setValue := func(name string, value any) {
		if _, isSetting := policy.Pack.Settings[name]; isSetting && value != nil {
			s.Set(policy.Pack.Name, name, value)
		}
	}
	for _, name := range policy.Parameters {
		setValue(name, spec.Field("parameters", name).Value)
	}
	for field, pattern := range policy.Match {
		if text, isString := pattern.(string); isString {
			setValue(strings.TrimPrefix(text, "$"), spec.Field("match", field).Value)
		}
	}
	return Enforcement(cmp.Or(spec.GetString("enforcementAction"), string(Deny)))
}
