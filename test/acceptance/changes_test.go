package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDocumentedChangeWorkflow(t *testing.T) {
	t.Parallel()
	tenantgate, repository := buildBinary(t), filepath.Join(t.TempDir(), "repository")
	if err := os.CopyFS(repository, os.DirFS("../../docs/change")); err != nil {
		t.Fatal(err)
	}
	const gitEnvironment = "export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=test GIT_COMMITTER_NAME=test EMAIL=test@example.com; "
	for _, step := range parseConsoleSteps(t, "../../docs/changes.md") {
		step.command = gitEnvironment + step.command
		step.assertOutput(t, repository, filepath.Dir(tenantgate))
	}
	if merged := readFile(t, filepath.Join(repository, "../main/policies/constraint.yaml")); !strings.Contains(merged, "[example.com/]") {
		t.Errorf("the merged constraint lacks [example.com/]:\n%s", merged)
	}
}
