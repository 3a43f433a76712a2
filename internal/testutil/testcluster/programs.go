package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Result is the output and exit code of a command.
type Result struct {
	Stdout, Stderr string
	ExitCode       int

	command string
}

// ExpectExitCode fails the test unless the command ended with this code.
func (r Result) ExpectExitCode(tb testing.TB, code int) Result {
	tb.Helper()
	if r.ExitCode != code {
		tb.Fatalf("%s: exit %d, expected %d\n%s%s", r.command, r.ExitCode, code, r.Stdout, r.Stderr)
	}
	return r
}

// ExpectOutput fails the test unless each text is on standard output or standard error.
func (r Result) ExpectOutput(tb testing.TB, texts ...string) Result {
	tb.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			tb.Fatalf("%s did not print %q:\n%s%s", r.command, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// RunKubectl runs kubectl as the administrator.
func (c *Cluster) RunKubectl(tb testing.TB, args ...string) Result {
	tb.Helper()
	return c.run(tb, findKubernetesProgram(tb, "kubectl"), args)
}

// RunTenantgate runs this checkout's tenantgate as the administrator. While it runs,
// the Deployments that it installs are started; see Server.
func (c *Cluster) RunTenantgate(tb testing.TB, args ...string) Result {
	tb.Helper()
	return c.run(tb, BuildTenantgate(tb), args)
}

// RunShell runs script with `sh -e` in an empty directory, with kubectl and tenantgate on PATH.
func (c *Cluster) RunShell(tb testing.TB, script string) Result {
	tb.Helper()
	const prologue = `PATH="$1:$2:$PATH"; cd "$3"` + "\n"
	return c.run(tb, "sh", []string{"-ec", prologue + script, "sh", filepath.Dir(BuildTenantgate(tb)), findKubernetesProgram(tb, ""), tb.TempDir()})
}

func (c *Cluster) run(tb testing.TB, program string, args []string) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.dir, "kubectl"))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	c.syncPods(tb) // A fast command exits before the first tick below.
	requireNoError(tb, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The exit code is in cmd.ProcessState.
		close(exited)
	}()
	for running := true; running; {
		select {
		case <-exited:
			running = false
		case <-time.After(250 * time.Millisecond):
			c.syncPods(tb)
		}
	}
	return Result{
		Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode(),
		command: filepath.Base(program) + " " + strings.Join(args, " "),
	}
}

func findKubernetesProgram(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("KUBEBUILDER_ASSETS")
	if dir == "" {
		tb.Fatalf("KUBEBUILDER_ASSETS does not name the directory that holds %s; run these tests with test/e2e/run", name)
	}
	return filepath.Join(dir, name)
}

// BuildTenantgate builds the command from this checkout and returns its path.
func BuildTenantgate(tb testing.TB) string {
	tb.Helper()
	path := filepath.Join(FindModuleDirectory(tb, mainModule), ".tools", "tenantgate")
	runGoCached(tb, "build", "-o", path, mainModule+"/cmd/tenantgate")
	return path
}

// FindModuleDirectory returns the source directory of module.
func FindModuleDirectory(tb testing.TB, module string) string {
	tb.Helper()
	return runGoCached(tb, "list", "-m", "-f", "{{.Dir}}", module)
}

var goOutputs sync.Map

// runGoCached runs each command line once for the whole test binary.
func runGoCached(tb testing.TB, args ...string) string {
	tb.Helper()
	line := "go " + strings.Join(args, " ")
	once, _ := goOutputs.LoadOrStore(line, sync.OnceValues(func() (string, error) {
		output, err := exec.Command("go", args...).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return "", fmt.Errorf("%s: %s", line, exit.Stderr)
		}
		return strings.TrimSpace(string(output)), err
	}))
	output, err := once.(func() (string, error))()
	requireNoError(tb, err)
	return output
}
