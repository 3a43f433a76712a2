package mutators_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/mutators"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

const pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {hostname: a}}"

func formatAssign(name, location, assign, match string) string {
	return fmt.Sprintf(`{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign, metadata: {name: %s}, spec: {
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}], location: %q, parameters: {assign: {%s}}, match: {%s}}}
---
`, name, location, assign, match)
}

// newReview returns the creation of object. The Namespace "shop" has the label pool=a, and the provider "upper" converts "a" to "A".
func newReview(t *testing.T, object string) *admission.Review {
	t.Helper()
	inventory := admission.NewInventory(testutil.ParseObjects(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pool: a}}}"))
	inventory.Providers = map[string]admission.Provider{"upper": func([]string) externaldata.Response {
		return externaldata.Response{Idempotent: true, Items: []externaldata.Item{{Key: "a", Value: "A"}}}
	}}
	request := admission.Request{Object: testutil.ParseObjects(t, object)[0]}
	request.Header.Operation = "CREATE"
	review, err := admission.NewReview(inventory, request)
	if err != nil {
		t.Fatal(err)
	}
	return review
}

// mutatePod returns the spec of pod after policies, "unchanged", "denied", or the error.
func mutatePod(t *testing.T, policies string, review *admission.Review) string {
	t.Helper()
	set, err := mutators.Load(testutil.ParseObjects(t, policies), nil, false)
	if err != nil {
		return err.Error()
	}
	mutated, err := set.Mutate(t.Context(), review)
	switch {
	case err != nil:
		return err.Error()
	case !review.Verdict.Allowed():
		return "denied"
	case mutated == nil:
		return "unchanged"
	}
	return manifest.FormatJSON(mutated.Object["spec"])
}

func TestMutate(t *testing.T) {
	formatHostname := func(match string) string { return formatAssign("a", "spec.hostname", "value: b", match) }
	for name, test := range map[string]struct{ policies, expected string }{
		"other fields are kept": {formatAssign("a", "spec.priority", "value: 1", ""), `{"hostname":"a","priority":1}`},
		"same value":            {formatAssign("a", "spec.hostname", "value: a", ""), "unchanged"},
		"namespace name":        {formatHostname("namespaces: [shop]"), `"b"`},
		"namespace wildcard":    {formatHostname("namespaces: [other, 'sh*']"), `"b"`},
		"other namespace":       {formatHostname("namespaces: [other]"), "unchanged"},
		"namespace label":       {formatHostname("namespaceSelector: {matchLabels: {pool: a}}"), `"b"`},
		"other namespace label": {formatHostname("namespaceSelector: {matchLabels: {pool: b}}"), "unchanged"},
		"provider":              {formatAssign("a", "spec.hostname", "externalData: {provider: upper}", ""), `"A"`},
		"unknown provider":      {formatAssign("a", "spec.hostname", "externalData: {provider: other}", ""), `provider "other"`},
		"type mismatch":         {formatAssign("a", "spec.hostname.a", "value: b", ""), "denied"},
		"unknown field":         {formatHostname("typo: 1"), "typo"},
		"unquoted key":          {formatAssign("a", "spec.nodeSelector.a/b", "value: b", ""), `'spec.nodeSelector."a/b"'`},
		"schema conflict": {
			formatAssign("a", "spec.volumes[name: a].b", "value: b", "") + formatAssign("b", "spec.volumes.b", "value: b", ""), "conflict",
		},
	} {
		// Explain bypasses the cache, so the two runs take different code paths.
		for _, explain := range []bool{false, true} {
			review := newReview(t, pod)
			review.Explain = explain
			if actual := mutatePod(t, test.policies, review); !strings.Contains(actual, test.expected) {
				t.Errorf("%s, Explain=%t: got %q, expected the substring %q", name, explain, actual, test.expected)
			}
			if spec := manifest.FormatJSON(review.Object.Object["spec"]); spec != `{"hostname":"a"}` {
				t.Errorf("%s: the request's spec was modified to %s", name, spec)
			}
		}
	}
}

func TestDisabledMutatorIsSkipped(t *testing.T) {
	review := newReview(t, pod)
	review.DisabledMutators = []admission.Name{{Kind: "Assign", Name: "a"}}
	if actual := mutatePod(t, formatAssign("a", "spec.hostname", "value: b", ""), review); actual != "unchanged" {
		t.Errorf("got %s, expected no mutation", actual)
	}
}

func TestExpandMutatesTheGeneratedObject(t *testing.T) {
	set, err := mutators.Load(testutil.ParseObjects(t, formatAssign("a", "spec.priority", "value: 1", "")), testutil.ParseObjects(t, `
apiVersion: expansion.gatekeeper.sh/v1beta1
kind: ExpansionTemplate
metadata: {name: deployments}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [Deployment]}]
  templateSource: spec.template
  generatedGVK: {version: v1, kind: Pod}`), false)
	if err != nil {
		t.Fatal(err)
	}
	review := newReview(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {}}}}")
	resultants, err := set.Expand(review, review.Object)
	if err != nil || len(resultants) != 1 {
		t.Fatalf("got %d objects and the error %v", len(resultants), err)
	}
	if priority, _ := manifest.GetValue(resultants[0].Obj.Object, []string{"spec", "priority"}); priority != int64(1) {
		t.Errorf("got the priority %#v, expected int64(1)", priority)
	}
}
