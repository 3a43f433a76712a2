package report

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

// maxVisibleAnnotations is the number of annotations of each level that GitHub displays for a step. The log has all.
const maxVisibleAnnotations = 10

var (
	annotationLevels = map[string]string{result.Deny: "error", result.Warn: "warning", result.DryRun: "notice", result.EngineMismatch: "error"}

	dataEscaper     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscaper = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// writeCheckGitHub writes a workflow command for each violation, which GitHub displays at the object's line.
func writeCheckGitHub(w io.Writer, report *result.Check, options Options) error {
	out := bufio.NewWriter(w)
	annotationCount := 0
	writeAnnotation := func(level, title string, notice result.Notice) {
		location := ""
		if file, ok := options.resolveRepositoryPath(notice.File); ok {
			location = fmt.Sprintf("file=%s,line=%d,", propertyEscaper.Replace(file), max(notice.Line, 1))
		}
		// The log shows only the message, so the message includes the location.
		command := fmt.Sprintf("::%s %stitle=%s::%s", level, location, propertyEscaper.Replace(title), dataEscaper.Replace(notice.Error()))
		_, _ = fmt.Fprintln(out, EscapeControlCharacters(command))
		annotationCount++
	}
	for _, notice := range report.Errors {
		writeAnnotation("error", "Not evaluated", notice)
	}
	for _, object := range report.Results {
		for _, violation := range object.Violations {
			writeAnnotation(annotationLevels[violation.Action], violation.Kind+"/"+violation.Constraint, newViolationNotice(object, violation))
		}
	}
	for _, skip := range report.Skipped {
		if !skip.IsRoutine() {
			writeAnnotation("notice", "Skipped", skip)
		}
	}
	summary := formatCheckSummary(report) + "; " + formatCount(annotationCount, "annotation")
	if annotationCount > maxVisibleAnnotations {
		summary += fmt.Sprintf(", of which GitHub shows %d of each level; this log has them all", maxVisibleAnnotations)
	}
	_, _ = fmt.Fprintln(out, EscapeControlCharacters(summary))
	return out.Flush()
}

func newViolationNotice(object result.Object, violation result.Violation) result.Notice {
	return result.Notice{File: object.File, Line: object.Line, Reason: object.Title() + ": " + violation.Message}
}

// resolveRepositoryPath returns file relative to o.Checkout. ok is false for a pipe, a cluster or a file outside it.
func (o Options) resolveRepositoryPath(file string) (path string, ok bool) {
	if file == "" || file == "<stdin>" || file == "cluster" || strings.HasPrefix(file, "/dev/") || strings.HasPrefix(file, "/proc/") {
		return "", false
	}
	if absolute, err := filepath.Abs(file); err == nil && o.Checkout != "" {
		relative, err := filepath.Rel(o.Checkout, absolute)
		return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
	}
	return filepath.ToSlash(file), true
}
