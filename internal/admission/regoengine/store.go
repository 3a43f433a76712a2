package regoengine

import (
	"context"
	"runtime"
	"sync"

	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Inventory is an immutable data.inventory, with the cached results of the policies that were evaluated against it.
// It is safe for concurrent use.
type Inventory struct {
	store  inventoryStore
	caches sync.Map // *Policy -> *policyCache
}

// NewInventory returns an Inventory that calls load when a rule reads path, such as ["cluster", "v1", "Namespace"].
// load returns the whole tree, of which only the part under path must be complete.
func NewInventory(load func(ctx context.Context, path []string) map[string]any) *Inventory {
	return &Inventory{store: inventoryStore{inmem.New(), load}}
}

type policyCache struct {
	results readset.Cache[queryResult]
	rules   ruleCachePool
}

func (i *Inventory) getCache(policy *Policy) *policyCache {
	stored, found := i.caches.Load(policy)
	if !found {
		stored, _ = i.caches.LoadOrStore(policy, &policyCache{rules: make(ruleCachePool, runtime.GOMAXPROCS(0))})
	}
	cache, _ := stored.(*policyCache)
	return cache
}

// inventoryStore is never written, so the embedded store only provides transactions.
type inventoryStore struct {
	storage.Store
	load func(ctx context.Context, path []string) map[string]any
}

var errNotFound = &storage.Error{Code: storage.NotFoundErr}

func (s inventoryStore) Read(ctx context.Context, _ storage.Transaction, path storage.Path) (any, error) {
	if len(path) == 0 {
		return map[string]any{"inventory": s.load(ctx, nil)}, nil
	}
	if path[0] != "inventory" {
		return nil, errNotFound
	}
	value, found := manifest.GetValue(s.load(ctx, path[1:]), path[1:])
	if !found {
		return nil, errNotFound
	}
	return value, nil
}
