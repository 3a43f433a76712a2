package cli

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// progress displays a counter of completed items on stderr.
type progress struct {
	done, total atomic.Int64
	stop        func()
}

// startProgress displays progress until stop is called. It displays nothing for a short run, or if stderr is not a terminal.
func startProgress(noun string) *progress {
	const initialDelay, refreshInterval = 500 * time.Millisecond, 100 * time.Millisecond
	p := &progress{stop: func() {}}
	if !isTerminal(os.Stderr) {
		return p
	}
	stopped := make(chan struct{})
	var goroutine sync.WaitGroup
	goroutine.Go(func() {
		for delay := initialDelay; ; delay = refreshInterval {
			select {
			case <-stopped:
				if delay == refreshInterval {
					fmt.Fprint(os.Stderr, "\r\x1b[K")
				}
				return
			case <-time.After(delay):
			}
			if total := p.total.Load(); total == 0 {
				fmt.Fprintf(os.Stderr, "\rreading %s\x1b[K", noun)
			} else {
				fmt.Fprintf(os.Stderr, "\r%d of %d %s\x1b[K", p.done.Load(), total, noun)
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(stopped)
		goroutine.Wait()
	})
	return p
}

func (p *progress) increment() { p.done.Add(1) }
