package update

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/suite"
)

// The built-in tables have every layout: flow and block, anchors, merges and folded text.
func TestRewriteFixesWrongExpectationsAndKeepsComments(t *testing.T) {
	replacements := map[string]string{"allowed: true": "allowed: false", "allowed: false": "allowed: true", "violations: []": "violations: [{kind: Wrong}]", "kind: K8s": "kind: Wrong"}
	replaceable, comment := regexp.MustCompile(`allowed: (true|false)|violations: \[\]|kind: K8s`), regexp.MustCompile(`(?m)^ *#.*`)
	for seed, newline := range []string{"\n", "\r\n"} {
		random, directory := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
		for _, pack := range []string{"credentials", "mesh", "nodeports"} {
			if err := os.CopyFS(filepath.Join(directory, pack), os.DirFS("../../../testdata/"+pack)); err != nil {
				t.Fatal(err)
			}
		}
		paths, _ := filepath.Glob(filepath.Join(directory, "*", "*.yaml"))
		readFile := func(path string) string {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
		before := map[string]string{}
		for _, path := range paths {
			before[path] = byteOrderMark + replaceable.ReplaceAllStringFunc(strings.ReplaceAll(readFile(path), "\n", newline), func(text string) string {
				return []string{text, text, replacements[text]}[random.IntN(3)]
			})
			if err := os.WriteFile(path, []byte(before[path]), 0o600); err != nil {
				t.Fatal(err)
			}
		}

		updates, err := RewriteTables(t.Context(), []string{directory}, suite.Options{})
		if err != nil || len(updates) < 30 {
			t.Fatalf("%d updates, and the error %v", len(updates), err)
		}
		plan, err := suite.Load([]string{directory}, suite.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if summary := plan.Run(t.Context(), func() {}).Summary; summary.Failed+summary.Errors > 0 {
			t.Errorf("after the update: %+v", summary)
		}
		for _, path := range paths {
			after := readFile(path)
			if !slices.Equal(comment.FindAllString(after, -1), comment.FindAllString(before[path], -1)) ||
				!strings.HasPrefix(after, byteOrderMark) || strings.Count(after, "\n") != strings.Count(after, newline) {
				t.Errorf("%s lost a comment, its byte order mark or its line endings:\n%s", path, after)
			}
		}
	}
}

func TestRewriteRejectsCarriageReturnLineEndings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.yaml")
	const table = "apiVersion: tenantgate.dev/v1alpha1\rkind: AdmissionTable\rcases:\r- name: a\r  object: {apiVersion: v1, kind: Namespace, metadata: {name: a}}\r"
	if err := os.WriteFile(path, []byte(table), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := RewriteTables(t.Context(), []string{path}, suite.Options{}); err == nil || !strings.Contains(err.Error(), "end in LF or CRLF") {
		t.Errorf("error = %v, expected one about line endings", err)
	}
}

func TestRewriteChangesOnlyTheStaleFields(t *testing.T) {
	const header = `apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
policies:
  - apiVersion: mutations.gatekeeper.sh/v1
    kind: AssignMetadata
    metadata: {name: a}
    spec: {location: metadata.labels.a, parameters: {assign: {value: "no"}}}
base: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {}}}

cases:
`
	for before, expected := range map[string]string{
		"- {name: a,   expect: {allowed: true}}\n":                    "- {name: a,   expect: {allowed: true}}\n",
		"- {name: a,   expect: {allowed: false, mutated: true}}\n":    "- {name: a,   expect: {allowed: true, mutated: true}}\n",
		"- name: a\n  expect:\n    mutated: false # reason\n":         "- name: a\n  expect:\n    mutated: true # reason\n",
		"- {name: a, expect: {object: {metadata: {labels: {a: b}}}}}": `- {name: a, expect: {object: {metadata: {labels: {a: "no"}}}}}`,
		"- {name: a, mutation: skipped}":                              "- {name: a, mutation: skipped, expect: {allowed: true, violations: []}}",
		"- {name: a, expect: &x {mutated: false}}\n- {name: b, mutation: skipped, expect: *x}": "- {name: a, expect: {mutated: true}}\n" +
			"- {name: b, mutation: skipped, expect: &x {mutated: false}}",
	} {
		path := filepath.Join(t.TempDir(), "table.yaml")
		if err := os.WriteFile(path, []byte(header+before), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := RewriteTables(t.Context(), []string{path}, suite.Options{})
		if actual, _ := os.ReadFile(path); err != nil || string(actual) != header+expected {
			t.Errorf("got the error %v and:\n%s\nexpected:\n%s", err, strings.TrimPrefix(string(actual), header), expected)
		}
	}
}
