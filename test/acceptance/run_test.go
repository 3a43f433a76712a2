package acceptance

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func getRepositoryRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// binaryDirectory holds the binary that all tests share, because linking one takes several seconds.
var binaryDirectory string

func TestMain(m *testing.M) {
	var err error
	binaryDirectory, err = os.MkdirTemp("", "tenantgate-acceptance")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaryDirectory)
	m.Run()
}

var buildOnce = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binaryDirectory, "github.com/tenantgate/tenantgate/cmd/tenantgate").CombinedOutput()
})

// buildBinary builds tenantgate on its first call, and returns the path of the binary.
func buildBinary(t *testing.T) string {
	t.Helper()
	if output, err := buildOnce(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return filepath.Join(binaryDirectory, "tenantgate")
}

type commandResult struct {
	stdout, stderr string
	exitCode       int
}

func runCommand(t *testing.T, directory string, args ...string) commandResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = directory, &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func mustRunCommand(t *testing.T, directory string, args ...string) string {
	t.Helper()
	actual := runCommand(t, directory, args...)
	if actual.exitCode != 0 {
		t.Fatalf("%v exits %d\n%s%s", args, actual.exitCode, actual.stdout, actual.stderr)
	}
	return actual.stdout
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
