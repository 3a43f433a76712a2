// Package live lists the parts of the built-in packs that need a cluster. They are separate from packs.Catalog so that
// policytest does not link them.
package live

import (
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/controller"
	credentials "github.com/tenantgate/tenantgate/internal/packs/credentials/reconciler"
	mesh "github.com/tenantgate/tenantgate/internal/packs/mesh/reconciler"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
	"github.com/tenantgate/tenantgate/internal/packs/placement/provider"
	"github.com/tenantgate/tenantgate/internal/packs/placement/rollout"
)

// Extensions and Checks hold the packs' hooks for install and status, keyed by pack name.
var (
	Extensions = map[string]install.Extension{placement.Pack: rollout.Extension}
	Checks     = map[string]status.Check{placement.Pack: rollout.Check}
)

// Components are the parts of `tenantgate serve`.
var Components = []controller.ComponentFactory{provider.Component, credentials.Component, mesh.Component}
