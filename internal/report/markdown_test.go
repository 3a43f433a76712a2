package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/result"
)

func TestLongDiffIsTruncatedAndKeepsDenials(t *testing.T) {
	diff := &result.Diff{Errors: []result.Notice{{File: "```", Reason: "@team"}}}
	violation := result.Problem{Message: strings.Repeat("é\n```", 5000)}
	for i := range 2000 {
		change := result.Difference{Effect: result.OtherViolations, Kind: "Pod", Namespace: fmt.Sprint("team-", i), Name: "web"}
		for range 1 + i%40 {
			change.Added.Violations = append(change.Added.Violations, violation)
		}
		diff.Changes = append(diff.Changes, change)
	}
	diff.Changes = append(diff.Changes, result.Difference{Effect: result.NewlyDenied, Kind: "Pod", Namespace: "z", Name: "last"})

	var page strings.Builder
	if err := writeDiffMarkdown(&page, diff, Options{}); err != nil {
		t.Fatal(err)
	}
	text := page.String()
	if len(text) > 65536 || !strings.Contains(text, "# Pod last") || !strings.Contains(text, "more did not fit") {
		t.Errorf("%d bytes, starting %.300s", len(text), text)
	}
	if fenceCount := strings.Count(text, "\n```"); fenceCount != 6 {
		t.Errorf("%d lines open or close a fence, expected 6, for three sections", fenceCount)
	}
}
