package report

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

var statusColors = map[result.CaseStatus]color{result.Passed: green, result.Failed: red, result.Errored: red, result.Skipped: yellow}

// WriteTestText writes each case that did not pass, a line for each file, the coverage and a summary line.
func WriteTestText(w io.Writer, report *result.Test, options Options) error {
	t := newTerminal(w, options)
	for _, update := range report.Updates {
		t.printUpdate(update)
	}
	for _, file := range report.Files {
		for _, testCase := range file.Cases {
			if options.Verbose || len(testCase.Failures)+len(testCase.Steps)+len(testCase.Prints) > 0 {
				t.printCase(file.Path, testCase)
			}
		}
		if summary := file.Summary(); summary.Failed+summary.Errors > 0 {
			t.printf(red, 0, "FAIL  %s (%d of %s)", file.Path, summary.Failed+summary.Errors, formatCount(len(file.Cases), "case"))
		} else {
			t.printf(normal, 0, "ok    %s (%s)", file.Path, formatCount(len(file.Cases), "case"))
		}
	}
	if report.Coverage != nil {
		t.printCoverage(report.Coverage)
	}
	s := report.Summary
	if len(s.Ignored) > 0 {
		t.println(yellow, 0, "not run: "+strings.Join(s.Ignored, ", "))
	}
	if len(s.Unmatched) > 0 {
		t.println(yellow, 0, "matched nothing: "+strings.Join(s.Unmatched, ", "))
	}
	line := fmt.Sprintf("%d passed, %d failed", s.Passed, s.Failed)
	line += formatNonzero(", %s updated", len(report.Updates), "")
	line += formatNonzero(", %s skipped", s.Skipped, "")
	line += formatNonzero(", %s could not run", s.Errors, "")
	t.printSkips(report.Omissions)
	t.println(normal, 0, line+formatOmissionCounts(report.Omissions))
	return t.Flush()
}

func (t terminal) printUpdate(update result.Update) {
	t.printf(yellow, 0, "--- UPDATED: %s (%s:%d)", update.Name, update.File, update.Line)
	for line := range strings.Lines(update.Before) {
		t.println(red, 2, "- "+strings.TrimSuffix(line, "\n"))
	}
	for line := range strings.Lines(update.After) {
		t.println(green, 2, "+ "+strings.TrimSuffix(line, "\n"))
	}
}

// WriteCaseText writes testCase, of the file at path, as WriteTestText does.
func WriteCaseText(w io.Writer, path string, testCase result.Case) error {
	t := newTerminal(w, Options{})
	t.printCase(path, testCase)
	return t.Flush()
}

func (t terminal) printCase(path string, testCase result.Case) {
	status := testCase.Status
	t.printf(statusColors[status], 0, "--- %s: %s (%s:%d)", strings.ToUpper(string(status)), testCase.Name, path, testCase.Line)
	for _, failure := range testCase.Failures {
		for line := range strings.SplitSeq(failure, "\n") {
			t.println(normal, 2, line)
		}
	}
	t.printExplanation(2, testCase.Steps, testCase.Prints)
}

// WriteCoverageText writes coverage as WriteTestText does.
func WriteCoverageText(w io.Writer, coverage *result.Coverage) error {
	t := newTerminal(w, Options{})
	t.printCoverage(coverage)
	return t.Flush()
}

func (t terminal) printCoverage(c *result.Coverage) {
	for _, file := range c.Files {
		for _, lines := range formatLineRanges(file.Uncovered) {
			t.printf(yellow, 0, "%s:%s: not covered", file.Path, lines)
		}
	}
	for _, rule := range c.NeverFired {
		line := fmt.Sprintf("%s: %s never fired", result.FormatLocation(rule.File, rule.Line), rule.Name)
		if rule.NotLoaded {
			line += ": no test loads it"
		}
		t.println(yellow, 0, line)
	}
	for _, notice := range c.Unreadable {
		t.printf(yellow, 0, "%s: not covered, because it cannot be parsed: %s", result.FormatLocation(notice.File, notice.Line), notice.Reason)
	}
	// Rounding up could show 100% while a line is uncovered.
	t.printf(normal, 0, "coverage: %.1f%% (%d of %d Rego lines; %d of %d constraints and mutators)",
		math.Floor(c.Percent*10)/10, c.CoveredLines, c.Lines, c.Rules-len(c.NeverFired), c.Rules)
}

// formatLineRanges groups the sorted lines into consecutive ranges, as in "3" and "7-9".
func formatLineRanges(lines []int) (ranges []string) {
	first := 0
	for i, line := range lines {
		if i == 0 || line != lines[i-1]+1 {
			first = line
			ranges = append(ranges, strconv.Itoa(line))
		} else {
			ranges[len(ranges)-1] = fmt.Sprintf("%d-%d", first, line)
		}
	}
	return ranges
}
