package simulator_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

// newRegoPolicy returns a template with rules, and a constraint that matches every object.
func newRegoPolicy(t *testing.T, rules string) []*manifest.Object {
	t.Helper()
	return testutil.ParseObjects(t, fmt.Sprintf(`
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: probe}
spec:
  crd: {spec: {names: {kind: Probe}, validation: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
  targets: [{target: admission.k8s.gatekeeper.sh, rego: %s}]
---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Probe, metadata: {name: probe}, spec: {parameters: {limits: {cpu: 1, deep: {a: b}}}}}
`, manifest.FormatJSON("package probe\nimport future.keywords\n"+rules)))
}

// operands lists, by type, review fields and constants that are meaningful arguments of built-ins.
var operands = []struct {
	operandType types.Type
	terms       []string
}{
	{types.NewObject(nil, types.NewDynamicProperty(types.A, types.A)), []string{
		"input", "input.review", "input.review.object", "input.review.object.metadata", "input.review.namespaceObject", "input.parameters",
		"input.review.object.spec.containers[0]", `{"metadata": {"labels": {"added": "1"}}}`, `{"metadata": input.review.object.metadata}`,
		`data.inventory.cluster.v1.Namespace["tenant-1"]`,
	}},
	{types.NewArray(nil, types.A), []string{
		"input.review.object.spec.containers", "[input.review.object, input.review.namespaceObject, input.parameters]",
		`[input.review.object, {"metadata": {"added": "1"}}]`, `["metadata", "labels"]`, `["metadata/labels/app", "spec/containers/0/name", "review/name"]`,
		`[{"op": "add", "path": "/metadata/added", "value": input.review.object.metadata}]`, "[3, 1]",
	}},
	{types.NewSet(types.A), []string{`{input.review.object.metadata, input.parameters}`, `{"metadata", "labels"}`, `{{input.review.object}, {1}}`}},
	{types.S, []string{"input.review.name", `"%v %v"`, `"metadata"`, `"10.0.0.0/8"`, `"1.2.3"`, `"{}"`}},
	{types.N, []string{"input.review.object.spec.containers[0].securityContext.runAsUser % 50", "0", "2"}},
	{types.B, []string{"true"}},
}

func listTerms(operandType types.Type) (terms []string) {
	if union, ok := operandType.(types.Any); ok && len(union) > 0 {
		for _, member := range union {
			terms = append(terms, listTerms(member)...)
		}
		return terms
	}
	for _, operand := range operands {
		if _, isAny := operandType.(types.Any); isAny || fmt.Sprintf("%T", operandType) == fmt.Sprintf("%T", operand.operandType) {
			terms = append(terms, operand.terms...)
		}
	}
	return terms
}

// Each template reports the result of a built-in, and then the input, which the built-in must not have modified.
func TestMatchesUpstreamOnEveryBuiltIn(t *testing.T) {
	t.Parallel()
	source, testedCount, definedCount := sample.New(2, tenantCount, 3), 0, 0
	for _, builtin := range regoengine.Capabilities().Builtins {
		skipped := []*ast.Builtin{regoengine.ExternalData, ast.Equality, ast.Assign, ast.Print}
		if builtin.Nondeterministic || slices.Contains(skipped, builtin) || strings.HasPrefix(builtin.Name, "internal.") && builtin.Infix == "" ||
			strings.HasPrefix(builtin.Name, "rego.metadata.") {
			continue
		}
		rules, callCount := "", 3
		var singleRules []string // the first calls, with no details
		if slices.ContainsFunc(builtin.Decl.FuncArgs().Args, func(operandType types.Type) bool { return len(listTerms(operandType)) > 6 }) {
			callCount = 60
		}
		for i := range callCount {
			var arguments []string
			for _, operandType := range builtin.Decl.FuncArgs().Args {
				// The object hides the operand's type from the compiler.
				arguments = append(arguments, fmt.Sprintf(`object.get({"": %s}, "", 0)`, sample.OneOf(source, listTerms(operandType)...)))
			}
			call := builtin.Name + "(" + strings.Join(arguments, ", ") + ")"
			switch builtin {
			case ast.And:
				call = strings.Join(arguments, " & ")
			case ast.Or:
				call = strings.Join(arguments, " | ")
			}
			rules += fmt.Sprintf("violation[{\"msg\": sprintf(\"%d %%v\", [result]), \"details\": {\"result\": result, \"after\": input}}] { result := %s }\n", i, call)
			if callCount > 3 && i < 2 {
				singleRules = append(singleRules, fmt.Sprintf(`violation[{"msg": sprintf("%d %%v", [result])}] { result := %s }`, i, call))
			}
		}
		t.Run(builtin.Name, func(t *testing.T) {
			policies := newRegoPolicy(t, rules)
			must(new(simulator.Loader).Load(simulator.Options{Policies: policies}))
			violations, _ := compareWithUpstream(t, policies, 4)
			// With one rule per template and no details, the result of a call is cacheable.
			for _, rule := range singleRules {
				compareOnEditedPods(t, newRegoPolicy(t, rule), listEditedPods(t))
			}
			testedCount, definedCount = testedCount+1, definedCount+min(violations, 1)
		})
	}
	if definedCount < 130 {
		t.Errorf("%d of %d built-ins returned a value, expected at least 130", definedCount, testedCount)
	}
}

func TestMissingNamespaceIsDetectedForEveryAccessPattern(t *testing.T) {
	const helpers = "operation(review) := review.operation\n"
	for expression, expected := range map[string]string{
		`input.review.namespaceObject.metadata.labels.a`:                                         "shop",
		`input.review[concat("", ["namespace", "Object"])].metadata`:                             "shop",
		`input.review[_].metadata.labels.a`:                                                      "shop",
		`object.get(input, ["review", "namespaceObject", "spec"], 1)`:                            "shop",
		`json.marshal(input.review) == ""`:                                                       "shop",
		`sprintf("%v", [input]) == ""`:                                                           "shop",
		`walk(input, [_, "gold"])`:                                                               "shop",
		`object.get(data.inventory, ["cluster", "v1", "Namespace", input.review.namespace], {})`: "shop",
		`data.inventory.cluster[_][_].shop`:                                                      "shop",
		`count(data.inventory.cluster.v1.Namespace) == 1`:                                        "shop",
		`yaml.marshal(data.inventory) == ""`:                                                     "shop",
		`data.inventory.cluster.v1.Namespace.other`:                                              "other",
		`object.get(data.inventory, ["cluster", "v1", "Namespace", "other"], {})`:                "other",
		`some name in ["other"]; data.inventory.cluster[_][_][name]`:                             "other",
		`input.review.namespaceObject.metadata with input.parameters as {}`:                      "shop",
		`some kind in [lower("Node")]; not data.inventory.cluster.v1[kind].other`:                "",
		`all := data.inventory.cluster.v1; all.Namespace.other`:                                  "other",

		`operation(input.review) == "CREATE"; operation(input.review) != "UPDATE"`:              "",
		`json.marshal(input.review.object) != "namespaceObject"`:                                "",
		`object.get(data.inventory, ["cluster", "v1", "Namespace", "known"], 0).kind`:           "",
		`object.get(data.inventory, ["namespace", "shop", "v1", "Service"], {}) == {}`:          "",
		`[1 | input.review.name == "other"; input.review.namespaceObject.metadata.name == "a"]`: "",
	} {
		t.Run(expression, func(t *testing.T) {
			namespaces := testutil.ParseObjects(t, "{apiVersion: v1, kind: Namespace, metadata: {name: known}}")
			sim := must(new(simulator.Loader).Load(simulator.Options{
				Policies: newRegoPolicy(t, helpers+`violation[{"msg": "found"}] { `+expression+" }"), Objects: namespaces, Partial: true,
			}))
			admit := func(namespace string) (*admission.Verdict, string) {
				pod := testutil.ParseObjects(t, "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: "+namespace+"}}")[0]
				verdict, err := sim.Admit(t.Context(), must(admission.NewRequest(admission.Webhook, pod)))
				if missing, ok := errors.AsType[*admission.MissingNamespaceError](err); ok {
					return nil, missing.Namespace
				}
				return must(verdict, err), ""
			}
			if verdict, actual := admit("shop"); actual != expected || expected == "" && verdict.Allowed() {
				t.Errorf("expected the missing Namespace %q, got %q and %+v", expected, actual, verdict)
			}
			readsByName := expected == "other" || strings.HasSuffix(expression, ".shop")
			if _, actual := admit("known"); (actual != "") != readsByName {
				t.Errorf("request in a supplied Namespace: got the missing Namespace %q", actual)
			}
		})
	}
}
