//go:build library

package simulator_test

import (
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil"
)

// Each template is loaded separately, because Gatekeeper's two engines interfere with each other on a DELETE.
func TestLibraryTemplatesAgreeWithGatekeeper(t *testing.T) {
	total := 0
	for policy := range slices.Chunk(testutil.LibraryPolicies(t), 2) {
		violationCount, _ := compareWithUpstream(t, policy, 400)
		total += violationCount
	}
	if total < 1000 {
		t.Errorf("compared %d violations, expected at least 1000", total)
	}
}
