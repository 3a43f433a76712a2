package cli_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/report"
)

type jsonObject = map[string]any

// secretGenerator creates Secrets with random values, and records the strings that no report may contain.
type secretGenerator struct {
	random    *rand.Rand
	forbidden []string
}

// generateValue returns one to three tokens, joined by characters that the output formats escape. Each token is
// forbidden alone, so the test does not depend on how a format escapes the rest.
func (g *secretGenerator) generateValue() string {
	separators := []string{`"`, `\`, "\n", "<&>", " ", "%", "é", "\t", "'"}
	var value strings.Builder
	for i := range 1 + g.random.IntN(3) {
		if i > 0 {
			value.WriteString(separators[g.random.IntN(len(separators))])
		}
		token := fmt.Sprintf("zq%x", 0x100+g.random.Uint64N(1<<(8+4*g.random.IntN(10))))
		g.forbidden = append(g.forbidden, token)
		value.WriteString(token)
	}
	g.forbidden = append(g.forbidden, strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(value.String())), "="))
	return value.String()
}

func (g *secretGenerator) generateSecret(name string) jsonObject {
	applied := manifest.FormatJSON(jsonObject{"kind": "Secret", "stringData": jsonObject{"earlier": g.generateValue()}})
	return jsonObject{
		"apiVersion": "v1", "kind": "Secret",
		"metadata": jsonObject{
			"name": name, "namespace": "shop", "annotations": jsonObject{corev1.LastAppliedConfigAnnotation: applied},
		},
		"data":       jsonObject{"encoded": base64.StdEncoding.EncodeToString([]byte(g.generateValue()))},
		"stringData": jsonObject{"plain": g.generateValue()},
	}
}

// generateFiles returns the documents of objects.yaml and table.yaml.
func (g *secretGenerator) generateFiles(policyPath string) map[string][]jsonObject {
	namespace := jsonObject{"apiVersion": "v1", "kind": "Namespace", "metadata": jsonObject{"name": "shop"}}
	configMap := jsonObject{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": jsonObject{"name": "a", "namespace": "shop"},
	}
	invalid := g.generateSecret("invalid")
	invalid["type"] = string(corev1.SecretTypeDockerConfigJson)
	invalid["stringData"] = jsonObject{corev1.DockerConfigJsonKey: g.generateValue()}
	objects := []jsonObject{namespace, configMap, invalid, g.generateSecret("broken")}
	var cases []jsonObject
	for i, name := range []string{"mutated", "unchanged", "mutated", "unchanged"} {
		objects = append(objects, jsonObject{
			"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"request": jsonObject{
				"operation": "UPDATE", "object": g.generateSecret(name), "oldObject": g.generateSecret(name),
			},
		}, g.generateSecret(fmt.Sprint("created-", i)))
		cases = append(cases, jsonObject{
			"name": fmt.Sprint("case ", i), "operation": "UPDATE",
			"object": g.generateSecret(name), "oldObject": g.generateSecret(name),
			"expect": jsonObject{
				"mutated": name != "mutated", "violations": []any{jsonObject{"details": jsonObject{"absent": true}}},
				"object": jsonObject{"data": "wrong type", "stringData": jsonObject{"plain": g.generateValue()}},
				"stored": jsonObject{"metadata": jsonObject{"annotations": nil}},
			},
		})
	}
	cases = append(cases, jsonObject{
		"name": "inventory", "object": configMap, "expect": jsonObject{"violations": []any{}},
	})
	return map[string][]jsonObject{
		"objects.yaml": append(objects, g.generateSecret("mutated")),
		"table.yaml": {{
			"apiVersion": "tenantgate.dev/v1alpha1", "kind": "AdmissionTable", "server": true, "cases": cases,
			"policies": []any{policyPath}, "inventory": []any{namespace, g.generateSecret("stored")},
		}},
	}
}

func TestNoReportContainsASecretValue(t *testing.T) {
	policyPath, err := filepath.Abs("testdata/secrets/policies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	commands := [][]string{{"check", "--explain", "--gatekeeper-only", "--policy", policyPath, "objects.yaml"}}
	for _, format := range slices.Sorted(maps.Keys(report.CheckFormats)) {
		commands = append(commands,
			[]string{"check", "-o", format, "--explain", "--policy", policyPath, "objects.yaml"})
	}
	for _, format := range slices.Sorted(maps.Keys(report.DiffFormats)) {
		commands = append(commands,
			[]string{"diff", "-o", format, "--from", "empty", "--to", policyPath, "objects.yaml"})
	}
	for _, format := range slices.Sorted(maps.Keys(report.TestFormats)) {
		commands = append(commands, []string{"test", "-o", format, "--explain", "table.yaml"})
	}
	commands = append(commands, []string{"test", "--update", "table.yaml"})

	for seed := range uint64(2) {
		generator, directory := &secretGenerator{random: rand.New(rand.NewPCG(seed, 0))}, t.TempDir()
		writeDocuments(t, directory, generator.generateFiles(policyPath))
		for _, arguments := range commands {
			output := runForReport(t, directory, arguments)
			if !strings.Contains(output, redact.Placeholder) {
				t.Fatalf("seed %d: %v redacted nothing:\n%s", seed, arguments, output)
			}
			for line := range strings.Lines(output) {
				isLeaked := func(value string) bool {
					return strings.Contains(strings.ToLower(line), strings.ToLower(value))
				}
				if i := slices.IndexFunc(generator.forbidden, isLeaked); i >= 0 {
					t.Errorf("seed %d: %v printed %q:\n%s", seed, arguments, generator.forbidden[i], line)
					break
				}
			}
		}
	}
}

// writeDocuments writes each file as a YAML stream into directory, and creates the subdirectory "empty".
func writeDocuments(t *testing.T, directory string, files map[string][]jsonObject) {
	t.Helper()
	if err := os.Mkdir(filepath.Join(directory, "empty"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, documents := range files {
		var stream strings.Builder
		for _, document := range documents {
			stream.WriteString("---\n" + manifest.FormatJSON(document) + "\n")
		}
		if err := os.WriteFile(filepath.Join(directory, name), []byte(stream.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// runForReport runs tenantgate, and returns stdout and stderr. The stdout of -o yaml is the objects, and is omitted.
func runForReport(t *testing.T, directory string, arguments []string) string {
	t.Helper()
	var output strings.Builder
	command := exec.CommandContext(t.Context(), "tenantgate", arguments...)
	command.Dir, command.Stderr = directory, &output
	if !slices.Contains(arguments, "yaml") {
		command.Stdout = &output
	}
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return output.String()
}
