package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

var actionColors = map[string]color{result.Deny: red, result.Warn: yellow, result.EngineMismatch: red}

// WriteCheckText writes each object that was mutated, has a violation or is exempt, and then a summary line.
func WriteCheckText(w io.Writer, report *result.Check, options Options) error {
	t := newTerminal(w, options)
	for _, object := range report.Results {
		detailCount := len(object.Patch) + len(object.Violations) + len(object.Excepted) + len(object.Steps)
		if !options.Verbose && detailCount == 0 && object.SkipReason == "" {
			continue
		}
		c, verdict := green, "admitted"
		switch {
		case !object.Allowed:
			c, verdict = red, "refused"
		case object.SkipReason != "":
			c, verdict = yellow, "not evaluated: "+object.SkipReason
		case object.NoPolicy:
			c, verdict = normal, "matched no policy"
		}
		heading := object.Title() + ": " + verdict
		if object.File != "" {
			heading = result.FormatLocation(object.File, object.Line) + ": " + heading
		}
		t.println(c, 0, heading)
		for _, change := range object.Patch {
			t.println(normal, 1, "set "+change.String())
		}
		for _, violation := range object.Violations {
			t.println(actionColors[violation.Action], 1, violation.String())
		}
		for _, violation := range object.Excepted {
			t.println(faint, 1, "excepted "+violation.Kind+"/"+violation.Constraint+": "+violation.Message)
		}
		t.printExplanation(1, object.Steps, object.Prints)
	}
	t.printExceptions(report.Exceptions)
	t.printSkips(report.Omissions)
	t.println(normal, 0, formatCheckSummary(report))
	return t.Flush()
}

func formatCheckSummary(report *result.Check) string {
	s := report.Summary
	line := fmt.Sprintf("%s: %d denied, %d warned, %d mutated", formatCount(s.Objects, "object"), s.Denied, s.Warned, s.Mutated)
	line += formatNonzero(", %s excepted", s.Excepted, "")
	line += formatNonzero("; Rego and CEL disagree on %s", s.Differing, "")
	line += formatNonzero("; %s matched no policy", s.NoPolicy, "")
	line = strings.Join(append([]string{line}, s.Notes...), "; ") + formatOmissionCounts(report.Omissions)
	if len(s.Unmatched) > 0 {
		line += "; matched nothing: " + strings.Join(s.Unmatched, ", ")
	}
	return line
}

func writeLintText(w io.Writer, report result.Lint, options Options) error {
	t := newTerminal(w, options)
	for _, finding := range report.Findings {
		t.printf(normal, 0, "%s: %s: %s (%s)", result.FormatLocation(finding.File, finding.Line), finding.Object, finding.Message, finding.Rule)
	}
	t.printSkips(report.Omissions)
	color := green
	if len(report.Findings)+len(report.Errors) > 0 {
		color = red
	}
	summary := formatCount(len(report.Findings), "finding") + " in " + formatCount(report.Policies, "policy object")
	t.println(color, 0, summary+formatOmissionCounts(report.Omissions))
	return t.Flush()
}

func writeStatusText(w io.Writer, status *result.Status, options Options) error {
	t := newTerminal(w, options)
	t.printExceptions(status.Exceptions)
	t.printFindings(faint, "note: ", status.Notes)
	t.printFindings(red, "", status.Problems)
	if status.Protected {
		t.println(green, 0, "Protected by "+strings.Join(status.Packs, ", ")+".")
	} else {
		t.println(normal, 0, "Not protected: "+formatCount(len(status.Problems), "problem")+".")
	}
	return t.Flush()
}

func (t terminal) printExceptions(exceptions []result.Exception) {
	for _, exception := range exceptions {
		c := yellow
		if exception.State == result.Active {
			c = faint
		}
		t.println(c, 0, exception.String())
	}
}

func (t terminal) printFindings(c color, label string, findings []result.Finding) {
	for _, finding := range findings {
		t.println(c, 0, label+finding.Subject+": "+finding.Problem)
		if finding.Remediation != "" {
			t.println(normal, 1, finding.Remediation)
		}
	}
}

// WriteBlockers writes each of blockers, followed by its remediation.
func WriteBlockers(w io.Writer, blockers []result.Finding, options Options) error {
	t := newTerminal(w, options)
	t.printFindings(red, "", blockers)
	return t.Flush()
}

// WritePlan writes the changes, the kept objects and the blockers of plan.
func WritePlan(w io.Writer, plan result.InstallPlan, options Options) error {
	t := newTerminal(w, options)
	for _, change := range plan.Changes {
		t.println(normal, 0, change)
	}
	for _, kept := range plan.Kept {
		t.println(yellow, 0, "keep "+kept)
	}
	if len(plan.Changes) == 0 {
		t.println(normal, 0, "Nothing to change.")
	}
	t.printFindings(red, "", plan.Blockers)
	return t.Flush()
}
