package apiserver_test

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v2, served: true, schema: {openAPIV3Schema: {type: object}}}
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer, default: 3, maximum: 5}}}}}}
`

// formatObject returns an object called "a" in namespace "shop". fields are top-level fields in YAML flow style.
func formatObject(apiVersion, kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, namespace: shop}, %s}", apiVersion, kind, fields)
}

func formatPod(specFields string) string {
	return formatObject("v1", "Pod", "spec: {containers: [{name: app, image: app}], "+specFields+"}")
}

func parseObject(t *testing.T, text string) *manifest.Object {
	t.Helper()
	return testutil.ParseObjects(t, text)[0]
}

// beginCall starts a CREATE of object, or an UPDATE if oldObject is not "".
func beginCall(t *testing.T, server *apiserver.Server, object, oldObject string) *apiserver.Call {
	t.Helper()
	request := admission.Request{Object: parseObject(t, object)}
	request.Header.Operation = admissionv1.Create
	if oldObject != "" {
		request.Header.Operation, request.OldObject = admissionv1.Update, parseObject(t, oldObject)
	}
	call, err := server.BeginCall(t.Context(), &admission.Review{Request: request, Verdict: &admission.Verdict{Object: request.Object}})
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func expectSubstring(t *testing.T, actual, expected string) {
	t.Helper()
	if !strings.Contains(actual, expected) || expected == "" && actual != "" {
		t.Errorf("got %q, expected the substring %q", actual, expected)
	}
}

func formatViolations(call *apiserver.Call) string {
	var lines []string
	for _, violation := range call.Verdict.Violations {
		lines = append(lines, violation.Action+" "+violation.Constraint+": "+violation.Message)
	}
	return strings.Join(lines, "\n")
}

func TestStages(t *testing.T) {
	const claim = "spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, adminAccess: true}}]}}"
	for name, test := range map[string]struct {
		inventory, object, oldObject string
		// expectedViolation is "" for no violation. expectedJSON is a substring of the stored object.
		expectedViolation, expectedJSON string
	}{
		"defaults":          {object: formatPod(""), expectedJSON: `"restartPolicy":"Always"`},
		"token volume name": {object: formatPod(""), expectedJSON: `"name":"kube-api-access-xxxxx","readOnly":true`},
		"managed fields":    {object: formatPod(""), expectedJSON: `"manager":"kubectl-client-side-apply"`},
		"unknown field":     {object: formatPod("typo: 1"), expectedViolation: `warn api-server: unknown field "spec.typo"`},
		"invalid value":     {object: formatPod("dnsPolicy: X"), expectedViolation: "deny api-server: spec.dnsPolicy: Unsupported value"},
		"removed version":   {object: formatObject("batch/v1beta1", "CronJob", ""), expectedViolation: "since 1.25"},
		"deprecated kind":   {object: formatObject("v1", "Endpoints", ""), expectedViolation: "warn api-server: v1 Endpoints is deprecated"},
		"generateName":      {object: "{apiVersion: v1, kind: Secret, metadata: {generateName: a-, namespace: shop}}", expectedJSON: "a-xxxxx"},
		"LimitRange default": {
			inventory: formatObject("v1", "LimitRange", "spec: {limits: [{type: Container, default: {cpu: 2}}]}"),
			object:    formatPod(""), expectedJSON: `"limits":{"cpu":"2"}`,
		},
		"Pod Security": {
			inventory: "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}}",
			object:    formatPod("hostPID: true"), expectedViolation: "deny PodSecurity: violates",
		},
		"supplied PriorityClass": {
			inventory: "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}",
			object:    formatPod("priorityClassName: high"), expectedJSON: `"priority":7`,
		},
		"missing PriorityClass": {object: formatPod("priorityClassName: high"), expectedJSON: `"priorityClassName":"high"`},
		"RuntimeClass conflict": {
			inventory: "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, scheduling: {nodeSelector: {a: x, b: x}}}",
			object:    formatPod("runtimeClassName: vm, nodeSelector: {a: z, b: z}"), expectedViolation: "nodeSelector[a]",
		},
		"admin access in a missing Namespace": {object: formatObject("resource.k8s.io/v1", "ResourceClaim", claim)},
		"admin access without the label": {
			inventory: "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
			object:    formatObject("resource.k8s.io/v1", "ResourceClaim", claim), expectedViolation: "admin access",
		},
		"unchanged Pod":   {object: formatPod(""), oldObject: formatPod("")},
		"immutable field": {object: formatPod("hostname: b"), oldObject: formatPod(""), expectedViolation: "pod updates may not change"},
		"allocated clusterIP": {
			object:       formatObject("v1", "Service", "spec: {ports: [{port: 81}]}"),
			oldObject:    formatObject("v1", "Service", "spec: {clusterIP: 10.0.0.1, ports: [{port: 80}]}"),
			expectedJSON: `"clusterIPs":["10.0.0.1"]`,
		},
		"CRD default": {inventory: widgetCRD, object: formatObject("example.com/v1", "Widget", "spec: {}"), expectedJSON: `"size":3`},
		"CRD pruning": {
			inventory: widgetCRD, object: formatObject("example.com/v1", "Widget", "spec: {typo: 1}"), expectedViolation: `unknown field "spec.typo"`,
		},
		"CRD validation": {
			inventory: widgetCRD, object: formatObject("example.com/v1", "Widget", "spec: {size: 6}"), expectedViolation: "spec.size: Invalid value",
		},
		"CRD version": {inventory: widgetCRD, object: formatObject("example.com/v3", "Widget", ""), expectedViolation: "serves v2, v1, and not v3"},
		"update without a CRD": {
			object: formatObject("example.com/v1", "Widget", "spec: {}"), oldObject: formatObject("example.com/v1", "Widget", ""),
			expectedJSON: apiserver.PlaceholderUID,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := apiserver.New(testutil.ParseObjects(t, test.inventory))
			server.ManagesFields = true
			call := beginCall(t, server, test.object, test.oldObject)
			call.Admit(t.Context())
			call.Validate(t.Context())
			if err := call.UpdateReviewObjects(); err != nil {
				t.Fatal(err)
			}
			expectSubstring(t, formatViolations(call), test.expectedViolation)
			if test.expectedJSON != "" {
				expectSubstring(t, manifest.FormatJSON(call.Object.Object), test.expectedJSON)
			}
		})
	}
}

func TestReplaceObjectRecordsOnlyKnownMutatedFields(t *testing.T) {
	call := beginCall(t, apiserver.New(nil), formatPod(""), "")
	if err := call.UpdateReviewObjects(); err != nil {
		t.Fatal(err)
	}
	mutateSpec := func(field string, value any) {
		mutated := manifest.New(call.Object.DeepCopy().Object)
		mutated.Object["spec"].(map[string]any)[field] = value
		call.ReplaceObject(mutated)
	}
	mutateSpec("hostname", "b")
	mutateSpec("typo", "b")
	expectSubstring(t, fmt.Sprint(call.Verdict.Object.Object["spec"]), "map[containers:[map[image:app name:app]] hostname:b]")
	expectSubstring(t, formatViolations(call), `unknown field "spec.typo"`)
	if !call.Attributes.GetReinvocationContext().ShouldReinvoke() {
		t.Error("expected reinvocation after a mutation")
	}
	mutateSpec("hostname", true)
	if call.Attributes != nil || call.Verdict.Allowed() {
		t.Errorf("expected a denial of the undecodable object, got %s", formatViolations(call))
	}
}

func TestAuthorizeUsesDefaultAndSuppliedRoles(t *testing.T) {
	server := apiserver.New(testutil.ParseObjects(t, formatObject("rbac.authorization.k8s.io/v1", "RoleBinding",
		"roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: '"+apiserver.DefaultUser+"'}]")))
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	for _, test := range []struct {
		object, verb string
		isAllowed    bool
	}{{formatPod(""), "get", true}, {formatPod(""), "delete", false}, {namespace, "delete", true}} {
		call := beginCall(t, server, test.object, "")
		decision, _, err := call.Authorize(t.Context(), authorizer.AttributesRecord{
			User: call.Attributes.GetUserInfo(), Verb: test.verb, Namespace: "shop", Resource: "pods", ResourceRequest: true,
		})
		if err != nil || (decision == authorizer.DecisionAllow) != test.isAllowed {
			t.Errorf("%+v: got the decision %v and the error %v", test, decision, err)
		}
	}
}

func TestConvertVersion(t *testing.T) {
	server := apiserver.New(nil)
	object := parseObject(t, formatObject("autoscaling/v1", "HorizontalPodAutoscaler", "spec: {targetCPUUtilizationPercentage: 50}"))
	converted, err := server.ConvertVersion(object, schema.FromAPIVersionAndKind("autoscaling/v2", object.GetKind()))
	if err != nil {
		t.Fatal(err)
	}
	expectSubstring(t, manifest.FormatJSON(converted.Object), `"averageUtilization":50`)
	_, err = server.ConvertVersion(object, schema.FromAPIVersionAndKind("autoscaling/v9", object.GetKind()))
	expectSubstring(t, fmt.Sprint(err), "no API server serves")
}

func TestResolveSchema(t *testing.T) {
	server := apiserver.New(testutil.ParseObjects(t, widgetCRD))
	for gvk, field := range map[schema.GroupVersionKind]string{
		{Version: "v1", Kind: "Pod"}: "priority", {Group: "example.com", Version: "v1", Kind: "Widget"}: "size",
	} {
		resolved, err := server.ResolveSchema(gvk)
		if err != nil || !resolved.Properties["spec"].Properties[field].Type.Contains("integer") {
			t.Errorf("%s: expected the integer spec.%s, got the error %v", gvk, field, err)
		}
	}
	if _, err := server.ResolveSchema(schema.FromAPIVersionAndKind("example.com/v1", "Unknown")); err == nil {
		t.Error("expected an error for a kind without a CRD")
	}
}

func TestDecodeAndValidateReportsTheLine(t *testing.T) {
	const header = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {name: a}\n"
	for spec, expected := range map[string]string{
		"spec:\n  policyName: a\n  typo: 1":                   "test.yaml:6",
		"spec:\n  policyName: a\n  validationActions: [Typo]": "test.yaml:6",
		"spec: {policyName: a, validationActions: [Deny]}":    "<nil>",
	} {
		err := apiserver.DecodeAndValidate(parseObject(t, header+spec), &registrationv1.ValidatingAdmissionPolicyBinding{}, true)
		expectSubstring(t, fmt.Sprint(err), expected)
	}
}

func TestAddControllerFields(t *testing.T) {
	const template = "template: {spec: {containers: [{name: app, image: app}]}}"
	for text, expected := range map[string]string{
		formatObject("apps/v1", "Deployment", "spec: {"+template+"}"):                                                 `"pod-template-hash":"xxxxx"`,
		formatObject("apps/v1", "DaemonSet", "spec: {"+template+"}"):                                                  "node.kubernetes.io/unschedulable",
		formatObject("batch/v1", "CronJob", "spec: {jobTemplate: {spec: {"+template+"}}}"):                            `"job-name":"a-xxxxx"`,
		formatObject("apps/v1", "StatefulSet", "spec: {serviceName: b, "+template+"}"):                                `"hostname":"a-0","subdomain":"b"`,
		formatObject("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: b}}], "+template+"}"): `"claimName":"b-a-0"`,
	} {
		workload := parseObject(t, text)
		expectSubstring(t, manifest.FormatJSON(apiserver.AddControllerFields(kube.BuildPod(workload), workload).Object), expected)
	}
}
