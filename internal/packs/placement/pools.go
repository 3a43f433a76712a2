// Package placement builds the mutators and policies that restrict each tenant's pods to its node pool.
package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// The names of the pack, its pin policy and its external data provider.
const (
	Pack     = "placement"
	PinKind  = "K8sNodePoolPin"
	Provider = "tenantgate-pools"
)

// Mode selects how the mutators resolve a namespace's pool.
type Mode string

// The modes.
const (
	Static Mode = "static"
	Lookup Mode = "lookup"
)

// Settings are described in rego/placement/pack.yaml.
type Settings struct {
	TenantLabel      string              `json:"tenantLabel"`
	TenantValue      string              `json:"tenantValue"`
	PoolLabel        string              `json:"poolLabel"`
	PoolKey          string              `json:"poolKey"`
	TaintKey         string              `json:"taintKey"`
	FormerTaintKeys  []string            `json:"formerTaintKeys"`
	ExemptNamespaces []string            `json:"exemptNamespaces"`
	AlsoAllowed      map[string][]string `json:"alsoAllowed"`
	Workloads        []Workload          `json:"workloads"`
	Mode             Mode                `json:"mode"`
	Pools            []string            `json:"pools"`
	Native           bool                `json:"native"`
	NativeVersion    string              `json:"nativeVersion"`
}

// IsTenant reports whether labels are those of a tenant namespace.
func (s Settings) IsTenant(labels map[string]string) bool {
	value, isSet := labels[s.TenantLabel]
	return isSet && (value == s.TenantValue || s.TenantValue == anyValue)
}

const anyValue = "*"

// AllowsPool reports whether a pod in a namespace that is pinned to namespacePool may select pool.
func (s Settings) AllowsPool(namespacePool, pool string) bool {
	return pool == namespacePool || slices.Contains(s.AlsoAllowed[namespacePool], pool)
}

// ListKnownPools returns the sorted pools that are declared or have a Node, and whether any Node has a pool.
func (s Settings) ListKnownPools(clusterObjects []*manifest.Object) (pools []string, hasNodes bool) {
	pools = s.ListDeclaredPools(clusterObjects)
	for _, object := range filterByKind(clusterObjects, "Node") {
		if pool := object.GetLabels()[s.PoolKey]; pool != "" {
			pools, hasNodes = append(pools, pool), true
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pools))), hasNodes
}

// warnOfUnknownPools adds a warning for each namespace whose pool is unknown. Without Nodes, it warns only if a known
// pool has a similar name.
func (s Settings) warnOfUnknownPools(b *pack.Builder) {
	knownPools, hasNodes := s.ListKnownPools(b.ClusterObjects)
	for _, object := range filterByKind(b.ClusterObjects, "Namespace") {
		pool := s.GetPool(object.GetLabels())
		if _, isKnown := slices.BinarySearch(knownPools, pool); isKnown || pool == "" || len(knownPools) == 0 {
			continue
		}
		if suggestion := manifest.FormatSuggestion(pool, knownPools); suggestion != "" || hasNodes {
			b.NamespaceWarnings[object.GetName()] = result.Violation{Kind: "UnknownPool", Constraint: pool, Action: result.Warn, Message: fmt.Sprintf(
				"namespace %s is pinned to pool %q, which has no Node and is not in placement.pools%s", object.GetName(), pool, suggestion)}
		}
	}
}

// GetPool returns the pool of a namespace with labels, or "" if it is not pinned.
func (s Settings) GetPool(labels map[string]string) string {
	if !s.IsTenant(labels) {
		return ""
	}
	return labels[s.PoolLabel]
}

const karpenterKey = "karpenter.sh/nodepool"

var nodePoolKind = schema.FromAPIVersionAndKind("karpenter.sh/v1", "NodePool")

// ListDeclaredPools returns the pools in the settings and Karpenter's NodePools, which may have no nodes.
func (s Settings) ListDeclaredPools(clusterObjects []*manifest.Object) []string {
	pools := slices.Clone(s.Pools)
	for _, object := range clusterObjects {
		if s.PoolKey == karpenterKey && object.Is(nodePoolKind.Group, nodePoolKind.Kind) {
			pools = append(pools, object.GetName())
		}
	}
	return pools
}

// FindPools lists the declared pools, and those that Namespaces and Nodes name.
func (s Settings) FindPools(clusterObjects []*manifest.Object) ([]string, error) {
	pools := sets.New(s.ListDeclaredPools(clusterObjects)...)
	for _, object := range clusterObjects {
		var key string
		switch {
		case object.Is("", "Namespace"):
			key = s.PoolLabel
		case object.Is("", "Node"):
			key = s.PoolKey
		default:
			continue
		}
		pool := object.GetLabels()[key]
		if validationErrors := content.IsLabelValue(pool); len(validationErrors) > 0 {
			return nil, object.Origin.At("metadata", "labels", key).Errorf("pool %q: %s", pool, strings.Join(validationErrors, "; "))
		}
		pools.Insert(pool)
	}
	return sets.List(pools.Delete("")), nil
}

// filterByKind returns the objects of kind in the core API group.
func filterByKind(objects []*manifest.Object, kind string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool { return !object.Is("", kind) })
}

// CheckNodes returns an error if there are Nodes and none has the pool key, because every pinned pod would stay
// Pending. It accepts declared pools, which may all be scaled to zero.
func (s Settings) CheckNodes(clusterObjects []*manifest.Object) error {
	// Every GKE node has the default key, so declared pools do not explain its absence.
	if s.PoolKey == karpenterKey || len(s.Pools) > 0 && s.PoolKey != "cloud.google.com/gke-nodepool" {
		return nil
	}
	nodes := filterByKind(clusterObjects, "Node")
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node *manifest.Object) bool { return node.GetLabels()[s.PoolKey] != "" }) {
		return nil
	}
	return nodes[0].Origin.Errorf("no Node has the label %s, so every pinned pod would stay Pending; "+
		"set placement.poolKey to gke, eks, aks, karpenter or your own key, and list pools that are at zero in placement.pools", s.PoolKey)
}

// NewOfflineProvider returns a provider for lookup mode that resolves pools from the Namespaces in clusterObjects.
func (s Settings) NewOfflineProvider(clusterObjects []*manifest.Object) func(namespaces []string) externaldata.Response {
	pools := map[string]string{}
	for _, namespace := range filterByKind(clusterObjects, "Namespace") {
		pools[namespace.GetName()] = s.GetPool(namespace.GetLabels())
	}
	return func(namespaces []string) externaldata.Response {
		response := externaldata.Response{Idempotent: true}
		for _, name := range namespaces {
			response.Items = append(response.Items, NewProviderItem(name, pools[name]))
		}
		return response
	}
}

// NewProviderItem returns the provider's response item for namespace. It is an error item if pool is "".
func NewProviderItem(namespace, pool string) externaldata.Item {
	if pool == "" {
		return externaldata.Item{Key: namespace, Error: "namespace " + namespace + " is not pinned to a pool"}
	}
	return externaldata.Item{Key: namespace, Value: pool}
}
