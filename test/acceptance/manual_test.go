package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var consoleBlock = regexp.MustCompile("(?s)```console\n\\$ (.*?)```")

// consoleStep is a command in the manual and its expected output, in which a line "..." matches any lines.
type consoleStep struct {
	command string
	output  *regexp.Regexp
}

func parseConsoleSteps(t *testing.T, page string) (steps []consoleStep) {
	t.Helper()
	for _, block := range consoleBlock.FindAllStringSubmatch(readFile(t, page), -1) {
		for step := range strings.SplitSeq(strings.TrimSuffix(block[1], "\n"), "\n$ ") {
			command, output, _ := strings.Cut(step+"\n", "\n")
			pattern := regexp.MustCompile(`(?m)^\\\.\\\.\\\.\n`).ReplaceAllLiteralString(regexp.QuoteMeta(output), `(?:.*\n)*`)
			steps = append(steps, consoleStep{command, regexp.MustCompile(`\A` + pattern + `\z`)})
		}
	}
	return steps
}

func (s consoleStep) assertOutput(t *testing.T, directory, binaryDirectory string) {
	t.Helper()
	actual := runCommand(t, directory, "sh", "-c", `PATH="$0:$PATH"; exec 2>&1; `+s.command, binaryDirectory).stdout
	// `go run` adds the program's exit code.
	actual = strings.TrimSuffix(actual, "exit status 1\n")
	if !s.output.MatchString(actual) {
		t.Errorf("$ %s\n%s\ndoes not match the documented output", s.command, actual)
	}
}

func TestReadmeShowsActualOutput(t *testing.T) {
	t.Parallel()
	tenantgate, steps := buildBinary(t), parseConsoleSteps(t, "../../README.md")
	if len(steps) < 3 {
		t.Fatalf("found only %d commands", len(steps))
	}
	if !strings.Contains(steps[0].command, "tenantgate check ") {
		t.Fatalf("the first command is %q, expected the check example", steps[0].command)
	}
	steps[0].assertOutput(t, getRepositoryRoot(t), "")
	assertFirstExample(t, tenantgate)
	workDirectory := t.TempDir()
	for _, step := range steps[1:] {
		step.assertOutput(t, workDirectory, filepath.Dir(tenantgate))
	}
}

// assertFirstExample runs the README's first command with the binary at tenantgate, outside the checkout.
func assertFirstExample(t *testing.T, tenantgate string) {
	t.Helper()
	workDirectory := t.TempDir()
	if err := os.CopyFS(filepath.Join(workDirectory, "testdata/example"), os.DirFS("../../testdata/example")); err != nil {
		t.Fatal(err)
	}
	first := parseConsoleSteps(t, "../../README.md")[0]
	first.command = strings.Replace(first.command, "go run ./cmd/tenantgate", tenantgate, 1)
	first.assertOutput(t, workDirectory, "")
	if result := runCommand(t, workDirectory, "sh", "-c", first.command); result.exitCode != 1 {
		t.Errorf("%s exits %d, expected 1", first.command, result.exitCode)
	}
}

func TestManualLinksResolve(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	nested, _ := filepath.Glob("../../docs/*/*.md")
	link := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	linkCount := 0
	for _, page := range append(append(pages, nested...), "../../README.md") {
		for _, found := range link.FindAllStringSubmatch(readFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), found[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			linkCount++
		}
	}
	if linkCount == 0 {
		t.Error("found no links")
	}
}
