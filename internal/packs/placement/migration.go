package placement

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// recoverSettings derives the settings mode, native and pools from the mutators in objects.
func recoverSettings(objects []*manifest.Object) map[string]any {
	values := map[string]any{}
	var pools []any
	for _, object := range objects {
		switch {
		case IsLookup(object):
			values["mode"] = string(Lookup)
		case object.GetKind() == "MutatingAdmissionPolicy":
			values["native"], values["nativeVersion"] = true, object.GroupVersionKind().Version
		default:
			// A listed pool is indistinguishable from a discovered one, so all are retained.
			if pool := GetInjectedPool(object); pool != "" && object.GetName() == PodMutatorName(pool) {
				pools = append(pools, pool)
			}
		}
	}
	if pools != nil {
		values["pools"] = pools
	}
	return values
}

func findFormerDefaults(settings *pack.Settings) map[string]any {
	if !GetSettings(settings).Native {
		return nil
	}
	return map[string]any{"nativeVersion": "v1beta1"}
}

// migrateTaintKeys adds each previous taint key to formerTaintKeys while a node may still have it.
func migrateTaintKeys(previous, next *pack.Settings, clusterObjects []*manifest.Object) {
	previousSettings, nextSettings := GetSettings(previous), GetSettings(next)
	nodes := nextSettings.groupNodesByPinnedPool(clusterObjects)
	// A pool with no nodes may create its next node with the old taint. An explicit formerTaintKeys overrides this assumption.
	hasEmptyPool := nextSettings.FormerTaintKeys == nil && slices.ContainsFunc(nextSettings.ListDeclaredPools(clusterObjects), func(pool string) bool {
		poolNodes, isPinned := nodes[pool]
		return isPinned && len(poolNodes) == 0
	})
	formerKeys := nextSettings.FormerTaintKeys
	for _, key := range previousSettings.TaintKeys() {
		if key != nextSettings.TaintKey && !slices.Contains(formerKeys, key) &&
			(hasEmptyPool && InjectsPlacement(previous) || len(listTaintedPools(nodes, key)) > 0) {
			formerKeys = append(formerKeys, key)
		}
	}
	if len(formerKeys) > 0 {
		next.Set(Pack, "formerTaintKeys", formerKeys)
	}
}

// groupNodesByPinnedPool returns the Nodes of each pool that a namespace is pinned to, including empty pools.
func (s Settings) groupNodesByPinnedPool(clusterObjects []*manifest.Object) map[string][]*manifest.Object {
	nodes := map[string][]*manifest.Object{}
	for _, namespace := range filterByKind(clusterObjects, "Namespace") {
		nodes[s.GetPool(namespace.GetLabels())] = nil
	}
	delete(nodes, "")
	for _, object := range filterByKind(clusterObjects, "Node") {
		pool := object.GetLabels()[s.PoolKey]
		if poolNodes, isPinned := nodes[pool]; isPinned {
			nodes[pool] = append(poolNodes, object)
		}
	}
	return nodes
}

// listTaintedPools returns the pools in which a node has a NoSchedule or NoExecute taint with key.
func listTaintedPools(nodes map[string][]*manifest.Object, key string) (pools []string) {
	hasTaint := func(node *manifest.Object) bool {
		return slices.ContainsFunc(manifest.Document{Value: node.Object}.Field("spec", "taints").Items(), func(taint manifest.Document) bool {
			return taint.GetString("key") == key && taint.GetString("effect") != string(corev1.TaintEffectPreferNoSchedule)
		})
	}
	for _, pool := range slices.Sorted(maps.Keys(nodes)) {
		if slices.ContainsFunc(nodes[pool], hasTaint) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// findBreakingChanges reports the namespaces that next would unpin, and the pool taints that it would not tolerate.
func findBreakingChanges(previous, next *pack.Settings, clusterObjects []*manifest.Object) (findings []result.Finding) {
	previousSettings := GetSettings(previous)
	if InjectsPlacement(previous) && !InjectsPlacement(next) {
		nodes := previousSettings.groupNodesByPinnedPool(clusterObjects)
		for _, key := range previousSettings.TaintKeys() {
			for _, pool := range listTaintedPools(nodes, key) {
				findings = append(findings, result.NewFinding("pool "+pool,
					"Its nodes have the taint "+key+", which its tenants' new pods would no longer tolerate.",
					fmt.Sprintf("Remove the taint from the node pool first; on its nodes alone, `kubectl taint nodes -l %s=%s %s-`.",
						previousSettings.PoolKey, pool, key)))
			}
		}
	}
	if next == nil || !next.IsEnabled(Pack) {
		return findings
	}
	nextSettings := GetSettings(next)
	for _, object := range filterByKind(clusterObjects, "Namespace") {
		switch labels := object.GetLabels(); {
		case previousSettings.IsTenant(labels) && !nextSettings.IsTenant(labels):
			findings = append(findings, result.NewFinding("Namespace "+object.GetName(),
				fmt.Sprintf("It would be unpinned and count as the platform's, since it lacks the label %s=%s.",
					nextSettings.TenantLabel, nextSettings.TenantValue), pack.SettingsRemediation))
		case previousSettings.GetPool(labels) != "" && nextSettings.GetPool(labels) == "":
			findings = append(findings, result.NewFinding("Namespace "+object.GetName(),
				fmt.Sprintf("It would be unpinned from pool %q, since it lacks the label %s.", previousSettings.GetPool(labels), nextSettings.PoolLabel),
				pack.SettingsRemediation))
		}
	}
	return findings
}
