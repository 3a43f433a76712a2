package kustomize

import (
	"runtime"
	"strings"
)

// FatalLogWriter is an output for the standard logger, which a program sets once at startup. It discards messages, but
// panics with that of a log.Fatal call. kustomize reports some invalid input that way, and Build recovers the panic,
// which prevents the os.Exit.
type FatalLogWriter struct{}

func (FatalLogWriter) Write(message []byte) (int, error) {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "log.") && strings.Contains(frame.Function, ".Fatal") {
			panic(strings.TrimSpace(string(message)))
		}
	}
	return len(message), nil
}
