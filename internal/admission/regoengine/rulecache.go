package regoengine

import (
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// ruleCache is a cache of rule values for OPA in which the request-independent rules outlive the query. Without it,
// a rule that scans the inventory makes a run quadratic.
//
// It serves one query at a time, because OPA's lazy objects are not safe for concurrent use, and only read-only programs.
type ruleCache struct {
	topdown.VirtualCache // for the current query
	persistent           topdown.VirtualCache
	index                *programIndex
}

func (c *ruleCache) Get(key ast.Ref) (*ast.Term, bool) { return c.selectCache(key).Get(key) }

func (c *ruleCache) Put(key ast.Ref, value *ast.Term) { c.selectCache(key).Put(key, value) }

func (c *ruleCache) selectCache(key ast.Ref) topdown.VirtualCache {
	if containsRef(c.index.getIndependentRules(), key) {
		return c.persistent
	}
	return c.VirtualCache
}

// ruleCachePool holds the idle rule caches of one policy and one inventory. A sync.Pool would drop them at each garbage
// collection.
type ruleCachePool chan *ruleCache

func (p ruleCachePool) acquire(index *programIndex) *ruleCache {
	select {
	case cache := <-p:
		cache.VirtualCache = topdown.NewVirtualCache()
		return cache
	default:
		return &ruleCache{topdown.NewVirtualCache(), topdown.NewVirtualCache(), index}
	}
}

func (p ruleCachePool) release(cache *ruleCache) {
	select {
	case p <- cache:
	default:
	}
}
