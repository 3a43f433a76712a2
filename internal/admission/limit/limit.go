// Package limit bounds the time and memory of one evaluation of one policy.
package limit

import (
	"context"
	"fmt"
	"iter"
	"time"
)

// Timeout bounds one evaluation. Gatekeeper's default webhook timeout is three seconds.
const Timeout = 10 * time.Second

// ErrTimeout is the cause with which an evaluation's context is canceled after Timeout.
var ErrTimeout = fmt.Errorf("was stopped; the limit for one evaluation is %s", Timeout)

type evaluationKey struct{}

type evaluation struct {
	// describe adds the names of the object and the policy to the error of an exceeded limit.
	describe func(cause error) error
	timer    *time.Timer
	monitor  *Monitor // nil if the context has none

	// The monitor sets these when it first samples the evaluation. Most evaluations end before that.
	startTime time.Time
	startHeap uint64
}

// Start begins an evaluation, and returns its context, which is canceled with ErrTimeout after Timeout. If ctx has a
// Monitor, that watches the evaluation too, and passes its error through describe. The caller must call stop.
func Start(ctx context.Context, describe func(cause error) error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	monitor, _ := ctx.Value(monitorKey{}).(*Monitor)
	e := &evaluation{describe: describe, monitor: monitor, timer: time.AfterFunc(Timeout, func() { cancel(ErrTimeout) })}
	monitor.add(e)
	return context.WithValue(ctx, evaluationKey{}, e), func() {
		monitor.update(func() { delete(monitor.running, e) })
		e.timer.Stop()
		cancel(nil)
	}
}

// Pause excludes shared work, such as decoding the inventory, from the limits of the evaluation in ctx.
// After resume the evaluation has its full limits again.
func Pause(ctx context.Context) (resume func()) {
	e, found := ctx.Value(evaluationKey{}).(*evaluation)
	if !found {
		return func() {}
	}
	e.timer.Stop()
	e.monitor.update(func() { e.monitor.pausedCount++ })
	return func() {
		e.timer.Reset(Timeout)
		e.monitor.update(func() {
			e.monitor.pausedCount--
			// The heap has grown for every evaluation that is running.
			for other := range e.monitor.running {
				other.startTime = time.Time{}
			}
		})
	}
}

// WatchEach yields the results of evaluations that run in other goroutines, and applies the limits of ctx's Monitor
// to the wait for each.
func WatchEach[T any](ctx context.Context, results <-chan T, describe func(cause error) error) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			_, stop := Start(ctx, describe)
			result, open := <-results
			stop()
			if !open || !yield(result) {
				return
			}
		}
	}
}
