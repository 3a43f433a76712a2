package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/result"
)

// In a template, NAME stands for a unique name. A valid template is one that check must evaluate.
var (
	validTemplates = []string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME, namespace: shop}",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "NAME", "namespace": "shop"}}`,
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: NAME\n  namespace: shop\nspec: {containers: [{name: a, image: a}]}",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: NAME, namespace: shop, labels: {a: '-', b: '-', c: '-'}}\n" +
			"spec: {nodeSelector: {a: '-', b: '-'}, one: 1, two: 2,\n" +
			"  containers: [{name: a, image: a, resources: {limits: {cpu: 3, memory: 3Gi, x: 1, z: 1}}}]}",
		"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: NAME, namespace: shop}\n" +
			"spec: {selector: {matchLabels: {a: '-', b: '-', c: '-'}}}",
		"apiVersion: apps/v3\nkind: Deployment\nmetadata: {name: NAME, namespace: shop}",
		"apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: NAME, namespace: shop}",
		"apiVersion: example.com/v1\nkind: ClusterGadget\nmetadata: {name: NAME}",
		"apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, namespace: shop}}",
	}
	otherTemplates = []string{
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: NAME\n  namespace: shop\nspec: {containers: 7}",
		"apiVersion: v1\nkind: Pod\nmetadata:\n  namespace: shop",
		"apiVersion: v1\nkind: pod\nmetadata: {name: NAME}",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME, name: other}",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [NAME}",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '${NAME}'}",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: NAME}\ndata: {a: 'ENC[x]'}\nsops: {version: '3'}",
		"apiVersion: v1\nkind: ConfigMap\n" +
			"metadata: {name: NAME, namespace: shop, annotations: {config.kubernetes.io/local-config: 'true'}}",
		"apiVersion: admission.k8s.io/v1\nkind: AdmissionReview\nmetadata: {name: NAME}\nrequest: {operation: DELETE}",
		"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: NAME}\nspec: {versions: 1}",
		"kind: Service\nmetadata: {name: NAME}",
		"replicaCount: NAME",
		"- NAME",
	}
)

type inputDocument struct {
	file, text          string
	firstLine, lastLine int
	isValid             bool
	// kustomization is the file that lists the document's file as a resource, or "".
	kustomization string
}

// writeRandomRepository fills directory with plain files and overlays, and returns the documents in them.
func writeRandomRepository(t *testing.T, random *rand.Rand, directory string) (documents []inputDocument) {
	t.Helper()
	files := map[string]string{
		"shop.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" +
			"{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: shop},\n" +
			"  spec: {limits: [{type: Container, max: {cpu: 1, memory: 1Gi}}]}}\n",
	}
	for i := range 12 {
		file, kustomization := fmt.Sprintf("app%d/objects.yaml", i), ""
		switch path := fmt.Sprintf("app%d/kustomization.yaml", i); random.IntN(4) {
		case 0:
			files[path], kustomization = "resources: [objects.yaml]\n", path
		case 1: // The kustomization has the file's name in a string, but does not read it.
			files[path] = "resources: []\ncommonAnnotations: {source: objects.yaml}\n"
		}
		invalidPercent := []int{0, 20, 100}[random.IntN(3)]
		for range []int{1, 3, 6, 20}[random.IntN(4)] {
			document := inputDocument{file: file, kustomization: kustomization, isValid: random.IntN(100) >= invalidPercent}
			templates := otherTemplates
			if document.isValid {
				templates = validTemplates
			}
			document.text = strings.ReplaceAll(templates[random.IntN(len(templates))], "NAME", fmt.Sprint("n", len(documents)))
			document.firstLine = strings.Count(files[file], "\n") + 1
			files[file] += []string{"---\n", "---\n# comment\n", "---\n---\n"}[random.IntN(3)] + document.text + "\n"
			document.lastLine = strings.Count(files[file], "\n")
			documents = append(documents, document)
		}
	}
	for name, content := range files {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return documents
}

func (d inputDocument) containsLine(file string, line int) bool {
	return filepath.ToSlash(file) == d.file && d.firstLine <= line && line <= d.lastLine
}

// isCoveredBy reports whether notice is about d, about the rest of d's file, or about the overlay that reads it.
func (d inputDocument) isCoveredBy(notice result.Notice) bool {
	file := filepath.ToSlash(notice.File)
	switch {
	case d.kustomization != "" && (file == d.kustomization || file == d.file):
		return !strings.Contains(notice.Reason, "local-config") || d.containsLine(file, notice.Line)
	case file != d.file || d.isValid:
		return false
	case strings.Contains(notice.Reason, "SOPS"):
		return strings.Contains(d.text, "sops")
	case strings.Contains(notice.Reason, "more documents have errors"):
		return notice.Line <= d.lastLine
	}
	return notice.Line == 0 || d.containsLine(file, notice.Line)
}

func runCheckAsJSON(t *testing.T, directory string, processorCount int) (output []byte, exitCode int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "tenantgate", "check", "-o", "json", ".")
	cmd.Dir, cmd.Env = directory, append(os.Environ(), fmt.Sprint("GOMAXPROCS=", processorCount))
	output, err := cmd.Output()
	if len(output) == 0 {
		t.Fatalf("check printed no report: %v", err)
	}
	return output, cmd.ProcessState.ExitCode()
}

func TestEveryDocumentIsEvaluatedSkippedOrAnError(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			directory := t.TempDir()
			documents := writeRandomRepository(t, rand.New(rand.NewPCG(seed, 0)), directory)
			output, exitCode := runCheckAsJSON(t, directory, 4)
			if repeated, _ := runCheckAsJSON(t, directory, 1); !bytes.Equal(output, repeated) {
				t.Errorf("two runs differ:\n%s\n%s", output, repeated)
			}
			var report result.Check
			if err := json.Unmarshal(output, &report); err != nil {
				t.Fatal(err)
			}
			if (len(report.Errors) > 0) != (exitCode == 2) {
				t.Errorf("exit code %d with %d errors", exitCode, len(report.Errors))
			}
			notices := slices.Concat(report.Skipped, report.Errors)
			for _, document := range documents {
				isEvaluated := slices.ContainsFunc(report.Results, func(result result.Object) bool {
					return document.containsLine(result.File, result.Line)
				})
				if !isEvaluated && !slices.ContainsFunc(notices, document.isCoveredBy) {
					t.Errorf("%s:%d is missing from the report:\n%s", document.file, document.firstLine, document.text)
				}
			}
		})
	}
}
