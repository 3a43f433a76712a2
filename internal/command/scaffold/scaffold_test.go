package scaffold

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/command/lint"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite"
)

// "No" is a boolean in YAML, and "default" and "not" are keywords in Rego.
func TestNewPolicyPassesTableAndLint(t *testing.T) {
	for kind, subdirectory := range map[string]string{
		"K8sRequiredOwner": "required-owner", "K8sPSPHostIPC2": "psp-host-ipc2", "K8s": "k8s",
		"No": "no", "K8sDefault": "default", "Not": "not",
	} {
		t.Run(kind, func(t *testing.T) {
			directory := t.TempDir()
			if _, err := (Policy{Kind: kind}).Write(t.Context(), directory); err != nil {
				t.Fatal(err)
			}
			paths := []string{filepath.Join(directory, subdirectory)}
			plan, err := suite.Load(paths, suite.Options{Coverage: true})
			if err != nil {
				t.Fatal(err)
			}
			if report := plan.Run(t.Context(), func() {}); report.Summary.Passed != plan.CaseCount() || report.Coverage.Percent < 100 {
				t.Errorf("got %+v with %v%% covered", report.Files, report.Coverage.Percent)
			}
			input, err := manifest.Read(paths, nil)
			if report := lint.Run(t.Context(), input.Objects); err != nil || report.Policies != 2 || len(report.Findings) > 0 {
				t.Errorf("lint gave %+v and the error %v", report, err)
			}
		})
	}
}

func TestPackPolicyHasRegoMetadata(t *testing.T) {
	directory := t.TempDir()
	if err := os.MkdirAll(filepath.Join(directory, "rego", "lib"), 0o755); err != nil {
		t.Fatal(err)
	}
	// Only the first policy of a pack creates pack.yaml.
	for i, kind := range []string{"K8sHostPID", "K8sOther"} {
		paths, err := Policy{Kind: kind, Pack: "hosts"}.Write(t.Context(), directory)
		if err != nil || len(paths) != 3-i {
			t.Fatalf("wrote %q with the error %v", paths, err)
		}
		text, err := os.ReadFile(paths[len(paths)-2])
		if err != nil {
			t.Fatal(err)
		}
		module, err := ast.ParseModuleWithOpts(kind, string(text), ast.ParserOptions{ProcessAnnotation: true})
		if err != nil || len(module.Annotations) != 1 || module.Annotations[0].Custom["kind"] != kind {
			t.Errorf("got the error %v for:\n%s", err, text)
		}
	}
}
