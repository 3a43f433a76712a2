//go:build linux

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	const header = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: thing}\n"
	var aliasBomb strings.Builder
	aliasBomb.WriteString(header + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 30; i++ {
		fmt.Fprintf(&aliasBomb, "a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	nestArrays := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	tenantgate, directory := buildBinary(t), t.TempDir()
	runCheck := func(path string) commandResult {
		return runCommand(t, "", "sh", "-c", `ulimit -d 1048576 && exec "$0" check "$1"`, tenantgate, path)
	}
	for name, input := range map[string]struct{ text, expectedError string }{
		"alias bomb": {aliasBomb.String(), "aliases expand to more than the limit of 4 MiB"},
		"one long alias": {header + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 10_000) + "]",
			"aliases expand"},
		"many small aliases": {strings.Repeat(strings.Join(strings.SplitAfter(aliasBomb.String(), "\n")[:9], "")+"---\n", 4000),
			"for all documents together"},
		"deep YAML":           {header + "spec: " + nestArrays(1_000_000), "depth"},
		"deep JSON":           {`{"spec": ` + nestArrays(1_000_000) + "}", "depth"},
		"large document":      {header + "spec: [" + strings.Repeat("1,", 9<<20) + "]", "larger than the limit of 16 MiB"},
		"many documents":      {strings.Repeat("---\n", 5_000_000), "limit of 1000000 documents"},
		"many items":          {"kind: List\nitems:\n" + strings.Repeat("- 1\n", 20_000_000), "limit of 1000000 documents"},
		"maximum valid depth": {text: header + "spec: " + nestArrays(9_990)},
		"maximum valid size":  {text: header + "spec: [" + strings.Repeat("12345,", 3<<20/6) + "]"},
	} {
		actual := runCheck(writeFile(t, filepath.Join(directory, "input.yaml"), input.text))
		if input.expectedError == "" && actual.exitCode != 0 ||
			input.expectedError != "" && (actual.exitCode != 2 || !strings.Contains(actual.stderr, input.expectedError)) {
			t.Errorf("%s: exit %d: %.300s", name, actual.exitCode, actual.stderr)
		}
	}
	hugeFile := writeFile(t, filepath.Join(directory, "huge.yaml"), "")
	if err := os.Truncate(hugeFile, 4<<30); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{hugeFile, "/dev/zero"} {
		if actual := runCheck(path); actual.exitCode != 2 || !strings.Contains(actual.stderr, "larger than the limit of 256 MiB") {
			t.Errorf("%s: exit %d: %.300s", path, actual.exitCode, actual.stderr)
		}
	}
}

func TestNamedPipeWithoutWriterIsAnError(t *testing.T) {
	t.Parallel()
	tenantgate, directory := buildBinary(t), t.TempDir()
	pipe := filepath.Join(directory, "pipe.yaml")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, arguments := range [][]string{{"check", directory}, {"check", pipe}, {"lint", directory}, {"test", directory}} {
		actual := runCommand(t, "", append([]string{tenantgate}, arguments...)...)
		if actual.exitCode != 2 || !regexp.MustCompile(`pipe\.yaml: .*named pipe`).MatchString(actual.stderr) {
			t.Errorf("%v: exit %d: %s", arguments, actual.exitCode, actual.stderr)
		}
	}
}
