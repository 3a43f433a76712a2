package replay

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

func (s *replayer) replay(t *testing.T, c *table.Case, offline *admission.Verdict) {
	t.Helper()
	request := c.Request
	if namespace := request.Namespace(); namespace != "" {
		s.ensureNamespace(t, namespace)
	}
	if old := request.OldObject; old != nil {
		defer s.restore(t, old)
		s.store(t, old)
	}
	// Apply the server's defaults to the offline result, bypassing every policy.
	expected := s.send(t, request, offline.Object, noAdmission...)
	skipIfInvalid(t, expected.denial)
	requireNoError(t, expected.denial)

	check := func(layer string, actual *serverResponse, allowed bool) {
		if (actual.denial == nil) != allowed {
			t.Errorf("%s: allowed is %t offline, and the server says: %v\noffline: %v", layer, allowed, actual.denial, offline.Violations)
		}
		isMutable := request.Object != nil && (request.Object.Is("", "Pod") || kube.GetPodTemplate(request.Object) != nil || len(offline.Patch) > 0)
		if isMutable && actual.object != nil && expected.object != nil {
			if diff := cmp.Diff(normalizeObject(t, expected.object), normalizeObject(t, actual.object)); diff != "" {
				t.Errorf("%s: the object differs (-offline +server):\n%s", layer, diff)
			}
		}
	}
	// A fallback policy runs first, and would mask a defect in the Rego.
	gatekeeperResponse := s.send(t, request, request.Object, noFallbacks)
	check("Gatekeeper alone", gatekeeperResponse, offline.Allowed())
	compareViolations(t, gatekeeperResponse, offline, c.Expect)

	fallbackVerdict := &admission.Verdict{Violations: slices.DeleteFunc(slices.Clone(offline.Violations), func(v admission.Violation) bool {
		_, hasFallback := s.fallbacks[getFallbackName(v)]
		return !hasFallback
	})}
	native := s.send(t, request, request.Object, noValidation)
	// A policy with parameters sees less than the Rego's inventory, and may deny fewer requests.
	if native.denial != nil || !slices.ContainsFunc(fallbackVerdict.Violations, func(v admission.Violation) bool { return !s.fallbacks[getFallbackName(v)] }) {
		check("fallback policies alone", native, fallbackVerdict.Allowed())
	}
	compareFallbacks(t, native, fallbackVerdict)

	check("both", s.send(t, request, request.Object), offline.Allowed())
}

// restore replaces old with the environment's original object, if any.
func (s *replayer) restore(t *testing.T, old *manifest.Object) {
	t.Helper()
	s.remove(t, old)
	if original := s.stored[cluster.FormatName(old)]; original != nil {
		s.store(t, original)
	}
	s.WaitForSync(t)
}

func getFallbackName(violation admission.Violation) string {
	return "tenantgate-" + violation.Constraint
}

var (
	gatekeeperFinding = regexp.MustCompile(`(?m)(?:^|denied the request: )\[([-a-z0-9]+)\] `)
	fallbackFinding   = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)
)

func findNames(pattern *regexp.Regexp, text string) (names []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

func listViolationNames(verdict *admission.Verdict, action string, name func(admission.Violation) string) (names []string) {
	for _, violation := range verdict.Violations {
		if violation.Action == action {
			names = append(names, name(violation))
		}
	}
	slices.Sort(names)
	return names
}

// compareViolations requires equal constraint counts and the table's message fragments. Full messages may differ,
// because they can quote server defaults.
func compareViolations(t *testing.T, actual *serverResponse, offline *admission.Verdict, expect table.Expectation) {
	t.Helper()
	messagesByAction := map[string]string{admission.Deny: fmt.Sprint(actual.denial), admission.Warn: strings.Join(actual.warnings, "\n")}
	for action, text := range messagesByAction {
		expectedValue := listViolationNames(offline, action, func(v admission.Violation) string { return v.Constraint })
		if !slices.Equal(findNames(gatekeeperFinding, text), expectedValue) {
			t.Errorf("Gatekeeper alone: offline, %v %s; the server says: %s", expectedValue, action, text)
		}
	}
	for _, expectedValue := range expect.Violations {
		visible := slices.ContainsFunc(offline.Violations, func(v admission.Violation) bool {
			return v.Action != admission.DryRun && strings.Contains(v.Message, expectedValue.Message)
		})
		if visible && !strings.Contains(messagesByAction[admission.Deny]+messagesByAction[admission.Warn], expectedValue.Message) {
			t.Errorf("Gatekeeper alone: the server does not say %q: %v", expectedValue.Message, messagesByAction)
		}
	}
}

func compareFallbacks(t *testing.T, actual *serverResponse, fallbackVerdict *admission.Verdict) {
	t.Helper()
	denial, warnings := fmt.Sprint(actual.denial), strings.Join(actual.warnings, "\n")
	// An evaluation error also denies the request, and must not count as a match.
	if strings.Contains(denial+warnings, "resulted in error") {
		t.Errorf("fallback policies alone: %s %s", denial, warnings)
	}
	// The server names only the first policy that denies.
	for _, name := range findNames(fallbackFinding, denial) {
		if !slices.Contains(listViolationNames(fallbackVerdict, admission.Deny, getFallbackName), name) {
			t.Errorf("fallback policies alone: the wrong one denied: %s", denial)
		}
	}
	if expectedValue := slices.Compact(listViolationNames(fallbackVerdict, admission.Warn, getFallbackName)); !slices.Equal(slices.Compact(findNames(fallbackFinding, warnings)), expectedValue) {
		t.Errorf("fallback policies alone: offline, %v warn; the server says: %s", expectedValue, warnings)
	}
}

var tokenVolume = regexp.MustCompile(`kube-api-access-\w+`)

// normalizeObject formats object without the fields that differ between identical requests.
func normalizeObject(t *testing.T, object *unstructured.Unstructured) string {
	t.Helper()
	text, err := yaml.Marshal(map[string]any{
		"labels": object.GetLabels(), "annotations": object.GetAnnotations(), "spec": sortSets(t, object.DeepCopy().Object["spec"]),
	})
	requireNoError(t, err)
	generated := strings.NewReplacer(string(object.GetUID()), "UID", object.GetName(), "NAME")
	return generated.Replace(tokenVolume.ReplaceAllString(string(text), "token"))
}

// sortSets orders the lists that the server's own plugins add to, since they run before Gatekeeper.
func sortSets(t *testing.T, value any) any {
	t.Helper()
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			sortSets(t, item)
		}
	case map[string]any:
		for name, child := range value {
			items, isList := sortSets(t, child).([]any)
			if isList && slices.Contains([]string{"tolerations", "volumes", "volumeMounts"}, name) {
				slices.SortFunc(items, func(a, b any) int { return strings.Compare(encodeJSON(t, a), encodeJSON(t, b)) })
			}
		}
	}
	return value
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	requireNoError(t, err)
	return string(text)
}
