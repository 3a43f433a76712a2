// Package offline adapts the output of pack.Build to the simulator, so that neither imports the other.
package offline

import (
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// NewLibraryBuilder returns the value of simulator.Options.Library that builds the packs with settings.
func NewLibraryBuilder(settings *pack.Settings) func(inventory []*manifest.Object) (simulator.Library, error) {
	return func(inventory []*manifest.Object) (simulator.Library, error) {
		library, err := pack.Build(settings, inventory)
		if err != nil {
			return simulator.Library{}, err
		}
		return simulator.Library{
			Policies: library.Objects(), Providers: library.Providers, Notes: library.Notes, NamespaceWarnings: library.NamespaceWarnings,
		}, nil
	}
}
