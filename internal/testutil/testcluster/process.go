package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Process is a server that a test may kill and start again.
type Process struct {
	// Env is added to the environment at each Start.
	Env []string

	path   string
	args   []string
	log    *os.File
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProcess prepares a program to run against the cluster. It is killed when
// the test ends, and a failed test shows the end of its log.
func (c *Cluster) NewProcess(tb testing.TB, path string, args ...string) *Process {
	tb.Helper()
	log, err := os.CreateTemp(c.logs, filepath.Base(path)+"-*.log")
	requireNoError(tb, err)
	p := &Process{path: path, args: args, log: log}
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			const maxLogLines = 8
			lines := strings.Split(strings.TrimSpace(p.ReadLog(tb)), "\n")
			tb.Logf("end of %s:\n%s", filepath.Base(log.Name()), strings.Join(lines[max(0, len(lines)-maxLogLines):], "\n"))
		}
		requireNoError(tb, log.Close())
	})
	return p
}

// Start runs the program and does not wait for it to be ready.
func (p *Process) Start(tb testing.TB) {
	tb.Helper()
	cmd, exited := exec.Command(p.path, p.args...), make(chan struct{})
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = p.log, p.log
	cmd.SysProcAttr = newProcessAttributes()
	requireNoError(tb, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
	}()
}

// Kill sends SIGKILL and waits for the process to exit.
func (p *Process) Kill() {
	if p.cmd != nil {
		p.signal(syscall.SIGKILL)
	}
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.signal(syscall.SIGTERM)
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) signal(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // Fails only when the process has already ended.
	<-p.exited
}

// Pid returns the process ID of the latest start.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// ReadLog returns the output of all starts of the process.
func (p *Process) ReadLog(tb testing.TB) string {
	tb.Helper()
	content, err := os.ReadFile(p.log.Name())
	requireNoError(tb, err)
	return string(content)
}

// waitUntilReady is WaitUntil, except that it fails as soon as the process exits.
func (p *Process) waitUntilReady(tb testing.TB, ready func() error) {
	tb.Helper()
	name := filepath.Base(p.path)
	WaitUntil(tb, name+" is ready", func() error {
		select {
		case <-p.exited:
			tb.Fatalf("%s ended before it was ready: %v", name, p.cmd.ProcessState)
		default:
		}
		return ready()
	})
}
