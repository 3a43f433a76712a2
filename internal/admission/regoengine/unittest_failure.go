package regoengine

import (
	"fmt"
	"slices"
	"strings"

	"cmp"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// formatTestFailure returns the reason why test did not pass, or "".
func formatTestFailure(test *tester.Result) string {
	if test.Error != nil {
		return test.Error.Error()
	}
	if !test.Fail {
		return ""
	}
	var details []string
	for name, subtest := range test.SubResults.Iter {
		if subtest.Fail && len(subtest.SubResults) == 0 {
			expression := strings.ReplaceAll(formatFailedExpression(test.Location, subtest.Trace), "\n", "\n  ")
			details = append(details, "\n  for "+strings.Join(name, " ")+expression)
		}
	}
	slices.Sort(details)
	return "the test is false or undefined" + cmp.Or(strings.Join(details, ""), formatFailedExpression(test.Location, test.Trace))
}

// formatFailedExpression returns the last expression of test that failed in trace, with its variables' values, or "".
// Earlier expressions fail too while OPA backtracks.
func formatFailedExpression(test *ast.Location, trace []*topdown.Event) string {
	var failed *topdown.Event
	lastRow := test.Row + strings.Count(string(test.Text), "\n")
	for _, event := range trace {
		expression, isExpression := event.Node.(*ast.Expr)
		location := event.Location
		switch {
		case !isExpression || location == nil || location.File != test.File || location.Row < test.Row || location.Row > lastRow:
		case event.Op == topdown.EvalOp && failed != nil && location.Offset > failed.Location.Offset+len(failed.Location.Text):
			failed = nil // The failure was one iteration of several, or inside a comprehension.
		case event.Op != topdown.FailOp || expression.IsEvery():
		case failed == nil || location.Offset+len(location.Text) >= failed.Location.Offset:
			failed = event
		}
	}
	var text strings.Builder
	if failed == nil || topdown.PrettyEvent(&text, failed, topdown.PrettyEventOpts{PrettyVars: true}) != nil {
		return ""
	}
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(text.String(), "\t", " "), "\n"), "\n")
	// OPA has no value for the root of a reference.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "data: undefined" })
	indent := lines[0][:len(lines[0])-len(strings.TrimLeft(lines[0], " "))]
	for i, line := range lines {
		lines[i] = "\n    " + strings.TrimPrefix(line, indent)
	}
	return fmt.Sprintf("\n  at line %d:%s", failed.Location.Row, strings.Join(lines, ""))
}
