package report

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/tenantgate/tenantgate/internal/result"
)

// EscapeControlCharacters replaces each character of text that a terminal would interpret with its Go escape sequence.
func EscapeControlCharacters(text string) string {
	// CI runners interpret this sequence as a command, anywhere in a line.
	text = strings.ReplaceAll(text, "##[", `##\x5b`)
	isControl := func(r rune) bool {
		return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if isControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// escapeLines is like EscapeControlCharacters, but preserves newlines.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = EscapeControlCharacters(line)
	}
	return strings.Join(lines, "\n")
}

type color string

const (
	red    color = "\x1b[31m"
	green  color = "\x1b[32m"
	yellow color = "\x1b[33m"
	faint  color = "\x1b[2m"
	normal color = ""
)

// terminal writes escaped lines of text. Flush returns the first write error.
type terminal struct {
	*bufio.Writer
	Options
}

func newTerminal(w io.Writer, options Options) terminal {
	return terminal{bufio.NewWriter(w), options}
}

func (t terminal) println(c color, indent int, text string) {
	text = EscapeControlCharacters(text)
	// GitHub's runner interprets a line that starts with :: as a command.
	if strings.HasPrefix(strings.TrimSpace(text), "::") {
		text = strconv.Quote(text)
	}
	if t.Color && c != normal {
		text = string(c) + text + "\x1b[0m"
	}
	_, _ = t.WriteString(strings.Repeat("  ", indent) + text + "\n")
}

func (t terminal) printf(c color, indent int, format string, args ...any) {
	t.println(c, indent, fmt.Sprintf(format, args...))
}

func (t terminal) printExplanation(indent int, steps []result.Step, prints []string) {
	for _, step := range steps {
		t.printf(faint, indent, "%-7s %s: %s", step.Outcome, step.Policy, step.Reason)
	}
	for _, output := range prints {
		t.println(faint, indent, "print   "+output)
	}
}

// formatCount returns n followed by noun in the singular or plural, or only n if noun is empty.
func formatCount(n int, noun string) string {
	if n != 1 && noun != "" {
		noun += "s"
	}
	return strings.TrimSpace(strconv.Itoa(n) + " " + noun)
}

// WriteSkips writes a line for each skipped input in omissions, for a run that writes no report.
func WriteSkips(w io.Writer, omissions result.Omissions, options Options) error {
	t := newTerminal(w, options)
	t.printSkips(omissions)
	return t.Flush()
}

func (t terminal) printSkips(omissions result.Omissions) {
	for _, skip := range omissions.Skipped {
		if t.Verbose || !skip.IsRoutine() {
			t.println(yellow, 0, result.FormatLocation(skip.File, skip.Line)+": skipped: "+skip.Reason)
		}
	}
}

// formatOmissionCounts returns the suffix of a summary line, as in "; 2 paths excluded".
func formatOmissionCounts(omissions result.Omissions) string {
	countsByReason := map[string]int{}
	for _, skip := range omissions.Skipped {
		countsByReason[skip.Reason]++
	}
	emptyCount, excludedCount := countsByReason[result.NoObject], countsByReason[result.Excluded]
	return formatNonzero("; %s skipped (no Kubernetes object)", emptyCount, "file") +
		formatNonzero("; %s excluded", excludedCount, "path") +
		formatNonzero("; %s skipped as named", len(omissions.Skipped)-emptyCount-excludedCount, "path") +
		formatNonzero("; %s, so not everything was evaluated", len(omissions.Errors), "error")
}

// formatNonzero substitutes formatCount(n, noun) for the %s in format, or returns "" if n is 0.
func formatNonzero(format string, n int, noun string) string {
	if n == 0 {
		return ""
	}
	return strings.Replace(format, "%s", formatCount(n, noun), 1)
}
