// Package parallel runs functions concurrently, with results that do not depend on scheduling.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns the result of fn for each item, in the order of items. On failure it stops early and returns the error of the
// failing item with the lowest index. A panic in fn is an error that wraps a *PanicError.
func Map[T, R any](items []T, fn func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	errs := make([]error, len(items))
	// Adjacent items are often similar, so within a batch the later ones hit the cache entries of the first.
	batchSize := min(max(len(items)/(16*runtime.GOMAXPROCS(0)), 1), 32)
	var nextIndex atomic.Int64
	var hasFailed atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			for !hasFailed.Load() {
				start := int(nextIndex.Add(int64(batchSize))) - batchSize
				if start >= len(items) {
					return
				}
				for i := start; i < min(start+batchSize, len(items)); i++ {
					results[i], errs[i] = callWithRecovery(fn, items[i])
					if errs[i] != nil {
						hasFailed.Store(true)
						return
					}
				}
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return results, nil
}

// Each is Map for an fn that returns no error. If fn panics, Each panics on the caller's goroutine.
func Each[T, R any](items []T, fn func(T) R) []R {
	results, err := Map(items, func(item T) (R, error) { return fn(item), nil })
	if err != nil {
		panic(propagatedPanic{err})
	}
	return results
}

// OnceMap computes the value of each key once. The zero value is ready, and is safe for concurrent use.
type OnceMap[K comparable, V any] struct {
	getters sync.Map // K -> func() (V, error)
}

// GetOrCompute returns the result of the first compute that was passed for key.
func (m *OnceMap[K, V]) GetOrCompute(key K, compute func() (V, error)) (V, error) {
	cached, found := m.getters.Load(key)
	if !found {
		cached, _ = m.getters.LoadOrStore(key, sync.OnceValues(compute))
	}
	getValue, _ := cached.(func() (V, error))
	return getValue()
}
