package native_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// formatPolicy returns a policy of kind that matches ConfigMaps and follows the constraint kind Probe, and its binding.
func formatPolicy(kind, policySpec, bindingSpec string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]s
metadata: {name: probe, annotations: {tenantgate.dev/follows: Probe}}
spec: {matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}, %[2]s}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: %[1]sBinding, metadata: {name: probe}, spec: {policyName: probe, %[3]s}}`,
		kind, policySpec, bindingSpec)
}

func formatValidation(expression, bindingSpec string) string {
	return formatPolicy(native.Validating, fmt.Sprintf("validations: [{expression: %q, message: failed}]", expression), bindingSpec)
}

func formatMutation(patch string) string {
	const spec = "reinvocationPolicy: Never, mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{%s}]'}}]"
	return formatPolicy(native.Mutating, fmt.Sprintf(spec, patch), "")
}

// loadAndBegin loads policies, and begins the creation of a ConfigMap in a Namespace that is not supplied.
func loadAndBegin(t *testing.T, policies string) (*native.Set, *apiserver.Call) {
	t.Helper()
	set, err := new(native.Compiler).Load(testutil.ParseObjects(t, policies), false)
	if err != nil {
		t.Fatal(err)
	}
	object := testutil.ParseObjects(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {a: b}}")[0]
	request := admission.Request{Object: object, Explain: true}
	request.Header.Operation = "CREATE"
	call, err := apiserver.New(nil).BeginCall(t.Context(), &admission.Review{Request: request, Verdict: &admission.Verdict{Object: object}})
	if err != nil {
		t.Fatal(err)
	}
	return set, call
}

func TestMutateAndValidate(t *testing.T) {
	const deny = "validationActions: [Deny]"
	for name, test := range map[string]struct{ policies, expectedOutcome, expectedAction, expectedData string }{
		"true":             {formatValidation("true", deny), admission.Passed, "", "b"},
		"Deny":             {formatValidation("false", deny), admission.Fired, admission.Deny, "b"},
		"Warn":             {formatValidation("false", "validationActions: [Audit, Warn]"), admission.Fired, admission.Warn, "b"},
		"Audit":            {formatValidation("false", "validationActions: [Audit]"), admission.Fired, admission.DryRun, "b"},
		"evaluation error": {formatValidation("object.data.missing == 1", deny), admission.Fired, admission.Deny, "b"},
		"objectSelector": {
			formatValidation("false", deny+", matchResources: {objectSelector: {matchLabels: {a: b}}}"), admission.Skipped, "", "b",
		},
		"namespace name": {
			formatValidation("false", deny+", matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}"),
			admission.Fired, admission.Deny, "b",
		},
		"missing parameter": {
			formatPolicy(native.Validating, "paramKind: {apiVersion: v1, kind: Secret}, validations: [{expression: 'true'}]",
				"validationActions: [Warn], paramRef: {name: a, parameterNotFoundAction: Deny}"),
			admission.Fired, admission.Deny, "b",
		},
		"mutation":        {formatMutation(`op: "replace", path: "/data/a", value: "c"`), admission.Fired, "", "c"},
		"no-op mutation":  {formatMutation(`op: "replace", path: "/data/a", value: "b"`), admission.Passed, "", "b"},
		"failed mutation": {formatMutation(`op: "remove", path: "/data/missing"`), admission.Passed, admission.Deny, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			set, call := loadAndBegin(t, test.policies)
			if err := errors.Join(set.Mutate(t.Context(), call), set.Validate(t.Context(), call)); err != nil {
				t.Fatal(err)
			}
			var actions string
			for _, violation := range call.Verdict.Violations {
				actions += violation.Action
			}
			data, _ := manifest.GetValue(call.Verdict.Object.Object, []string{"data", "a"})
			if call.Verdict.Steps[0].Outcome != test.expectedOutcome || actions != test.expectedAction || data != test.expectedData {
				t.Errorf("got the steps %v, the violations %v and data.a=%v", call.Verdict.Steps, call.Verdict.Violations, data)
			}
		})
	}
}

func TestMissingNamespaceIsAnError(t *testing.T) {
	for _, policies := range []string{
		formatValidation("has(namespaceObject.metadata.labels)", "validationActions: [Deny]"),
		formatValidation("true", "validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {a: b}}}"),
		formatMutation(`op: "add", path: "/data/b", value: namespaceObject.metadata.name`),
	} {
		set, call := loadAndBegin(t, policies)
		err := errors.Join(set.Mutate(t.Context(), call), set.Validate(t.Context(), call))
		if _, ok := errors.AsType[*admission.MissingNamespaceError](err); !ok {
			t.Errorf("%s\ngot %v, expected a MissingNamespaceError", policies, err)
		}
	}
}

func TestFallbackPolicyIsSkippedAfterItsConstraintDenies(t *testing.T) {
	for _, test := range []struct {
		constraintAction   string
		reportAllFallbacks bool
		expectedCount      int
	}{{admission.Deny, false, 1}, {admission.Deny, true, 2}, {admission.Warn, false, 2}} {
		set, call := loadAndBegin(t, formatValidation("false", "validationActions: [Deny]"))
		call.ReportAllFallbacks = test.reportAllFallbacks
		call.Verdict.AddViolation(admission.Violation{Kind: set.ListFallbackPolicies()[0].ConstraintKind, Action: test.constraintAction})
		if err := set.Validate(t.Context(), call); err != nil || len(call.Verdict.Violations) != test.expectedCount {
			t.Errorf("%+v: got %v and the error %v", test, call.Verdict.Violations, err)
		}
	}
}

func TestLoadListsUnboundObjects(t *testing.T) {
	set, _ := loadAndBegin(t, strings.Replace(formatValidation("true", "validationActions: [Deny]"), "policyName: probe", "policyName: b", 1))
	if len(set.Unbound) != 2 || len(set.ListValidators()) != 1 || set.ListCoverageTargets()[0].Name.Name != "probe validations[0]" {
		t.Errorf("got %d unbound objects and the coverage targets %v", len(set.Unbound), set.ListCoverageTargets())
	}
}

func TestLoadRejectsInvalidCEL(t *testing.T) {
	_, err := new(native.Compiler).Load(testutil.ParseObjects(t, formatValidation("1 +", "validationActions: [Deny]")), false)
	if !strings.Contains(fmt.Sprint(err), "spec.validations[0].expression") {
		t.Errorf("got %v, expected an error that names the expression", err)
	}
}
