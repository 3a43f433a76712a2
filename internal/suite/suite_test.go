package suite_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/table"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

// A less specific expectation must not be assigned the only violation that a more specific one matches.
func TestViolationsMatchInAnyOrder(t *testing.T) {
	generator := sample.New(1, 1, 1)
	for range 500 {
		var verdict admission.Verdict
		expect := table.Expectation{Violations: []table.ExpectedViolation{}}
		for range 1 + generator.IntN(5) {
			found := admission.Violation{Kind: sample.OneOf(generator, "A", "B"), Message: sample.OneOf(generator, "a", "ab", "abc")}
			verdict.Violations = append(verdict.Violations, found)
			expect.Violations = slices.Insert(expect.Violations, generator.IntN(len(expect.Violations)+1), table.ExpectedViolation{
				Kind: sample.OneOf(generator, "", found.Kind), Message: found.Message[:generator.IntN(len(found.Message)+1)],
			})
		}
		if failures := expect.ListFailures(&verdict, nil); len(failures) > 0 {
			t.Fatalf("%v against %v: %v", expect, verdict.Violations, failures)
		}
		fewer := table.Expectation{Violations: expect.Violations[1:]}
		more := table.Expectation{Violations: append(expect.Violations, table.ExpectedViolation{})}
		if len(fewer.ListFailures(&verdict, nil)) != 1 || len(more.ListFailures(&verdict, nil)) != 1 {
			t.Fatalf("%v: a list that is one short or one long must fail once", verdict.Violations)
		}
	}
}

func TestSchemasAcceptBuiltInTablesAndRejectTypos(t *testing.T) {
	tables, settings := loadSchema(t, "table"), loadSchema(t, "settings")
	paths, _ := filepath.Glob("../../testdata/*/*.yaml")
	validated := 0
	for _, path := range paths {
		documents, err := manifest.ParseFile(path, manifest.Kubectl)
		if err != nil {
			t.Fatal(err)
		}
		if documents[0].GetString("kind") != "AdmissionTable" {
			continue
		}
		if err := tables.Validate(documents[0].Value); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for _, c := range append(documents[0].Field("cases").Items(), documents[0]) {
			if inline, ok := c.Field("settings").Value.(map[string]any); ok {
				if err := settings.Validate(inline); err != nil {
					t.Errorf("%s: %v", c.Origin, err)
				}
				validated++
			}
		}
	}
	if validated == 0 {
		t.Error("no settings were validated")
	}
	misspelled := map[string]any{"apiVersion": "tenantgate.dev/v1alpha1", "kind": "AdmissionTable", "cases": []any{
		map[string]any{"name": "a", "expect": map[string]any{"admitted": true}},
	}}
	if tables.Validate(misspelled) == nil || settings.Validate(map[string]any{"enforcement": "block"}) == nil {
		t.Error("a schema accepts a typo")
	}
}

func loadSchema(t *testing.T, name string) *jsonschema.Resolved {
	t.Helper()
	var schema jsonschema.Schema
	data, err := os.ReadFile("../../docs/schemas/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(data, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func FuzzTable(f *testing.F) {
	f.Add(`apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
base: {apiVersion: v1, kind: Node, metadata: {name: a}}
policies: [{apiVersion: mutations.gatekeeper.sh/v1, kind: AssignMetadata, metadata: {name: a},
  spec: {location: metadata.labels.a, parameters: {assign: {value: b}}}}]
cases:
  - {name: a, operation: UPDATE, oldPatch: {spec: {a: [1]}}, patch: {spec: null}, expect: {object: {kind: Node}}}
  - {name: b, audit: true, inventory: [{apiVersion: v1, kind: Namespace, metadata: {name: a}}], expect: {violations: []}}
`)
	f.Add("apiVersion: test.gatekeeper.sh/v1alpha1\nkind: Suite\ntests: [{name: a, cases: [{name: a, assertions: [{violations: 1}]}]}]")
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(directory, "table.yaml")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		// A path in text could refer to a file outside directory.
		if escapingPath.MatchString(text) {
			return
		}
		if plan, err := suite.Load([]string{path}, suite.Options{}); err == nil {
			s := plan.Run(t.Context(), func() {}).Summary
			if ran := s.Passed + s.Failed + s.Errors; ran == 0 || ran+s.Skipped != plan.CaseCount() {
				t.Errorf("%d cases gave %+v", plan.CaseCount(), s)
			}
		}
	})
}

var escapingPath = regexp.MustCompile(`\.\.|\\|(^|[^a-z])/`)
