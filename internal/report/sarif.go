package report

import (
	"cmp"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/tenantgate/tenantgate/internal/result"
)

var (
	sarifLevels = map[string]string{result.Deny: "error", result.Warn: "warning", result.DryRun: "note", result.EngineMismatch: "error"}
	// In a SARIF message, "[text](target)" is a link.
	linkEscaper = strings.NewReplacer("](", `\](`)
)

func writeCheckSARIF(w io.Writer, report *result.Check, options Options) error {
	driver := sarif.NewToolComponent().WithName("tenantgate").WithVersion(options.Version)
	run := sarif.NewRun().WithTool(sarif.NewTool().WithDriver(driver))
	for _, object := range report.Results {
		for _, violation := range object.Violations {
			rule := violation.Kind + "/" + violation.Constraint
			run.AddRule(rule)
			message, location := convertToSARIF(newViolationNotice(object, violation), options)
			run.AddResult(sarif.NewRuleResult(rule).WithLevel(sarifLevels[violation.Action]).WithMessage(message).AddLocation(location))
		}
	}
	invocation := sarif.NewInvocation().WithExecutionSuccessful(len(report.Errors) == 0)
	for i, notice := range slices.Concat(report.Errors, report.Skipped) {
		level := "note"
		if i < len(report.Errors) {
			level = "error"
		}
		if message, location := convertToSARIF(notice, options); !notice.IsRoutine() {
			invocation.AddToolExecutionNotification(sarif.NewNotification().WithLevel(level).WithMessage(message).AddLocation(location))
		}
	}
	run.AddInvocation(invocation)
	log := sarif.NewReport()
	log.AddRun(run)
	return writeJSON(w, log, options)
}

// convertToSARIF returns the message and location of notice. GitHub rejects a whole upload if one result has no file or line, so
// input from a pipe or a cluster is located in options.Workflow.
func convertToSARIF(notice result.Notice, options Options) (*sarif.Message, *sarif.Location) {
	text, line := notice.Reason, max(notice.Line, 1)
	file, ok := options.resolveRepositoryPath(notice.File)
	if !ok {
		text, file, line = notice.Error(), cmp.Or(options.Workflow, "tenantgate-input"), 1
	}
	location := sarif.NewPhysicalLocation().WithRegion(sarif.NewRegion().WithStartLine(line))
	location.WithArtifactLocation(sarif.NewSimpleArtifactLocation(formatFileURI(file)))
	return sarif.NewTextMessage(linkEscaper.Replace(escapeLines(text))), sarif.NewLocationWithPhysicalLocation(location)
}

func formatFileURI(path string) string {
	uri := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
