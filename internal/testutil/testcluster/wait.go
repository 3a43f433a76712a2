package testcluster

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// waitTimeout is long because only a failing test reaches it.
const waitTimeout = 3 * time.Minute

// WaitUntil calls check until it returns nil, and fails with its last error if it never does.
func WaitUntil(tb testing.TB, condition string, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(waitTimeout)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("timed out waiting until %s: %v", condition, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// CheckURL returns nil if a GET of url responds with status 200.
func CheckURL(url string) error {
	response, err := (&http.Client{Timeout: waitTimeout}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}
