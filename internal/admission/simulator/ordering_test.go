package simulator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// Upstream finds each of these errors while it iterates over a map.
func TestErrorsDoNotDependOnMapOrder(t *testing.T) {
	const (
		selector = `{matchLabels: {"a a": x, "b b": x, "c c": x}}`
		template = `{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: demo}, spec: {
  crd: {spec: {names: {kind: Demo}}},
  targets: [{target: admission.k8s.gatekeeper.sh, rego: "package demo\nviolation[{\"msg\": \"no\"}] { false }"}]}}
---
`
		constraint = template + "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Demo, metadata: {name: demo}, spec: %s}"
		crd        = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Gadget, plural: gadgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: %s}}}]}}`
		gadget = `{apiVersion: example.com/v1, kind: Gadget, metadata: {name: one},
  spec: {a: {apiVersion: v1, kind: 1}, b: {apiVersion: v1, kind: 1}, c: {apiVersion: v1, kind: 1}}}`
	)
	for name, test := range map[string]struct{ policies, inventory, expected string }{
		"a constraint's schema": {
			policies: fmt.Sprintf(constraint, "{match: {kinds: 1, name: 1, namespaces: 1}}"),
			expected: "failed: [spec.match.kinds",
		},
		"a constraint's selector": {
			policies: fmt.Sprintf(constraint, "{match: {labelSelector: "+selector+"}}"),
			expected: `"a a"`,
		},
		"a mutator's selector": {
			policies: `{apiVersion: mutations.gatekeeper.sh/v1, kind: AssignMetadata, metadata: {name: team}, spec: {
  location: metadata.labels.team, parameters: {assign: {value: a}}, match: {labelSelector: ` + selector + "}}}",
			expected: `"a a"`,
		},
		"a ClusterRole's selector": {
			inventory: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all},
  aggregationRule: {clusterRoleSelectors: [` + selector + "]}}",
			expected: `"a a"`,
		},
		"a CRD's schema": {
			inventory: fmt.Sprintf(crd, "{a: {$ref: x}, b: {id: x}, c: {$schema: x}}"),
			expected:  "properties[a].$ref",
		},
		"embedded resources": {
			inventory: fmt.Sprintf(crd, `{spec: {type: object, additionalProperties:
  {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}}`),
			expected: "spec[a].kind",
		},
	} {
		t.Run(name, func(t *testing.T) {
			evaluate := func() string {
				sim, err := new(simulator.Loader).Load(simulator.Options{
					Policies: testutil.ParseObjects(t, test.policies), Objects: testutil.ParseObjects(t, test.inventory), Server: true,
				})
				if err != nil {
					return err.Error()
				}
				verdict, err := sim.Admit(t.Context(), must(admission.NewRequest(admission.Webhook, testutil.ParseObjects(t, gadget)[0])))
				if err != nil {
					return err.Error()
				}
				return fmt.Sprint(verdict.Violations)
			}
			first := evaluate()
			if !strings.Contains(first, test.expected) {
				t.Errorf("got %q, expected it to contain %q", first, test.expected)
			}
			for range 30 {
				if repeated := evaluate(); repeated != first {
					t.Fatalf("got %q, then %q", first, repeated)
				}
			}
		})
	}
}
