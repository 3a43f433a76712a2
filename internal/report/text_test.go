package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
)

func assertLines(t *testing.T, actual string, expected ...string) {
	t.Helper()
	if difference := cmp.Diff(strings.Join(expected, "\n")+"\n", actual); difference != "" {
		t.Errorf("-expected +actual:\n%s", difference)
	}
}

func TestStatusText(t *testing.T) {
	status := &result.Status{Exceptions: []result.Exception{
		{Namespaces: []string{"a"}, Reason: "legacy", State: result.Active},
		{Namespaces: []string{"b"}, Reason: "migration", State: result.Expired, Until: new(time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC))},
	}}
	status.AddNote("audit", "is disabled.", "")
	status.AddProblem("webhook", "is missing.", "Install Gatekeeper.")
	assertLines(t, formatReport(t, report.StatusFormats["text"], status, report.Options{}),
		"exception of a from every policy (legacy): never expires",
		"exception of b from every policy (migration): expired on 2020-03-01",
		"note: audit: is disabled.", "webhook: is missing.", "  Install Gatekeeper.", "Not protected: 1 problem.")

	status = &result.Status{Protected: true, Packs: []string{"a", "b"}}
	assertLines(t, formatReport(t, report.StatusFormats["text"], status, report.Options{}), "Protected by a, b.")
}

func TestPlanText(t *testing.T) {
	blockers := []result.Finding{result.NewFinding("Pod a", "would be denied.", "Fix it.")}
	plan := result.InstallPlan{Changes: []string{"create ConfigMap a"}, Kept: []string{"Secret b"}, Blockers: blockers}
	assertLines(t, formatReport(t, report.WritePlan, plan, report.Options{}),
		"create ConfigMap a", "keep Secret b", "Pod a: would be denied.", "  Fix it.")
	assertLines(t, formatReport(t, report.WritePlan, result.InstallPlan{}, report.Options{}), "Nothing to change.")
	assertLines(t, formatReport(t, report.WriteBlockers, blockers, report.Options{}), "Pod a: would be denied.", "  Fix it.")
}

func TestCoverageTextGroupsLinesAndRoundsDown(t *testing.T) {
	coverage := &result.Coverage{Percent: 99.99, Files: []result.FileCoverage{{Path: "a.rego", Uncovered: []int{3, 7, 8, 9, 11}}}}
	var text strings.Builder
	if err := report.WriteCoverageText(&text, coverage); err != nil {
		t.Fatal(err)
	}
	assertLines(t, text.String(), "a.rego:3: not covered", "a.rego:7-9: not covered", "a.rego:11: not covered",
		"coverage: 99.9% (0 of 0 Rego lines; 0 of 0 constraints and mutators)")
}
