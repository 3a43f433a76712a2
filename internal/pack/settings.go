package pack

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Enforcement is the action taken on a violation.
type Enforcement string

// The enforcement actions, strongest first.
const (
	Deny   Enforcement = "deny"
	Warn   Enforcement = "warn"
	DryRun Enforcement = "dryrun"
)

// Compare returns a negative number if e is stricter than other, and zero if they are equal.
func (e Enforcement) Compare(other Enforcement) int {
	order := []Enforcement{Deny, Warn, DryRun}
	return slices.Index(order, e) - slices.Index(order, other)
}

// Settings are the settings file with its defaults filled in.
type Settings struct {
	// Packs are the selected packs. Empty enables the admission rules of every pack, for offline use; see Request.
	Packs       []string    `json:"packs,omitempty"`
	Enforcement Enforcement `json:"enforcement,omitempty"`
	// Policies overrides Enforcement, by policy kind.
	Policies   map[string]Enforcement `json:"policies,omitempty"`
	Exceptions []Exception            `json:"exceptions,omitempty"`
	// Exclude lists globs for the files that offline commands skip.
	Exclude []string `json:"exclude,omitempty"`

	Catalog  Catalog         `json:"-"`
	Origin   manifest.Origin `json:"-"`
	sections map[string]map[string]any
}

func (c Catalog) listSections() []*Pack { return append(slices.Clip(c), c.buildServerSection()) }

// DefaultSettings returns the settings of an empty settings file.
func (c Catalog) DefaultSettings() *Settings {
	settings := &Settings{Enforcement: Deny, Catalog: c}
	settings.populateSections(nil)
	return settings
}

// ParseSettings parses document strictly: an unknown or invalid setting is an error with its line.
func (c Catalog) ParseSettings(document manifest.Document) (*Settings, error) {
	document.Value = removeNulls(document.Value)
	if err := c.validateSettings(document); err != nil {
		return nil, err
	}
	fields, _ := document.Value.(map[string]any)
	settings := &Settings{Enforcement: Deny, Catalog: c, Origin: document.Origin}
	encoded, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(encoded, settings)
	}
	if err != nil {
		return nil, document.Origin.Errorf("%w", err)
	}
	settings.populateSections(fields)
	return settings, settings.checkExceptions()
}

// removeNulls drops null map entries, so that a section whose lines are all commented out is treated as absent.
func removeNulls(value any) any {
	fields, ok := value.(map[string]any)
	if !ok {
		return value
	}
	nonNullFields := make(map[string]any, len(fields))
	for key, child := range fields {
		if child != nil {
			nonNullFields[key] = removeNulls(child)
		}
	}
	return nonNullFields
}

func (s *Settings) populateSections(fields map[string]any) {
	s.sections = map[string]map[string]any{}
	for _, pack := range s.Catalog.listSections() {
		explicitValues, _ := fields[pack.Name].(map[string]any)
		values := map[string]any{}
		for name, schema := range pack.Settings {
			value, isSet := explicitValues[name]
			if !isSet {
				value = toJSONValue(schema.Default)
			}
			if value != nil {
				values[name] = pack.resolveAlias(name, value)
			}
		}
		s.sections[pack.Name] = values
	}
}

func (p *Pack) resolveAlias(setting string, value any) any {
	if alias, ok := value.(string); ok {
		return cmp.Or(p.Aliases[setting][alias], alias)
	}
	return value
}

// IsEnabled reports whether the admission rules of pack are enabled.
func (s *Settings) IsEnabled(pack string) bool { return len(s.Packs) == 0 || s.IsSelected(pack) }

// EnabledPacks returns the packs for which IsEnabled is true.
func (s *Settings) EnabledPacks() Catalog {
	return slices.DeleteFunc(slices.Clone(s.Catalog), func(pack *Pack) bool { return !s.IsEnabled(pack.Name) })
}

// IsSelected reports whether s.Packs explicitly lists pack.
func (s *Settings) IsSelected(pack string) bool { return slices.Contains(s.Packs, pack) }

// GetEnforcement returns the effective enforcement of the policy of kind.
func (s *Settings) GetEnforcement(kind string) Enforcement {
	enforcement := cmp.Or(s.Policies[kind], s.Enforcement)
	isWarnOnly := func(p *Policy) bool { return p.Kind == kind && p.WarnOnly }
	if enforcement == Deny && slices.ContainsFunc(s.Catalog.Policies(), isWarnOnly) {
		return Warn
	}
	return enforcement
}

// GetSection decodes the section name into T, using its json tags.
func GetSection[T any](s *Settings, name string) (section T) {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(s.sections[name], &section); err != nil {
		panic(err) // The values passed the section's schema, so T is incorrect.
	}
	return section
}

// Set changes one value of a section.
func (s *Settings) Set(section, name string, value any) {
	s.sections[section][name] = toJSONValue(value)
}

func (s *Settings) clone() *Settings {
	clone := *s
	clone.sections = map[string]map[string]any{}
	for name, section := range s.sections {
		clone.sections[name] = maps.Clone(section)
	}
	return &clone
}

func (s *Settings) getNonDefaultValues(section string) map[string]any {
	values, defaults := maps.Clone(s.sections[section]), s.Catalog.DefaultSettings().sections[section]
	maps.DeleteFunc(values, func(name string, value any) bool { return reflect.DeepEqual(toJSONValue(value), defaults[name]) })
	return values
}
