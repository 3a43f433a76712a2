package policytest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRunPassesAFullyCoveredPolicy(t *testing.T) {
	directory := t.TempDir()
	for name, text := range map[string]string{
		"policy.rego":      "package policy\nallow if input.admin",
		"policy_test.rego": "package policy\ntest_admin if allow with input.admin as true\ntodo_test_other if false",
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	Options{Engine: "all", Explain: true, MinCoverage: 100}.Run(t, directory)
}

func TestSubtestNameHasNoParentOrRootPrefix(t *testing.T) {
	for path, expected := range map[string]string{"../../a/b.yaml": "a/b.yaml", "/a/b.yaml": "a/b.yaml", "./b.yaml": "b.yaml"} {
		if actual := formatSubtestName(path); actual != expected {
			t.Errorf("formatSubtestName(%q) = %q, expected %q", path, actual, expected)
		}
	}
}
