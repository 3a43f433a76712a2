// Package testutil locates the programs and fixtures that tests use.
package testutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// LibraryVariable names a checkout of open-policy-agent/gatekeeper-library.
const LibraryVariable = "GATEKEEPER_LIBRARY"

// RunGo runs the go command and returns what it prints.
func RunGo(tb testing.TB, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// GatorPath returns the path of upstream gator, built from the pinned Gatekeeper version.
func GatorPath(tb testing.TB) string {
	tb.Helper()
	return RunGo(tb, "tool", "-n", "gator")
}

// GatekeeperPath is a path inside the pinned Gatekeeper module.
func GatekeeperPath(tb testing.TB, path string) string {
	tb.Helper()
	return filepath.Join(RunGo(tb, "list", "-m", "-f", "{{.Dir}}", "github.com/open-policy-agent/gatekeeper/v3"), path)
}

// LibraryPath is the checkout that LibraryVariable names.
func LibraryPath(tb testing.TB) string {
	tb.Helper()
	path := os.Getenv(LibraryVariable)
	if path == "" {
		tb.Fatalf("set %s to a checkout of open-policy-agent/gatekeeper-library", LibraryVariable)
	}
	return path
}

// ConvertObjects converts typed objects.
func ConvertObjects[T runtime.Object](tb testing.TB, typed ...T) []*manifest.Object {
	tb.Helper()
	objects := make([]*manifest.Object, len(typed))
	for i, object := range typed {
		var err error
		if objects[i], err = manifest.FromTyped(object); err != nil {
			tb.Fatal(err)
		}
	}
	return objects
}

// ParseObjects reads objects from YAML, as if it were a file named test.yaml.
func ParseObjects(tb testing.TB, text string) []*manifest.Object {
	tb.Helper()
	documents, err := manifest.Parse("test.yaml", []byte(text), manifest.Kubectl)
	if err != nil {
		tb.Fatal(err)
	}
	var objects []*manifest.Object
	for _, document := range documents {
		found, err := document.Objects()
		if err != nil {
			tb.Fatal(err)
		}
		objects = append(objects, found...)
	}
	return objects
}

// LibraryPolicies are gatekeeper-library's templates, each with its first sample constraint.
func LibraryPolicies(tb testing.TB) []*manifest.Object {
	tb.Helper()
	templates, _ := filepath.Glob(filepath.Join(LibraryPath(tb), "library/*/*/template.yaml"))
	var paths []string
	for _, template := range templates {
		if constraints, _ := filepath.Glob(filepath.Join(filepath.Dir(template), "samples/*/constraint.yaml")); len(constraints) > 0 {
			paths = append(paths, template, constraints[0])
		}
	}
	input, err := manifest.Read(paths, nil)
	if err != nil || len(input.Objects) == 0 {
		tb.Fatalf("found %d policies: %v", len(input.Objects), err)
	}
	return input.Objects
}
