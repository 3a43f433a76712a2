package parallel_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

type line int

func (l line) LocateError(err error) error { return fmt.Errorf("line %d: %w", l, err) }

func panicFromLine40(l line) int {
	if l >= 40 {
		panic("index out of range")
	}
	return 0
}

func newLines(count int) []line {
	lines := make([]line, count)
	for i := range lines {
		lines[i] = line(i)
	}
	return lines
}

const expectedMessage = "line 40: internal error (panic): index out of range"

func TestMapReturnsTheEarliestPanic(t *testing.T) {
	for range 100 {
		_, err := parallel.Map(newLines(500), func(l line) (int, error) { return panicFromLine40(l), nil })
		if _, ok := errors.AsType[*parallel.PanicError](err); !ok || err.Error() != expectedMessage {
			t.Fatalf("got %v, expected %s", err, expectedMessage)
		}
	}
}

func TestNestedEachPropagatesThePanic(t *testing.T) {
	_, err := parallel.Map([]int{1}, func(int) ([]int, error) { return parallel.Each(newLines(500), panicFromLine40), nil })
	if err == nil || err.Error() != expectedMessage {
		t.Errorf("got %v, expected %s", err, expectedMessage)
	}
}
