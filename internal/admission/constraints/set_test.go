package constraints_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// probeTemplate always reports a violation. The message names the engine; Rego adds the limit and the number of Services.
const probeTemplate = `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: probe
  annotations: {metadata.gatekeeper.sh/requires-sync-data: '"[[{"groups": [""], "versions": ["v1"], "kinds": ["Service"]}]]"'}
spec:
  crd: {spec: {names: {kind: Probe}, validation: {openAPIV3Schema: {type: object, properties: {limit: {type: integer, default: 3}}}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    code:
    - {engine: K8sNativeValidation, source: {validations: [{expression: "false", message: from CEL}]}}
    - engine: Rego
      source:
        rego: |
          package probe
          violation[{"msg": msg}] {
            services := [name | data.inventory.namespace[_].v1.Service[name]]
            msg := sprintf("from Rego %v %v", [input.parameters.limit, count(services)])
          }
`

func loadSet(t *testing.T, template, constraintSpec string, engine admission.Engine) (*constraints.Set, error) {
	t.Helper()
	constraint := "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Probe, metadata: {name: probe}, spec: {" + constraintSpec + "}}"
	return new(constraints.Compiler).Load(testutil.ParseObjects(t, template), testutil.ParseObjects(t, constraint), engine, false)
}

func formatScopedAction(action, point string) string {
	return fmt.Sprintf("enforcementAction: scoped, scopedEnforcementActions: [{action: %s, enforcementPoints: [{name: %s}]}]", action, point)
}

func TestValidate(t *testing.T) {
	service := testutil.ParseObjects(t, "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}")
	inventory := admission.NewInventory(service)
	for name, test := range map[string]struct {
		engine         admission.Engine
		spec, expected string
	}{
		"CEL":               {admission.CEL, "", "deny: from CEL"},
		"Rego":              {admission.Rego, "parameters: {limit: 5}", "deny: from Rego 5 1"},
		"default parameter": {admission.Rego, "parameters: {}", "deny: from Rego 3 1"},
		"warn":              {admission.CEL, "enforcementAction: warn", "warn: from CEL"},
		"scoped to webhook": {admission.CEL, formatScopedAction("warn", "validation.gatekeeper.sh"), "warn: from CEL"},
		"scoped to audit":   {admission.CEL, formatScopedAction("deny", "audit.gatekeeper.sh"), "none of its scoped actions"},
		"other kind":        {admission.CEL, "match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}", "match.kinds"},
		"missing Namespace": {admission.CEL, "match: {namespaceSelector: {matchLabels: {a: b}}}", `Namespace "shop" was not supplied`},
	} {
		t.Run(name, func(t *testing.T) {
			set, loadErr := loadSet(t, probeTemplate, test.spec, test.engine)
			request := admission.Request{Object: service[0], Explain: true}
			request.Header.Operation = "CREATE"
			review, reviewErr := admission.NewReview(inventory, request)
			if err := cmp.Or(loadErr, reviewErr); err != nil {
				t.Fatal(err)
			}
			err := set.WithInventory(inventory, nil).Validate(t.Context(), review, review.Object)
			actual := fmt.Sprint(err, review.Verdict.Steps)
			for _, violation := range review.Verdict.Violations {
				actual = violation.Action + ": " + violation.Message
			}
			if !strings.Contains(actual, test.expected) {
				t.Errorf("got %q, expected the substring %q", actual, test.expected)
			}
		})
	}
}

func TestLoadRejectsInvalidPolicies(t *testing.T) {
	for expected, test := range map[string]struct{ template, spec string }{
		"no ConstraintTemplate defines": {"", ""},
		"spec.parameters.limit":         {probeTemplate, "parameters: {limit: text}"},
		"enforcementAction":             {probeTemplate, "enforcementAction: typo"},
		"the name must be":              {strings.Replace(probeTemplate, "name: probe", "name: other", 1), ""},
		"the target must be":            {strings.Replace(probeTemplate, "admission.k8s", "other", 1), ""},
		"undefined function":            {strings.Replace(probeTemplate, "count(", "typo(", 1), ""},
	} {
		if _, err := loadSet(t, test.template, test.spec, admission.Rego); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("got %v, expected the substring %q", err, expected)
		}
	}
}

func TestSetDescribesItsKindsAndReads(t *testing.T) {
	set, err := loadSet(t, probeTemplate, "match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}", admission.Rego)
	if err != nil {
		t.Fatal(err)
	}
	pod, service := schema.FromAPIVersionAndKind("v1", "Pod"), schema.FromAPIVersionAndKind("v1", "Service")
	if !set.MatchesKind(pod) || set.MatchesKind(service) {
		t.Error("expected MatchesKind for Pod only")
	}
	if !set.HasBothEngines() || len(set.ListModules()) != 1 {
		t.Errorf("expected both engines and 1 module, got %d modules", len(set.ListModules()))
	}
	reads := new(constraints.ReadAnalyzer).FindReads(set)[set.ListPolicies()[0].Name]
	if !reads.Includes(service.GroupKind()) || reads.Includes(pod.GroupKind()) {
		t.Errorf("got the reads %v, expected Service only", reads)
	}
	if required := constraints.ListRequiredKinds(testutil.ParseObjects(t, probeTemplate)[0]); len(required) != 1 || required[0] != service {
		t.Errorf("got the required kinds %v, expected Service only", required)
	}
}

func TestNativePoliciesAreGeneratedOnlyForTheVAPEnforcementPoint(t *testing.T) {
	for spec, expectedCount := range map[string]int{
		"": 0, formatScopedAction("deny", "audit.gatekeeper.sh"): 0, formatScopedAction("deny", "vap.k8s.io"): 1,
	} {
		set, err := loadSet(t, probeTemplate, spec, admission.CEL)
		if err != nil {
			t.Fatal(err)
		}
		if generated, err := set.GenerateNativePolicies(nil, nil); err != nil || len(generated) != expectedCount {
			t.Errorf("%q: got %d policies and the error %v, expected %d", spec, len(generated), err, expectedCount)
		}
	}
}
