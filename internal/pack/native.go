package pack

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// FollowsAnnotation names, on a fallback policy, the kind of the Rego policy whose enforcement it inherits.
const FollowsAnnotation = "tenantgate.dev/follows"

// AddNative adds the native admission policies in the YAML list source, each with its binding. A validating policy denies unless it has
// FollowsAnnotation. $name expands to an entry of extra or b.Values, as a CEL literal if it is a whole expression.
func (b *Builder) AddNative(stage Stage, source []byte, extra map[string]any) {
	values := map[string]any{}
	maps.Copy(values, b.Values)
	maps.Copy(values, extra)
	objects, err := ParseNativePolicies(source, values, b.Settings.GetEnforcement)
	b.recordError(err)
	for _, object := range objects {
		b.recordError(b.addExceptions(object.(*manifest.Object)))
	}
	b.AddAt(stage, objects...)
}

//go:embed exception.yaml
var exceptionVariables []byte

func (b *Builder) addExceptions(policy *manifest.Object) error {
	spec, _ := policy.Object["spec"].(map[string]any)
	if !strings.Contains(fmt.Sprint(spec["validations"]), "variables.excepted") {
		return nil
	}
	values, variant := b.Settings.buildExceptionParameters(b.Settings.Catalog.findPolicy(policy.GetAnnotations()[FollowsAnnotation])), "with"
	if values == nil {
		variant = "without"
	}
	var variants map[string]any
	err := yaml.Unmarshal(exceptionVariables, &variants)
	policyVariables, _ := spec["variables"].([]any)
	extraVariables, _ := substituteVariables(variants[variant], values).([]any)
	spec["variables"] = append(policyVariables, extraVariables...)
	return err
}

// ParseNativePolicies returns the policies in source and their bindings, as AddNative describes.
func ParseNativePolicies(source []byte, values map[string]any, getEnforcement func(kind string) Enforcement) ([]runtime.Object, error) {
	var list any
	if err := yaml.Unmarshal(source, &list); err != nil {
		return nil, fmt.Errorf("parsing native policies: %w", err)
	}
	var objects []runtime.Object
	for _, item := range (manifest.Document{Value: substituteVariables(list, values)}).Field("items").Items() {
		policy, err := item.Object()
		if err != nil {
			return nil, err
		}
		spec := map[string]any{"policyName": policy.GetName()}
		// A policy with a paramKind is evaluated for each object of that kind in the request's namespace.
		if item.Field("spec").Field("paramKind").Value != nil {
			spec["paramRef"] = map[string]any{"selector": map[string]any{}, "parameterNotFoundAction": string(admissionv1.AllowAction)}
		}
		if policy.GetKind() == "ValidatingAdmissionPolicy" {
			enforcement := Deny
			if kind := policy.GetAnnotations()[FollowsAnnotation]; kind != "" {
				enforcement = getEnforcement(kind)
			}
			spec["validationActions"] = []any{string(nativeActions[enforcement])}
		}
		objects = append(objects, policy, manifest.New(map[string]any{
			"apiVersion": policy.GetAPIVersion(), "kind": policy.GetKind() + "Binding",
			"metadata": map[string]any{"name": policy.GetName()}, "spec": spec,
		}))
	}
	return objects, nil
}

var nativeActions = map[Enforcement]admissionv1.ValidationAction{Deny: admissionv1.Deny, Warn: admissionv1.Warn, DryRun: admissionv1.Audit}

// formatCELLiteral formats a JSON value as CEL, which accepts every Go escape. Map values are wrapped in dyn because
// CEL requires one value type.
func formatCELLiteral(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(value)
	case []any:
		return "[" + strings.Join(mapSlice(value, formatCELLiteral), ", ") + "]"
	case map[string]any:
		formatEntry := func(key string) string { return strconv.Quote(key) + ": dyn(" + formatCELLiteral(value[key]) + ")" }
		return "{" + strings.Join(mapSlice(slices.Sorted(maps.Keys(value)), formatEntry), ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}
