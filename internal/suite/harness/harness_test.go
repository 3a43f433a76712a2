package harness

import (
	"context"
	"errors"
	"testing"

	"github.com/tenantgate/tenantgate/internal/result"
)

func TestRunSetsTheStatus(t *testing.T) {
	for _, test := range []struct {
		skip     bool
		failures []string
		err      error
		expected result.Case
	}{
		{expected: result.Case{Status: result.Passed}},
		{failures: []string{"mismatch"}, expected: result.Case{Status: result.Failed}},
		{failures: []string{"mismatch"}, err: errors.New("no template"), expected: result.Case{Status: result.Errored}},
		{skip: true, err: errors.New("no template"), expected: result.Case{Status: result.Skipped}},
	} {
		c := Case{Test: "a", Name: "b", Skip: test.skip, Evaluate: func(_ context.Context, caseResult *result.Case) error {
			caseResult.Failures = test.failures
			return test.err
		}}
		if actual := c.Run(t.Context()); actual.Status != test.expected.Status || actual.Name != "a/b" {
			t.Errorf("Run() = %+v, expected a/b with the status %v", actual, test.expected.Status)
		}
	}
}

func TestMemoComputesEachKeyOnce(t *testing.T) {
	var memo Memo[string, int]
	callCount := 0
	for i, key := range []string{"a", "b", "a"} {
		actual, _ := memo.Get(key, func() (int, error) {
			callCount++
			return callCount, nil
		})
		if expected := i%2 + 1; actual != expected {
			t.Errorf("Get(%q) = %d, expected %d", key, actual, expected)
		}
	}
}
