//go:build linux

package acceptance

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func openTerminal(t *testing.T) (controller, terminal *os.File) {
	t.Helper()
	controller, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { controller.Close() })
	number, err := unix.IoctlGetInt(int(controller.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(controller.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return controller, terminal
}

func TestTerminalShowsProgressAndColor(t *testing.T) {
	t.Parallel()
	tenantgate := buildBinary(t)
	for noColor, expectsColor := range map[string]bool{"": true, "1": false} {
		controller, terminal := openTerminal(t)
		cmd := exec.CommandContext(t.Context(), tenantgate, "check", "--inventory", "../../testdata/example/cluster.yaml")
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"TERM=xterm", "NO_COLOR=" + noColor}, terminal, terminal
		input, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		terminal.Close()
		if err != nil {
			t.Fatal(err)
		}
		// The command blocks until its input is closed.
		output := bufio.NewReader(controller)
		if progress, _ := output.ReadString('K'); progress != "\rreading objects\x1b[K" {
			t.Errorf("the progress line is %q", progress)
		}
		if _, err := io.WriteString(input, readFile(t, "../../testdata/example/placement.yaml")); err != nil {
			t.Fatal(err)
		}
		input.Close()
		remainder, _ := io.ReadAll(output) // Reading from a closed terminal returns an error instead of EOF.
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("%v: %q", err, remainder)
		}
		if !strings.Contains(string(remainder), "\r\x1b[K") || strings.Contains(string(remainder), "\x1b[31m") != expectsColor {
			t.Errorf("with NO_COLOR=%s: %q", noColor, remainder)
		}
	}
}
