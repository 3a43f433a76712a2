package regotest

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

func TestRunnerUsesTheNearestRulesAndData(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		".git/HEAD":          {},
		"lib/limits.rego":    {Data: []byte("package lib.limits\nmaximum := 3")},
		"fixtures/pods.json": {Data: []byte(`{"replicas": 3}`)},
		"a/policy.rego":      {Data: []byte("package policy\nname := \"a\"")},
		"b/policy.rego":      {Data: []byte("package policy\nname := \"b\"")},
		"a/policy_test.rego": {Data: []byte(`package policy
test_passes if { name == "a"; data.fixtures.replicas == data.lib.limits.maximum }
test_fails if { print("debug"); name == "b" }
test_provider if external_data({})
todo_test_skipped if false`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	runner := &Runner{Harness: &harness.Harness{Coverage: true, Recorder: harness.NewRecorder()}}
	runner.Paths = []string{"a/policy.rego", "a/policy_test.rego", "b/policy.rego"}
	if err := runner.LoadData([]string{"."}, nil); err != nil {
		t.Fatal(err)
	}
	cases, err := runner.LoadCases("a/policy_test.rego")
	if err != nil || len(cases) != 4 {
		t.Fatalf("LoadCases() returned %d cases and the error %v, expected 4", len(cases), err)
	}
	if actual := cases[0].Run(t.Context()); actual.Status != result.Passed {
		t.Errorf("got %+v, expected a pass", actual)
	}
	for i, expected := range []string{"at line 3:", "with external_data as"} {
		if actual := cases[i+1].Run(t.Context()); !strings.Contains(strings.Join(actual.Failures, ""), expected) {
			t.Errorf("got %+v, expected a failure with %q", actual, expected)
		}
	}
	if actual := cases[3].Run(t.Context()); actual.Status != result.Skipped {
		t.Errorf("got %+v, expected a skip", actual)
	}
}
