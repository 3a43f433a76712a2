package placement

import (
	"crypto/sha256"
	"fmt"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// buildTransition returns mutators that inject the placement of both previous and next, so that the permanent
// mutators and the pin constraint can be updated in any order.
func buildTransition(previous, next *pack.Settings, clusterObjects []*manifest.Object) (mutators []*manifest.Object, err error) {
	if !InjectsPlacement(previous) || !InjectsPlacement(next) || GetSettings(previous).HasSamePlacement(GetSettings(next)) {
		return nil, nil
	}
	for i, librarySettings := range []*pack.Settings{previous, next} {
		settings := GetSettings(librarySettings)
		settings.Mode = Static
		pools, err := settings.FindPools(filterByKind(clusterObjects, "Namespace"))
		if err != nil {
			return nil, err
		}
		staticMutators, err := pack.ParseObjects(Pack, settings.BuildMutators(pools)...)
		if err != nil {
			return nil, err
		}
		for _, mutator := range staticMutators {
			// Gatekeeper runs mutators in name order, and these must run after a lookup pair.
			mutator.SetName(fmt.Sprintf("tenantgate-transit-%d-%.8x", i, sha256.Sum256(fmt.Append(nil, mutator.Object))))
		}
		mutators = append(mutators, staticMutators...)
	}
	return mutators, nil
}
