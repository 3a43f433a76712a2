package table

import (
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

const tableHeader = `apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
base: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
policies:
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: AssignMetadata
    metadata: {name: a}
    spec: {location: metadata.labels.team, parameters: {assign: {value: blue}}}
cases:
  - `

// runCaseText returns the load error or the failures of a table whose only case is caseText.
func runCaseText(t *testing.T, caseText string) string {
	t.Helper()
	documents, err := manifest.Parse("table.yaml", []byte(tableHeader+caseText), manifest.Kubectl)
	if err != nil {
		t.Fatal(err)
	}
	_, cases, err := Load(&harness.Harness{Engines: []admission.Engine{admission.CEL}, Recorder: harness.NewRecorder()}, documents[0], false)
	if err != nil {
		return err.Error()
	}
	return strings.Join(cases[0].Run(t.Context()).Failures, "\n")
}

func TestCaseFailuresAndErrors(t *testing.T) {
	for fields, expected := range map[string]string{
		"expect: {allowed: true, mutated: true, object: {metadata: {labels: {team: blue, b: null}}}}": "",
		"mutation: skipped, expect: {mutated: false}":                                                 "",
		"operation: DELETE, expect: {violations: []}":                                                 "",
		"expect: {allowed: false}":                                                                    "allowed: expected false, got true",
		"expect: {object: {metadata: {labels: {team: red}}}}":                                         `metadata.labels.team: expected "red", got "blue"`,
		"expect: {violations: [{kind: A}]}":                                                           `missing violation: {"kind":"A"}`,
		"expect: {}":                                                                                  "table.yaml:10: the case expects nothing",
		"mutation: late, expect: {allowed: true}":                                                     "mutation: expected skipped",
		"gatekeeper: up, expect: {allowed: true}":                                                     "gatekeeper: expected down",
		"gatekeeper: down, expect: {allowed: true}":                                                   "need the API server",
		"audit: true, subResource: a, expect: {allowed: true}":                                        "audit passes no operation",
		"oldPatch: {}, expect: {allowed: true}":                                                       "needs operation UPDATE or DELETE",
		"operation: DELETE, expect: {object: {a: b}}":                                                 "a DELETE leaves no object",
		"parameters: {a: b}, expect: {allowed: true}":                                                 "the table has no constraint",
		"constraint: a, expect: {allowed: true}":                                                      "constraint requires parameters",
		"settings: {}, expect: {allowed: true}":                                                       "settings belong to the built-in library",
	} {
		actual := runCaseText(t, "{name: a, "+fields+"}")
		if !strings.Contains(actual, expected) || expected == "" && actual != "" {
			t.Errorf("%s: got %q, expected %q", fields, actual, expected)
		}
	}
}

func TestMergePatchKeepsNullsInsideLists(t *testing.T) {
	merged := mergePatch(map[string]any{"a": "removed", "b": "kept"}, map[string]any{"a": nil, "c": []any{nil}})
	if actual, expected := manifest.FormatJSON(merged), `{"b":"kept","c":[null]}`; actual != expected {
		t.Errorf("mergePatch() = %s, expected %s", actual, expected)
	}
}
