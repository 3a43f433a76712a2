package limit

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// gracePeriod lets an evaluation that checks its context return by itself.
	gracePeriod = time.Second

	// An evaluation may grow the heap by minHeapGrowth, or by heapGrowthFactor times its size at the start.
	minHeapGrowth    = 512 << 20
	heapGrowthFactor = 4

	sampleInterval = 10 * time.Millisecond
)

type monitorKey struct{}

// Monitor detects an evaluation that exceeds a limit and cannot stop by itself, as inside a built-in function.
type Monitor struct {
	mutex       sync.Mutex
	running     map[*evaluation]bool
	pausedCount int
	// ticker is stopped while no evaluation runs, so that an idle server does not wake up.
	ticker    *time.Ticker
	isTicking bool
}

// Run calls run in a new goroutine, with a context that has a Monitor, and returns its error. If an evaluation exceeds
// a limit first, Run returns that error at once. Go cannot interrupt the goroutine, so the process must then exit.
func Run(ctx context.Context, run func(context.Context) error) error {
	monitor := &Monitor{running: map[*evaluation]bool{}, ticker: time.NewTicker(sampleInterval), isTicking: true}
	defer monitor.ticker.Stop()
	done := make(chan error, 1)
	go func() { done <- run(context.WithValue(ctx, monitorKey{}, monitor)) }()
	for {
		select {
		case err := <-done:
			return err
		case <-monitor.ticker.C:
		}
		if monitor.checkLimits() == nil {
			continue
		}
		runtime.GC() // Garbage does not count.
		if err := monitor.checkLimits(); err != nil {
			return err
		}
	}
}

// update calls change with the mutex held. It does nothing on a nil Monitor.
func (m *Monitor) update(change func()) {
	if m != nil {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		change()
	}
}

func (m *Monitor) add(e *evaluation) {
	m.update(func() {
		m.running[e] = true
		if !m.isTicking {
			m.ticker.Reset(sampleInterval)
			m.isTicking = true
		}
	})
}

// checkLimits returns an error if the oldest running evaluation has exceeded a limit.
func (m *Monitor) checkLimits() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.running) == 0 {
		m.ticker.Stop()
		m.isTicking = false
	}
	if len(m.running) == 0 || m.pausedCount > 0 {
		return nil
	}
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	heap, now := sample[0].Value.Uint64(), time.Now()

	var oldest *evaluation
	for e := range m.running {
		if e.startTime.IsZero() {
			e.startTime, e.startHeap = now, heap
		}
		if oldest == nil || e.startTime.Before(oldest.startTime) {
			oldest = e
		}
	}
	maxGrowth := max(minHeapGrowth, heapGrowthFactor*oldest.startHeap)
	switch {
	case now.Sub(oldest.startTime) > Timeout+gracePeriod:
		return oldest.describe(ErrTimeout)
	case heap > oldest.startHeap+maxGrowth:
		return oldest.describe(fmt.Errorf("was stopped; the limit for one evaluation is %d MiB of memory", maxGrowth>>20))
	}
	return nil
}
