// Package packs lists the built-in packs. No product code outside this directory imports or names one.
package packs

import (
	"sync"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/credentials"
	"github.com/tenantgate/tenantgate/internal/packs/generate"
	"github.com/tenantgate/tenantgate/internal/packs/mesh"
	"github.com/tenantgate/tenantgate/internal/packs/nodeports"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
	"github.com/tenantgate/tenantgate/rego"
)

// Catalog returns a pack for each directory of rego/, with its hooks.
var Catalog = sync.OnceValue(func() pack.Catalog {
	catalog, err := pack.Load(rego.Source, placement.Hooks, credentials.Hooks, mesh.Hooks, nodeports.Hooks, generate.Hooks)
	if err != nil {
		panic(err) // The source is embedded, so the tests detect this error.
	}
	return catalog
})

// LoadSettings reads the settings file at path. An empty path or an empty file yields the default settings.
func LoadSettings(path string) (*pack.Settings, error) {
	if path == "" {
		return Catalog().DefaultSettings(), nil
	}
	documents, err := manifest.ParseFile(path, manifest.Kubectl)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return Catalog().DefaultSettings(), nil
	case len(documents) > 1:
		return nil, documents[1].Origin.Errorf("a settings file must contain one document")
	}
	return Catalog().ParseSettings(documents[0])
}
