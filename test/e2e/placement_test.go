//go:build e2e

package e2e

import (
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

func TestPlacementTables(t *testing.T) {
	replay.RunTables(t, testcluster.Start(t, testcluster.Options{}), "../../testdata/placement")
}
