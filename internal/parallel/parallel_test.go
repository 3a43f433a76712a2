package parallel_test

import (
	"sync/atomic"
	"testing"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

func TestOnceMapComputesEachKeyOnce(t *testing.T) {
	var cache parallel.OnceMap[line, line]
	var callCount atomic.Int32
	results, err := parallel.Map(newLines(500), func(l line) (line, error) {
		return cache.GetOrCompute(l%5, func() (line, error) {
			callCount.Add(1)
			return l % 5, nil
		})
	})
	if err != nil || callCount.Load() != 5 {
		t.Fatalf("got %d calls and the error %v, expected 5 calls", callCount.Load(), err)
	}
	for i, actual := range results {
		if actual != line(i%5) {
			t.Fatalf("results[%d] = %d, expected %d", i, actual, i%5)
		}
	}
}
