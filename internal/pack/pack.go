// Package pack defines the contract of a pack, the settings, and the pure function Build that turns settings and
// cluster objects into policies. Every command uses Build, so the policies tested offline are those installed.
package pack

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Hooks are the parts of a pack that Rego cannot express. Every function is optional.
type Hooks struct {
	// Name is the name of the pack's directory under rego/.
	Name string
	// Inputs returns the cluster objects that Build needs in addition to Namespaces and synced kinds.
	Inputs func(*Settings) []Input
	// Kinds are the kinds that Build adds in addition to the common kinds, or at a different stage.
	Kinds []Kind
	// Build runs when the pack is enabled, before its constraints are written.
	Build func(*Builder) error

	// RecoverSettings returns the settings that can be derived from the pack's objects but not from its constraints.
	RecoverSettings func(objects []*manifest.Object) map[string]any
	// FormerDefaults returns, for each setting that takes effect in settings and whose default has changed, the default
	// of earlier releases. Stored settings that omit it mean that value, and FormatYAML always writes it.
	FormerDefaults func(settings *Settings) map[string]any
	// Migrate copies to next the values of previous that the cluster still needs.
	Migrate func(previous, next *Settings, clusterObjects []*manifest.Object)
	// BuildTransition returns mutators that satisfy the constraints of both previous and next, for render.
	BuildTransition func(previous, next *Settings, clusterObjects []*manifest.Object) ([]*manifest.Object, error)
	// FindBreakingChanges compares previous with next, which may omit the pack or be nil. The default reports each
	// namespace whose locked keys would no longer be read.
	FindBreakingChanges func(previous, next *Settings, clusterObjects []*manifest.Object) []result.Finding
}

// Input selects cluster objects that the library is built from, or that its policies read.
type Input struct {
	Kind schema.GroupVersionKind
	// Namespace and Name are optional filters.
	Namespace, Name string
}

// Pack is a directory of Rego with a pack.yaml, and the Hooks of the same name.
type Pack struct {
	Hooks       `json:"-"`
	Description string `json:"description"`
	// Default enables the pack on a first install that names no packs.
	Default bool `json:"default"`
	// Settings are the schemas of the pack's section of the settings file.
	Settings map[string]spec.Schema `json:"settings"`
	// Computed are the schemas of the values that the Build hook adds to the settings.
	Computed map[string]spec.Schema `json:"computed"`
	// Aliases maps a setting and a short name to a value.
	Aliases  map[string]map[string]string `json:"aliases"`
	Locks    Locks                        `json:"locks"`
	Policies []*Policy                    `json:"-"`
}

// Locks are keys of Namespace metadata that only administrators may write.
type Locks struct {
	Labels      []string `json:"labels"`
	Annotations []string `json:"annotations"`
}

// Catalog is a set of packs, in order of name.
type Catalog []*Pack

// Policies returns the policies of every pack.
func (c Catalog) Policies() []*Policy {
	return slices.Concat(mapSlice(c, func(pack *Pack) []*Policy { return pack.Policies })...)
}

func (c Catalog) findPolicy(kind string) *Policy {
	policies := c.Policies()
	return policies[slices.IndexFunc(policies, func(policy *Policy) bool { return policy.Kind == kind })]
}

// Names returns the names of the packs.
func (c Catalog) Names() []string {
	return mapSlice(c, func(pack *Pack) string { return pack.Name })
}

// Load returns a pack for each directory of source that has a pack.yaml, with the hooks of the same name.
func Load(source fs.FS, hooks ...Hooks) (Catalog, error) {
	files, _ := fs.Glob(source, "*/pack.yaml") // Glob fails only on a malformed pattern.
	var packs Catalog
	for _, file := range files {
		pack, err := loadPack(source, file)
		if err != nil {
			return nil, err
		}
		packs = append(packs, pack)
	}
	for _, packHooks := range hooks {
		i := slices.Index(packs.Names(), packHooks.Name)
		if i < 0 {
			return nil, fmt.Errorf("loading hooks: rego/%s/pack.yaml does not exist", packHooks.Name)
		}
		packs[i].Hooks = packHooks
	}
	return packs, nil
}

func loadPack(source fs.FS, file string) (*Pack, error) {
	pack := &Pack{Name: path.Dir(file)}
	data, err := fs.ReadFile(source, file)
	if err == nil {
		err = yaml.UnmarshalStrict(data, pack)
	}
	if err != nil {
		return nil, fmt.Errorf("rego/%s: %w", file, err)
	}
	files, err := fs.Glob(source, pack.Name+"/*/*.rego")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if strings.HasSuffix(file, "_test.rego") {
			continue
		}
		policy, err := loadPolicy(source, pack, file)
		if err != nil {
			return nil, fmt.Errorf("rego/%s: %w", file, err)
		}
		pack.Policies = append(pack.Policies, policy)
	}
	return pack, nil
}
