package readset

import (
	"crypto/sha256"
	"sync"
)

// maxEntries bounds a Cache. A full cache is emptied.
const maxEntries = 1 << 14

// WarmupCount is the number of evaluations of a policy before an engine analyzes it. An analysis costs several
// evaluations, which a run with few requests would not recover.
const WarmupCount = 8

// Reuse says which other inputs have the same result as the one that was evaluated.
type Reuse int

const (
	// Never is for a result that depends on more than the input, such as the clock.
	Never Reuse = iota
	// SameFields is for a result that holds for inputs that are equal in every field of the read set.
	SameFields
	// SameDecision is for a result with no violation, which also holds for inputs that differ in Message fields.
	SameDecision
)

// Cache holds the results of one policy. The zero value is empty and safe for concurrent use.
// Callers share the results, and must not modify them.
type Cache[R any] struct {
	mutex   sync.RWMutex
	results map[cacheKey]R
}

type cacheKey struct {
	root   *Field
	digest [sha256.Size]byte
}

// GetOrEvaluate returns the result of an earlier input that has the same values in the fields under root, or else the
// result of evaluate. hit reports which.
func (c *Cache[R]) GetOrEvaluate(root *Field, input map[string]any, evaluate func() (R, Reuse)) (result R, hit bool) {
	keys := map[Reuse]cacheKey{}
	for _, level := range []struct {
		reuse        Reuse
		wholeExtents Extent
	}{{SameDecision, Whole}, {SameFields, Whole | Message}} {
		digest, ok := computeKey(root, input, level.wholeExtents)
		if !ok {
			break
		}
		keys[level.reuse] = cacheKey{root, digest}
		if cached, found := c.load(keys[level.reuse]); found {
			return cached, true
		}
	}
	result, reuse := evaluate()
	if key, cacheable := keys[reuse]; cacheable {
		c.store(key, result)
	}
	return result, false
}

func (c *Cache[R]) load(key cacheKey) (R, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	result, found := c.results[key]
	return result, found
}

func (c *Cache[R]) store(key cacheKey, result R) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.results == nil || len(c.results) >= maxEntries {
		c.results = map[cacheKey]R{}
	}
	c.results[key] = result
}
