package limit_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenantgate/tenantgate/internal/admission/limit"
)

func describe(cause error) error { return fmt.Errorf("policy %w", cause) }

func TestPausedTimeDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := limit.Run(t.Context(), func(ctx context.Context) error {
			ctx, stop := limit.Start(ctx, describe)
			defer stop()
			resume := limit.Pause(ctx)
			time.Sleep(3 * limit.Timeout)
			resume()
			start := time.Now()
			<-ctx.Done()
			if elapsed := time.Since(start); elapsed != limit.Timeout {
				t.Errorf("expected %s after the pause, got %s", limit.Timeout, elapsed)
			}
			return context.Cause(ctx)
		})
		if err == nil || err.Error() != limit.ErrTimeout.Error() {
			t.Errorf("expected the evaluation's own timeout, got %v", err)
		}
	})
}

func TestRunReturnsWhileAnEvaluationIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan int)
		defer close(results)
		err := limit.Run(t.Context(), func(ctx context.Context) error {
			for range limit.WatchEach(ctx, results, describe) {
				t.Error("got a result that was never sent")
			}
			return nil
		})
		if !errors.Is(err, limit.ErrTimeout) || !strings.HasPrefix(err.Error(), "policy ") {
			t.Errorf("expected the policy's timeout, got %v", err)
		}
	})
}

func TestRunReturnsWhenAnEvaluationGrowsTheHeap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finished := make(chan struct{})
		defer close(finished)
		err := limit.Run(t.Context(), func(ctx context.Context) error {
			_, stop := limit.Start(ctx, describe)
			defer stop()
			time.Sleep(time.Second)
			buffer := make([]byte, 600<<20)
			<-finished
			runtime.KeepAlive(buffer)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "512 MiB of memory") {
			t.Errorf("expected the memory limit, got %v", err)
		}
	})
}
