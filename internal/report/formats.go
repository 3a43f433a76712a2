// Package report writes results as text, JSON, YAML, Markdown, SARIF, JUnit XML or GitHub annotations.
package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tenantgate/tenantgate/internal/result"
)

// Options configures a Format.
type Options struct {
	Color   bool
	Verbose bool
	// FailOnWarn makes a warning a failure, in the formats that distinguish the two.
	FailOnWarn bool
	// Version is the version of tenantgate.
	Version string
	// Checkout is the directory that the paths in CI formats are relative to. If it is empty, paths are unchanged.
	Checkout string
	// Workflow is the path of the running CI workflow's file, relative to Checkout, or "" if it is unknown.
	Workflow string
}

// Format writes a report of type R to w.
type Format[R any] func(w io.Writer, report R, options Options) error

// The output formats of each command, by the value of --output.
var (
	CheckFormats = map[string]Format[*result.Check]{
		"text": WriteCheckText, "json": writeJSON[*result.Check], "yaml": writeCheckYAML,
		"sarif": writeCheckSARIF, "junit": writeCheckJUnit, "github": writeCheckGitHub,
	}
	DiffFormats   = map[string]Format[*result.Diff]{"text": writeDiffText, "json": writeJSON[*result.Diff], "markdown": writeDiffMarkdown}
	TestFormats   = map[string]Format[*result.Test]{"text": WriteTestText, "json": writeJSON[*result.Test], "junit": writeTestJUnit}
	LintFormats   = map[string]Format[result.Lint]{"text": writeLintText, "json": writeJSON[result.Lint]}
	StatusFormats = map[string]Format[*result.Status]{"text": writeStatusText, "json": writeJSON[*result.Status]}
)

func writeJSON[R any](w io.Writer, report R, _ Options) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return fmt.Errorf("encoding the report as JSON: %w", err)
	}
	_, err := w.Write(result.EscapeJSON(document.Bytes()))
	return err
}

// writeCheckYAML writes the admitted objects after mutation, as a stream that kubectl can apply.
func writeCheckYAML(w io.Writer, report *result.Check, _ Options) error {
	out := bufio.NewWriter(w)
	for _, object := range report.Results {
		_, _ = out.Write(object.Encoded)
	}
	return out.Flush()
}
