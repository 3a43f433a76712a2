package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

var (
	effectNames = map[result.Effect]string{
		result.NewlyDenied: "newly refused", result.NewlyAdmitted: "newly admitted",
		result.OtherViolations: "other violations", result.OtherMutations: "other mutations",
	}
	effectColors = map[result.Effect]color{result.NewlyDenied: red, result.NewlyAdmitted: green, result.OtherViolations: yellow}
)

func writeDiffText(w io.Writer, diff *result.Diff, options Options) error {
	t := newTerminal(w, options)
	for i, change := range diff.Changes {
		if i == 0 || formatGroup(change) != formatGroup(diff.Changes[i-1]) {
			t.println(normal, 0, formatGroup(change))
		}
		heading := formatWorkload(change) + ": " + effectNames[change.Effect]
		if change.Line > 0 {
			heading += " (" + result.FormatLocation(change.File, change.Line) + ")"
		}
		t.println(effectColors[change.Effect], 1, heading)
		for _, line := range formatChangeLines(change) {
			t.println(normal, 2, line)
		}
	}
	t.printSkips(diff.Omissions)
	for _, line := range formatReplacements(diff) {
		t.println(normal, 0, line)
	}
	t.println(normal, 0, formatMatchCounts(diff))
	t.println(normal, 0, formatDiffSummary(diff))
	return t.Flush()
}

func formatGroup(change result.Difference) string {
	group := "Namespace " + change.Namespace
	if change.Namespace == "" {
		group = "In no namespace"
	}
	if change.Overlay != "" {
		group += " of " + change.Overlay
	}
	return group
}

func formatWorkload(change result.Difference) string {
	if change.SeenIn != "" {
		return change.Kind + " " + change.Name + ", in its " + change.SeenIn
	}
	return change.Kind + " " + change.Name
}

// formatChangeLines returns a line for each violation and mutation, prefixed with - if removed or + if added.
func formatChangeLines(change result.Difference) []string {
	return append(formatVerdict("- ", change.Removed), formatVerdict("+ ", change.Added)...)
}

func formatVerdict(prefix string, verdict result.Verdict) (lines []string) {
	for _, violation := range verdict.Violations {
		lines = append(lines, prefix+map[bool]string{true: "Pod: "}[violation.InPod]+violation.String())
	}
	for _, operation := range verdict.Patch {
		lines = append(lines, prefix+"set "+operation.String())
	}
	for _, operation := range verdict.PodPatch {
		lines = append(lines, prefix+"Pod: set "+operation.String())
	}
	return lines
}

// formatMatchCounts shows how many objects each side evaluated, without which "no change" could mean "no match".
func formatMatchCounts(diff *result.Diff) string {
	return fmt.Sprintf("The old policies matched %s, and the new policies %d.",
		formatCount(diff.Summary.MatchedBefore, "object"), diff.Summary.MatchedAfter)
}

func formatReplacements(diff *result.Diff) (lines []string) {
	for _, replacement := range diff.Summary.Replacements {
		lines = append(lines, fmt.Sprintf("%s replaces %s", replacement.New, replacement.Old))
	}
	return lines
}

func formatDiffSummary(diff *result.Diff) string {
	var counts []string
	for _, effect := range result.Effects {
		if n := *diff.Summary.GetCounter(effect); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", strings.Replace(effectNames[effect], "other", "with other", 1)))
		}
	}
	changes := cmp.Or(strings.Join(counts, ", "), "no change")
	return formatCount(diff.Summary.Objects, "object") + ": " + changes + formatOmissionCounts(diff.Omissions)
}
