package gatekeeper

import (
	"context"
	"slices"

	"github.com/tenantgate/tenantgate/internal/cluster"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Audit holds the cluster objects that a set of policies needs.
type Audit struct {
	// Objects are the objects to evaluate. Inventory holds the other objects that the verdicts depend on.
	Objects, Inventory []*manifest.Object
}

// ReadAudit reads the objects that the constraints of policySets match in namespace, or in all namespaces if it is "".
// The inventory of a user's policies is the kinds that they or the cluster sync, and those that their templates
// require.
func ReadAudit(ctx context.Context, c *cluster.Client, namespace string, policySets ...PolicySet) (Audit, error) {
	inputs, err := listInventoryInputs(ctx, c, policySets)
	if err != nil {
		return Audit{}, err
	}
	loaded, err := loadSimulators(policySets)
	if err != nil {
		return Audit{}, err
	}
	return readObjects(ctx, c, func(kind schema.GroupVersionKind) bool {
		return slices.ContainsFunc(loaded, func(policies *simulator.Simulator) bool { return policies.MatchesKind(kind) })
	}, inputs, namespace)
}

func listInventoryInputs(ctx context.Context, c *cluster.Client, policySets []PolicySet) (inputs []pack.Input, err error) {
	for _, policySet := range policySets {
		if policySet.Policies == nil {
			inputs = append(inputs, policySet.Settings.Inputs()...)
			continue
		}
		syncConfigs, err := c.Read(ctx, newInputs(cluster.SyncSetKind, cluster.ConfigKind))
		if err != nil {
			return nil, err
		}
		kinds := constraints.ListSyncedKinds(slices.Concat(policySet.Policies, syncConfigs))
		for _, policy := range policySet.Policies {
			kinds = append(kinds, constraints.ListRequiredKinds(policy)...)
		}
		inputs = append(inputs, newInputs(append(kinds, cluster.NamespaceKind, cluster.SyncSetKind, cluster.ConfigKind)...)...)
	}
	return inputs, nil
}

func readObjects(ctx context.Context, c *cluster.Client, isAudited func(schema.GroupVersionKind) bool, inputs []pack.Input, namespace string) (Audit, error) {
	kinds, err := c.ListServedKinds(namespace != "", "list")
	if err != nil {
		return Audit{}, err
	}
	var auditedInputs []pack.Input
	for _, kind := range cluster.Filter(kinds, isAudited) {
		auditedInputs = append(auditedInputs, pack.Input{Kind: kind, Namespace: namespace})
	}
	audited, err := c.Read(ctx, auditedInputs)
	if err != nil {
		return Audit{}, err
	}
	// Read the inventory second, so that it has the Namespace of every object that still exists.
	inventory, err := c.Read(ctx, inputs)
	if err != nil {
		return Audit{}, err
	}
	exists := cluster.ListNamespaceNames(inventory)
	audited = cluster.Filter(audited, func(object *manifest.Object) bool {
		return object.GetNamespace() == "" || exists[object.GetNamespace()]
	})
	// The inventory is keyed by version, so keep an object that is synced in a different version.
	auditedIdentities := cluster.ListIdentities(audited)
	return Audit{audited, cluster.Filter(inventory, func(object *manifest.Object) bool {
		return !auditedIdentities[cluster.GetIdentity(object)] || !slices.Contains(kinds, object.GroupVersionKind())
	})}, nil
}
