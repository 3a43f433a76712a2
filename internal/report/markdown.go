package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

// GitHub limits a comment to 65,536 characters. The other limits keep one long message from filling it.
const (
	maxCommentBytes = 60_000
	maxLineBytes    = 500
	maxLineCount    = 20
)

// writeDiffMarkdown writes the most severe changes first, because a long list is truncated. User-supplied text appears only inside
// code fences, where it cannot be a link, a mention or HTML.
func writeDiffMarkdown(w io.Writer, diff *result.Diff, _ Options) error {
	var page strings.Builder
	fmt.Fprintf(&page, "### tenantgate diff\n\n%s. %s\n", formatDiffSummary(diff), formatMatchCounts(diff))
	if lines := formatReplacements(diff); len(lines) > 0 {
		fmt.Fprintf(&page, "\n#### Compared as one policy\n\n```text\n%s```\n", formatCodeLines(lines))
	}
	if len(diff.Errors) > 0 {
		lines := make([]string, len(diff.Errors))
		for i, notice := range diff.Errors {
			lines[i] = notice.Error()
		}
		fmt.Fprintf(&page, "\n#### Not evaluated\n\n```text\n%s```\n", formatCodeLines(lines))
	}
	remainingCount := len(diff.Changes)
	for _, effect := range result.Effects {
		var section strings.Builder
		group := ""
		for _, change := range diff.Changes {
			if change.Effect != effect || page.Len()+section.Len() > maxCommentBytes-maxLineBytes*maxLineCount {
				continue
			}
			if formatGroup(change) != group {
				group = formatGroup(change)
				section.WriteString(formatCodeLines([]string{"@@ " + group + " @@"}))
			}
			section.WriteString(formatCodeLines(slices.Insert(formatChangeLines(change), 0, "# "+formatWorkload(change))))
			remainingCount--
		}
		if name := effectNames[effect]; section.Len() > 0 {
			heading := strings.ToUpper(name[:1]) + name[1:]
			fmt.Fprintf(&page, "\n#### %s (%d)\n\n```diff\n%s```\n", heading, *diff.Summary.GetCounter(effect), section.String())
		}
	}
	if remainingCount > 0 {
		fmt.Fprintf(&page, "\n%d more did not fit. `-o text` lists them all.\n", remainingCount)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

// formatCodeLines truncates and escapes lines for a code fence. No returned line starts with a backtick, so none closes the fence.
func formatCodeLines(lines []string) string {
	if len(lines) > maxLineCount {
		lines = append(slices.Clip(lines[:maxLineCount]), fmt.Sprintf("... and %d more", len(lines)-maxLineCount))
	}
	var block strings.Builder
	for _, line := range lines {
		line = EscapeControlCharacters(line)
		if len(line) > maxLineBytes {
			line = strings.ToValidUTF8(line[:maxLineBytes], "") + "..."
		}
		if trimmed := strings.TrimLeft(line, " "); strings.HasPrefix(trimmed, "`") || strings.HasPrefix(trimmed, "::") {
			line = "> " + line
		}
		block.WriteString(line + "\n")
	}
	return block.String()
}
