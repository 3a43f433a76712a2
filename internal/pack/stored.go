package pack

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// The settings are stored on a ClusterRole without rules. No tenant can write one, it needs no namespace or CRD, and
// a user who runs status can already list it.
const (
	RecordName       = "tenantgate-settings"
	RecordAnnotation = "tenantgate.dev/settings"
)

// FormatYAML returns the shortest settings file that yields s in every release. Aliases are expanded.
func (s *Settings) FormatYAML() ([]byte, error) {
	values := map[string]any{"apiVersion": apiVersion, "kind": "Settings", "packs": s.EnabledPacks().Names(), "enforcement": s.Enforcement}
	if len(s.Policies) > 0 {
		values["policies"] = s.Policies
	}
	if len(s.Exceptions) > 0 {
		values["exceptions"] = s.Exceptions
	}
	explicit := s.clone()
	explicit.Packs = s.EnabledPacks().Names()
	explicit.setControllers(s.listActiveControllers())
	for _, section := range s.Catalog.listSections() {
		sectionValues := explicit.getNonDefaultValues(section.Name)
		for name := range section.findFormerDefaults(s) {
			sectionValues[name] = s.sections[section.Name][name]
		}
		if len(sectionValues) > 0 {
			values[section.Name] = sectionValues
		}
	}
	return yaml.Marshal(values)
}

func (p *Pack) findFormerDefaults(settings *Settings) map[string]any {
	if p.FormerDefaults == nil {
		return nil
	}
	return p.FormerDefaults(settings)
}

// BuildRecord returns the ClusterRole that stores s with the library.
func (s *Settings) BuildRecord() (*manifest.Object, error) {
	text, err := s.FormatYAML()
	if len(text) > apivalidation.TotalAnnotationSizeLimitB-1024 {
		err = s.Origin.Errorf("the settings take %d KiB, and the limit on a cluster is 255", len(text)>>10)
	}
	record := manifest.New(map[string]any{"apiVersion": rbacv1.SchemeGroupVersion.String(), "kind": "ClusterRole"})
	record.SetName(RecordName)
	record.SetLabels(labels.Merge(BuildLabels(Shared), labels.Set{stageLabel: StageSettings.String()}))
	record.SetAnnotations(map[string]string{RecordAnnotation: string(text)})
	return record, err
}

// IsSettingsRecord reports whether object has the kind and name of the result of BuildRecord.
func IsSettingsRecord(object *manifest.Object) bool {
	return object.GetName() == RecordName && object.Is(rbacv1.GroupName, "ClusterRole")
}

// ParseStoredSettings returns the settings that an installed or rendered library was built from, or nil if there is no library.
func (c Catalog) ParseStoredSettings(library []*manifest.Object) (*Settings, error) {
	i := slices.IndexFunc(library, IsSettingsRecord)
	if i < 0 {
		return c.recoverSettings(library)
	}
	settings, err := c.parseStoredText("the settings on ClusterRole "+RecordName, library[i].GetAnnotations()[RecordAnnotation])
	if err != nil {
		return nil, fmt.Errorf("%w. If a later tenantgate stored them, use that one; if not, delete that ClusterRole and pass --settings", err)
	}
	return settings, nil
}

// parseStoredText parses stored settings, which an earlier release may have written with other defaults.
func (c Catalog) parseStoredText(name, text string) (*Settings, error) {
	documents, err := manifest.Parse(name, []byte(text), manifest.Kubectl)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s: expected one document, got %d", name, len(documents))
	}
	settings, err := c.ParseSettings(documents[0])
	if err != nil {
		return nil, err
	}
	for _, pack := range c {
		for setting, formerDefault := range pack.findFormerDefaults(settings) {
			if documents[0].Field(pack.Name, setting).Value == nil {
				settings.Set(pack.Name, setting, formerDefault)
			}
		}
	}
	return settings, nil
}
