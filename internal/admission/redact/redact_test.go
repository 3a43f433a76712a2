package redact_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

func newSecret(field string, value any) *manifest.Object {
	return manifest.New(map[string]any{"apiVersion": "v1", "kind": "Secret", field: map[string]any{"key": value}})
}

func TestRedactText(t *testing.T) {
	for _, test := range []struct {
		name, field    string
		value          any
		text, expected string
	}{
		{"plain", "stringData", "hunter22", "xhunter22x", "x[redacted]x"},
		{"encoded", "stringData", "hunter22", "is aHVudGVyMjI=.", "is [redacted]."},
		{"decoded", "data", "aHVudGVyMjI=", "hunter22 or aHVudGVyMjI=", "[redacted] or [redacted]"},
		{"invalid base64", "data", "not base64!", "got not base64!", "got [redacted]"},
		{"uppercase", "stringData", "hunter22", "HUNTER22", "[redacted]"},
		{"escaped", "stringData", `a"b<c>d`, `a\"b<c>d a\"b\u003cc\u003ed`, "[redacted] [redacted]"},
		{"escaped twice", "stringData", `a"b<c>d`, `a\\\"b<c>d`, "[redacted]"},
		{"bytes", "stringData", "abc", "[97 98 99]", "[redacted]"},
		{"trailing newline", "data", "YWJjCg==", "is abc.", "is [redacted]."},
		{"one line", "stringData", "first line\nsecond line", "2: second line", "2: [redacted]"},
		{"JSON field", "stringData", `{"auths":{"r":{"password":"hunter22"}}}`, "r: hunter22", "r: [redacted]"},
		{"truncated", "stringData", "hunter22hunter33", `"hunter22hu...`, `"[redacted]...`},
		{"overlapping", "stringData", "abcabc", "abcabcabc", "[redacted]"},
		{"short", "stringData", "a", `data has "a"`, `data has "[redacted]"`},
		{"number", "stringData", int64(1234), "pin 1234, port 12345", "pin [redacted], port 12345"},
		{"empty", "stringData", "", "a [] b", "a [] b"},
	} {
		if actual := redact.New(nil, newSecret(test.field, test.value)).RedactText(test.text); actual != test.expected {
			t.Errorf("%s: RedactText(%q) = %q, expected %q", test.name, test.text, actual, test.expected)
		}
	}
}

func TestRedactChangeRedactsByPathAndKeepsTheOriginal(t *testing.T) {
	annotations := map[string]any{corev1.LastAppliedConfigAnnotation: "{}", "owner": "shop"}
	redactor := redact.New(nil, newSecret("stringData", "hunter22"))
	for expected, change := range map[string]result.Change{
		`data.key = "[redacted]" (was "[redacted]")`: {Op: "replace", Path: "/data/key", Value: "x", Old: ""},
		`stringData = {"key":"[redacted]"} (was null)`: {
			Op: "replace", Path: "/stringData", Value: map[string]any{"key": 1},
		},
		`metadata.labels.copy = "[redacted]"`: {Op: "add", Path: "/metadata/labels/copy", Value: "hunter22"},
		`metadata.labels["[redacted]"] = "x"`: {Op: "add", Path: "/metadata/labels/hunter22", Value: "x"},
		`type = "Opaque"`:                     {Op: "add", Path: "/type", Value: "Opaque"},
		`metadata.annotations = {"` + corev1.LastAppliedConfigAnnotation + `":"[redacted]","owner":"shop"}`: {
			Op: "add", Path: "/metadata/annotations", Value: annotations,
		},
	} {
		redacted := redactor.RedactChange(change)
		if redacted.String() != expected || !reflect.DeepEqual(redacted.Unredacted(), change) {
			t.Errorf("got %s, originally %s; expected %s", redacted, redacted.Unredacted(), expected)
		}
	}
}

func TestDataOfAnotherKindIsNotRedacted(t *testing.T) {
	configMap := manifest.New(map[string]any{"apiVersion": "v1", "kind": "ConfigMap"})
	others := redact.NewIndex([]*manifest.Object{newSecret("stringData", "hunter22")})
	actual := manifest.FormatJSON(redact.New(others, configMap).RedactField([]string{"data"}, []any{"public", "hunter22"}))
	if expected := `["public","[redacted]"]`; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestRedactErrorKeepsTheCause(t *testing.T) {
	redactor := redact.New(nil, newSecret("stringData", "hunter22"))
	err := redactor.RedactError(fmt.Errorf("hunter22: %w", context.Canceled))
	if err.Error() != "[redacted]: context canceled" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
