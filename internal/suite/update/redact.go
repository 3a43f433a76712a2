package update

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// redactExpectation returns the text of an expect node for a report. text is its YAML, and is returned as it is if
// the case involves no Secret. Otherwise the result is one line of JSON, because comments may hold values too.
func redactExpectation(redactor *redact.Redactor, expect *yaml.Node, text string) (string, error) {
	if redactor == nil || expect == nil {
		return text, nil
	}
	encoded, err := encodeNode(copyNode(expect, nil))
	if err != nil {
		return "", fmt.Errorf("encoding expect: %w", err)
	}
	documents, err := manifest.Parse("expect", []byte(encoded), manifest.Kubectl)
	if err != nil || len(documents) == 0 {
		return "expect:", err
	}
	fields, _ := documents[0].Value.(map[string]any)
	for _, name := range []string{"object", "stored"} {
		if object, found := fields[name]; found {
			fields[name] = redactor.RedactField(nil, object)
		}
	}
	violations, _ := fields["violations"].([]any)
	for _, item := range violations {
		violation, _ := item.(map[string]any)
		for _, name := range []string{"message", "details"} {
			if value, found := violation[name]; found {
				violation[name] = redactor.RedactJSON(value)
			}
		}
	}
	return "expect: " + manifest.FormatJSON(fields), nil
}
