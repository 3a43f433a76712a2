package kustomize

import (
	"log"
	"testing"
)

func TestFatalLogPanicsBeforeExit(t *testing.T) {
	logger := log.New(FatalLogWriter{}, "", 0)
	logger.Print("a warning is discarded")
	defer func() {
		if value := recover(); value != "invalid node 7" {
			t.Errorf("recovered %v, expected the fatal message", value)
		}
	}()
	logger.Fatalf("invalid node %d", 7)
}
