package gator

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

func TestSuiteFailuresAndErrors(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		"template": {Data: []byte(`{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: deny}, spec: {
  crd: {spec: {names: {kind: Deny}}},
  targets: [{target: admission.k8s.gatekeeper.sh, rego: "package deny\nviolation[{\"msg\": \"denied\"}] { true }"}]}}`)},
		"constraint": {Data: []byte("{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Deny, metadata: {name: a}}")},
		"one":        {Data: []byte(namespace)},
		"two":        {Data: []byte(namespace + "\n---\n" + namespace)},
	})
	if err != nil {
		t.Fatal(err)
	}
	h := &harness.Harness{Engines: []admission.Engine{admission.CEL}, Recorder: harness.NewRecorder()}
	for fields, expected := range map[string]string{
		"cases: [{object: one, inventory: [two], assertions: [{violations: yes}, {violations: 1, message: ^den}]}]": "",
		"cases: [{object: one, assertions: [{violations: no}]}]":                                                    "violations: expected 0, got 1",
		"cases: [{object: one, assertions: [{message: other}]}]":                                                    `violations matching "other": expected at least 1, got 0`,
		"cases: [{object: one, assertions: [{violations: maybe}]}]":                                                 "expected yes, no or a count",
		"cases: [{object: two, assertions: [{}]}]":                                                                  "two holds 2 objects",
		"cases: [{assertions: [{}]}]":                                                                               "the case names no object",
		"cases: [{object: one}]":                                                                                    "it has no assertions",
		"expansion: one":                                                                                            "is not an ExpansionTemplate",
		"invalid: true":                                                                                             "the constraint is valid",
	} {
		text := "tests: [{template: template, constraint: constraint, " + fields + "}]"
		documents, err := manifest.Parse("suite.yaml", []byte(text), manifest.Kubectl)
		if err != nil {
			t.Fatal(err)
		}
		cases, err := Load(h, documents[0])
		if err != nil {
			t.Fatal(err)
		}
		actual := strings.Join(cases[0].Run(t.Context()).Failures, "\n")
		if !strings.Contains(actual, expected) || expected == "" && actual != "" {
			t.Errorf("%s: got %q, expected %q", fields, actual, expected)
		}
	}
}
