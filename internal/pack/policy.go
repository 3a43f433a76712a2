package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Policy is one Rego file and its METADATA.
type Policy struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	Definition  `json:"custom"`

	Pack *Pack `json:"-"`
	// Modules are the policy's file, then the libraries it imports.
	Modules []Module `json:"-"`

	template func() *manifest.Object
}

// Definition is the `custom` part of a policy's METADATA.
type Definition struct {
	Kind       string `json:"kind"`
	Constraint string `json:"constraint"`
	Version    string `json:"version"`
	// WarnOnly policies never deny, regardless of the settings.
	WarnOnly bool `json:"warnOnly"`
	// Part names a rule that can be excepted separately. An exception with labels disables only that rule.
	Part string `json:"part"`
	// LintIgnore lists the lint rules that do not apply to the template.
	LintIgnore string `json:"lintIgnore"`
	// Parameters are the pack's settings that the Rego reads.
	Parameters []string     `json:"parameters"`
	Sync       []SyncedKind `json:"sync"`
	// Match is the constraint's spec.match, in which $name expands to a setting.
	Match map[string]any `json:"match"`
}

// SyncedKind is a kind that a policy reads from the inventory.
type SyncedKind struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// Module is a Rego file of the library.
type Module struct {
	Path string
	Text string
}

var libraryImport = regexp.MustCompile(`^import data\.lib\.(\w+)`)

func (m Module) splitHeader() (header, code string) {
	start := strings.Index(m.Text, "\npackage ") + 1
	return m.Text[:start], m.Text[start:]
}

// loadPolicy parses METADATA as YAML, because parsing the Rego of every policy would slow down every command.
func loadPolicy(source fs.FS, pack *Pack, file string) (*Policy, error) {
	policy := &Policy{Pack: pack}
	if err := policy.addModule(source, file); err != nil {
		return nil, err
	}
	header, _ := policy.Modules[0].splitHeader()
	metadata, found := strings.CutPrefix(header, "# METADATA")
	if !found {
		return nil, errors.New("a policy must start with # METADATA")
	}
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(metadata, "\n#", "\n")), policy); err != nil {
		return nil, err
	}
	if policy.Title == "" || policy.Description == "" || policy.Kind == "" || policy.Constraint == "" || policy.Version == "" {
		return nil, errors.New("METADATA needs title, description, and kind, constraint and version under custom")
	}
	for _, name := range slices.Concat(policy.Parameters, listVariables(policy.Match)) {
		_, isComputed := pack.Computed[name]
		if _, isSetting := pack.Settings[name]; !isSetting && !isComputed {
			return nil, fmt.Errorf("%s is not a setting in %s/pack.yaml", name, pack.Name)
		}
	}
	policy.template = sync.OnceValue(policy.buildTemplate)
	return policy, nil
}

func (p *Policy) addModule(source fs.FS, file string) error {
	if slices.ContainsFunc(p.Modules, func(m Module) bool { return m.Path == "rego/"+file }) {
		return nil
	}
	data, err := fs.ReadFile(source, file)
	if err != nil {
		return err
	}
	// A Windows checkout must render the same templates.
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	p.Modules = append(p.Modules, Module{Path: "rego/" + file, Text: text})
	for line := range strings.Lines(text) {
		if match := libraryImport.FindStringSubmatch(line); match != nil {
			if err := p.addModule(source, fmt.Sprintf("lib/%[1]s/%[1]s.rego", match[1])); err != nil {
				return err
			}
		}
	}
	return nil
}
