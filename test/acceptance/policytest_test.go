package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const userTestSource = `package policies_test

import (
	"testing"

	"github.com/tenantgate/tenantgate/policytest"
)

func TestGood(t *testing.T)      { policytest.Run(t, "good.yaml") }
func TestBad(t *testing.T)       { policytest.Run(t, "bad.yaml") }
func TestNothing(t *testing.T)   { policytest.Run(t, "policies") }
func TestUncovered(t *testing.T) { policytest.Options{MinCoverage: 100}.Run(t, "good.yaml") }
`

const userTable = `apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
policies: [policies]
cases:
  - name: no owner
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
    expect: {allowed: false}
`

func TestPolicytestInAnotherModule(t *testing.T) {
	t.Parallel()
	root, module := getRepositoryRoot(t), t.TempDir()
	if err := os.CopyFS(filepath.Join(module, "policies"), os.DirFS(filepath.Join(root, "internal/cli/testdata/fixtures"))); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(module, "policies_test.go"), userTestSource)
	writeFile(t, filepath.Join(module, "good.yaml"), userTable)
	writeFile(t, filepath.Join(module, "bad.yaml"), strings.Replace(userTable, "false", "true", 1))
	writeFile(t, filepath.Join(module, "go.sum"), readFile(t, filepath.Join(root, "go.sum")))
	mustRunCommand(t, module, "go", "mod", "init", "example.com/policies")
	mustRunCommand(t, module, "go", "mod", "edit",
		"-require=github.com/tenantgate/tenantgate@v0.0.0", "-replace=github.com/tenantgate/tenantgate="+root)

	// Kubernetes requires its own modules at a nonexistent version, so tenantgate's go.mod must require each one in use.
	mustRunCommand(t, module, "go", "mod", "tidy")

	actual := runCommand(t, module, "go", "test", "-v")
	for _, expected := range []string{
		"--- PASS: TestGood/good.yaml/no_owner",
		"--- FAIL: TestBad/bad.yaml/no_owner", "(bad.yaml:5)", "allowed: expected true, got false",
		"--- FAIL: TestNothing", "no admission table",
		"--- FAIL: TestUncovered", "policies/template.yaml:25", "coverage is below 100%",
	} {
		if !strings.Contains(actual.stdout, expected) {
			t.Fatalf("no %q in:\n%s%s", expected, actual.stdout, actual.stderr)
		}
	}
}
