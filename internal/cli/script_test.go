package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tenantgate/tenantgate/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tenantgate": func() { os.Exit(cli.Main()) }})
}

// In a script, $REPO is the repository, $CLUSTER the example's Namespaces and Nodes,
// and $FIXTURES holds the files that several scripts share.
func TestScripts(t *testing.T) {
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repository)
			env.Setenv("CLUSTER", filepath.Join(repository, "testdata/example/cluster.yaml"))
			env.Setenv("FIXTURES", filepath.Join(repository, "internal/cli/testdata/fixtures"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": assertExitCode, "expand": expandVariables},
		Condition: func(name string) (bool, error) {
			info, _ := debug.ReadBuildInfo()
			if name != "race" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}), nil
		},
	})
}

// assertExitCode implements `exits CODE PROGRAM ARG...`. testscript's exec cannot distinguish exit codes 1 and 2.
func assertExitCode(ts *testscript.TestScript, _ bool, args []string) {
	exitCode := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		exitCode, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(exitCode) != args[0] {
		ts.Fatalf("exit code %d, expected %s", exitCode, args[0])
	}
	if exitCode == 2 && stackTrace.MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("the program panicked")
	}
}

// expandVariables implements `expand FROM TO`, which copies a file and substitutes the script's variables.
func expandVariables(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
}

var stackTrace = regexp.MustCompile(`(?m)^goroutine \d+`)
