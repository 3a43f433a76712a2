package cluster

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

func parseObject(t *testing.T, text string) *manifest.Object {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return manifest.New(content)
}

func TestIsUpToDate(t *testing.T) {
	const (
		policy     = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\n"
		deployment = "apiVersion: apps/v1\nkind: Deployment\n"
	)
	for _, c := range []struct {
		name, header, desired, live string
		isUpToDate                  bool
	}{
		{"the server's defaults", policy, "spec: {match: {rules: [a]}}", "spec: {match: {rules: [a], matchPolicy: Equivalent, objectSelector: {}}}", true},
		{"a default that was changed", policy, "spec: {match: {}}", "spec: {match: {matchPolicy: Exact}}", false},
		{"a field added to a policy", policy, "spec: {match: {}}", "spec: {match: {excluded: [a]}}", false},
		{"a field removed", policy, "spec: {action: deny}", "spec: {}", false},
		{"an item added", policy, "spec: {rules: [a]}", "spec: {rules: [a, b]}", false},
		{"a value of another type", policy, "spec: {value: '1'}", "spec: {value: 1}", false},
		{"a label added", policy, "metadata: {labels: {a: b}}", "metadata: {labels: {a: b, c: d}, uid: x}", true},
		{"a label changed", policy, "metadata: {labels: {a: b}}", "metadata: {labels: {a: c}}", false},
		{"a field added to a server", deployment, "spec: {replicas: 2}", "spec: {replicas: 2, revisionHistoryLimit: 10}", true},
		{"a field changed in a server", deployment, "spec: {replicas: 2}", "spec: {replicas: 0}", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if actual := isUpToDate(parseObject(t, c.header+c.desired), parseObject(t, c.header+c.live)); actual != c.isUpToDate {
				t.Errorf("isUpToDate = %t", actual)
			}
		})
	}
}
