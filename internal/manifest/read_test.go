package manifest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

const (
	pod       = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  labels:\n    app: wéb\nspec:\n  priority: 7\n"
	namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"

	podJSON       = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"app": "w\u00e9b"}}, "spec": {"priority": 7}}`
	namespaceJSON = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}`
)

// readBothWays decodes text eagerly and deferred, and fails t if the results differ.
func readBothWays(t *testing.T, text string) ([]*manifest.Object, error) {
	t.Helper()
	eager, err := manifest.Read([]string{fileutil.Stdin}, strings.NewReader(text))
	entries, deferredErr := readDeferred(text)
	decoded, pending := manifest.Partition(entries)
	kube.SetDefaultNamespace(decoded, "", pending...)
	deferred := make([]*manifest.Object, len(entries))
	for i := 0; deferredErr == nil && i < len(entries); i++ {
		deferred[i], deferredErr = entries[i].Load()
	}
	if fmt.Sprint(err) != fmt.Sprint(deferredErr) {
		t.Fatalf("eager: %v\ndeferred: %v", err, deferredErr)
	}
	if err == nil {
		kube.SetDefaultNamespace(eager.Objects, "")
		if diff := cmp.Diff(summarizeObjects(eager.Objects), summarizeObjects(deferred)); diff != "" {
			t.Fatal(diff)
		}
	}
	return eager.Objects, err
}

func readDeferred(text string) (entries []manifest.Entry, err error) {
	for _, part := range manifest.ReadParts(fileutil.File{Path: fileutil.Stdin, IsExplicit: true}, strings.NewReader(text), kube.HasPodSpec) {
		if part.Err != nil {
			return nil, part.Err
		}
		entries = append(entries, part.Entries...)
	}
	return entries, nil
}

func summarizeObjects(objects []*manifest.Object) (lines []string) {
	for _, object := range objects {
		lines = append(lines, fmt.Sprint(object.Origin.Line, " ", manifest.FormatJSON(object.Object)))
	}
	return lines
}

func indentLines(text, first, rest string) string {
	return first + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+rest) + "\n"
}

func TestEveryEncodingYieldsTheSameObjects(t *testing.T) {
	clean := pod + "---\n" + namespace
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return encoded
	}
	var pretty strings.Builder
	for _, object := range []string{podJSON, namespaceJSON} {
		indented, _ := json.MarshalIndent(json.RawMessage(object), "", "\t")
		pretty.WriteString(string(indented) + "\n")
	}
	expected, err := readBothWays(t, clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, form := range map[string]struct {
		text  string
		lines [2]int
	}{
		"clean":            {clean, [2]int{1, 10}},
		"CRLF":             {strings.ReplaceAll(clean, "\n", "\r\n"), [2]int{1, 10}},
		"byte-order mark":  {"\uFEFF" + clean, [2]int{1, 10}},
		"UTF-16 LE":        {utf16(unicode.LittleEndian), [2]int{1, 10}},
		"UTF-16 BE":        {utf16(unicode.BigEndian), [2]int{1, 10}},
		"no final newline": {strings.TrimSpace(clean), [2]int{1, 10}},
		"Helm":             {"---\n# Source: a\n" + pod + "---\n# Source: empty\n\n---\n---  # b\n" + namespace + "---", [2]int{3, 16}},
		"end markers":      {pod + "...\n---\n" + namespace + "...\n", [2]int{1, 11}},
		"List":             {"apiVersion: v1\nitems:\n" + indentLines(pod, "- ", "  ") + indentLines(namespace, "- ", "  ") + "kind: List\n", [2]int{3, 11}},
		"List in a List":   {"kind: List\nitems:\n- kind: List\n  items:\n  - " + podJSON + "\n- " + namespaceJSON, [2]int{5, 6}},
		"typed list": {
			"apiVersion: v1\nkind: PodList\nitems:\n" + indentLines(strings.TrimPrefix(pod, "apiVersion: v1\nkind: Pod\n"), "- ", "  ") + "---\n" + namespace,
			[2]int{4, 11},
		},
		"JSON lines":     {podJSON + "\n\n" + namespaceJSON + "\n", [2]int{1, 3}},
		"JSON run on":    {podJSON + namespaceJSON, [2]int{1, 1}},
		"JSON indented":  {pretty.String(), [2]int{1, 14}},
		"JSON List":      {`{"apiVersion": "v1", "kind": "List", "items": [` + "\n" + podJSON + ",\n" + namespaceJSON + "]}", [2]int{2, 3}},
		"JSON then YAML": {podJSON + "\n---\n" + namespace, [2]int{1, 3}},
		"merge keys": {
			"apiVersion: v1\nkind: Pod\nmetadata:\n  <<: [{name: other, labels: {app: wéb}}, {labels: {}}]\n  name: web\nspec: &spec\n  <<: {priority: 7}\n---\n" + namespace,
			[2]int{1, 9},
		},
		"repeated key": {pod + "  priority: 7\n---\n" + namespace, [2]int{1, 11}},
		"null fields":  {pod + "  tolerations:\n  nodeSelector: ~\n---\n" + namespace, [2]int{1, 12}},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := readBothWays(t, form.text)
			if err != nil || len(actual) != len(expected) {
				t.Fatalf("got %d objects: %v", len(actual), err)
			}
			for i := range expected {
				if diff := cmp.Diff(expected[i].Object, actual[i].Object); diff != "" || actual[i].Origin.Line != form.lines[i] {
					t.Errorf("object %d is at line %d, expected %d\n%s", i, actual[i].Origin.Line, form.lines[i], diff)
				}
			}
		})
	}
}

func TestInvalidInputIsRejectedAtItsLine(t *testing.T) {
	const first = namespace + "---\n" // five lines
	for expected, text := range map[string]string{
		`:14: invalid YAML: mapping values are not allowed`:                                      pod + "  a: b: c\n",
		`:14: invalid YAML: did not find expected key`:                                           pod + " tolerations: []\n",
		`:14: invalid YAML: did not find expected ',' or ']'`:                                    pod + "  tolerations: [a,\n    b\n",
		`:14: invalid YAML: found a tab character that violates indentation; indent with spaces`: pod + "\tnodeName: a\n",
		`:14: invalid YAML: unknown anchor`:                                                      pod + "  nodeName: *node\n",
		`:14: invalid YAML: invalid`:                                                             pod + "  nodeName: caf\xe9 x\n",
		`:14: duplicate key "priority"`:                                                          pod + "  priority: 8\n",
		`:7: duplicate key "kind"`:                                                               "{\"kind\": \"Pod\",\n\"kind\": \"Job\"}",
		`:13: "priority" stands above a <<`:                                                      pod + "  <<: {priority: 8}\n",
		`:14: a key must be a string; if this is a template`:                                     pod + "  nodeName: {{ .Values.node }}\n",
		`:14: the value is not a number`:                                                         pod + "  weight: .inf\n",
		`:6: the object has no kind`:                                                             "apiVersion: v1\nmetadata: {name: web}\n",
		`:6: the object has no apiVersion`:                                                       "kind: Pod\nmetadata: {name: web}\n",
		`:6: the Pod has no metadata.name`:                                                       "apiVersion: v1\nkind: Pod\nmetadata: {}\n",
		`:6: expected a Kubernetes object, got a string`:                                         "Error from server\n",
		`:6: v1 has no kind "pod"; did you mean Pod in v1?`:                                      strings.Replace(pod, "Pod", "pod", 1),
		`:6: v1 has no kind "Job"; did you mean Job in batch/v1?`:                                strings.Replace(pod, "Pod", "Job", 1),
		`:7: v1 has no kind "Pdo"`:                                                               strings.Replace(pod, "Pod", "Pdo", 1),
		`:11: metadata.labels.app: want a string, got a boolean`:                                 strings.Replace(pod, "wéb", "true", 1),
		`:11: metadata.labels.app: want a string, got a boolean; quote`:                          strings.Replace(pod, "wéb", "no", 1),
		`:11: metadata.labels.app: want a string, got a number; quote`:                           strings.Replace(pod, "wéb", "007", 1),
		`:13: spec.priority: want an integer, got a string`:                                      strings.Replace(pod, "7", `"7"`, 1),
		`:13: spec.priority: 7000000000 is out of range`:                                         strings.Replace(pod, "7", "7000000000", 1),
		`:14: spec.tolerations: want a list, got a map`:                                          pod + "  tolerations: {operator: Exists}\n",
		`:16: spec.tolerations[1].key: want a string, got a list`:                                pod + "  tolerations:\n  - key: a\n  - key: [b]\n",
		`:14: spec.overhead.cpu: a string is not valid here`:                                     pod + "  overhead: {cpu: lots}\n",
		`:8: metadata.labels["a.b/c"]: want a string`:                                            "apiVersion: a.b/v1\nkind: Thing\nmetadata: {name: a, labels: {a.b/c: 1}}\n",
		`:10: metadata.name: want a string`:                                                      "kind: List\nitems:\n- apiVersion: v1\n  kind: Pod\n  metadata: {name: 1}\n",
		`:14: aliases expand to more than the limit`:                                             pod + "  loop: &loop [*loop]\n",
	} {
		t.Run(expected, func(t *testing.T) {
			if _, err := readBothWays(t, first+text); err == nil || !strings.HasPrefix(err.Error(), "<stdin>"+expected) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestErrorsOmitSecretValues(t *testing.T) {
	for _, field := range []string{
		"data: {key: hunter2!}", "stringData: {key: 20202020}", "data: hunter2",
		"stringData:\n  key: *hunter2", "stringData:\n  key: !!int hunter2", "stringData:\n  key: !hunter2{", "data: {key: '${hunter2}'}",
		"stringData: {key: true}", "stringData: {key: yes}", "stringData: true", "data: {key: 2020}", "stringData: {key: 2020.5}",
		"stringData:\n  key: {hunter2: 1, hunter2: 2}", "stringData:\n  key: {hunter2: 1, <<: {hunter2: 2}}", "stringData:\n  key: a\x07b",
	} {
		_, err := readBothWays(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n"+field)
		if err == nil || regexp.MustCompile(`hunter2|2020|true|value: `).MatchString(err.Error()) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestReadSkipsNonObjectsInADirectory(t *testing.T) {
	directory := t.TempDir()
	nonObjects := map[string]string{
		"Chart.yaml":               "apiVersion: v2\nname: shop\n",
		"values.yaml":              "kind: DaemonSet\nreplicas: 2\n",
		"kustomization.yaml":       "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: {name: a}\n",
		".github/workflows/ci.yml": "on: push\njobs: {}\n",
		"stack.yaml":               "Resources: {Bucket: !Ref name}\n",
		"package.json":             `{"name": "shop"}`,
	}
	writeFile := func(name, text string) {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range nonObjects {
		writeFile(name, text)
		if _, err := manifest.Read([]string{filepath.Join(directory, name)}, nil); err == nil {
			t.Errorf("%s is explicit, but caused no error", name)
		}
	}
	writeFile("deep/POD.YML", pod)
	writeFile("notes.txt", "{")
	input, err := manifest.Read([]string{directory, filepath.Join(directory, "deep/POD.YML")}, nil)
	if err != nil || len(input.Objects) != 1 {
		t.Errorf("got %d objects: %v", len(input.Objects), err)
	}
	writeFile("kindless.yaml", "apiVersion: v1\nmetadata: {name: web}\n")
	if _, err := manifest.Read([]string{directory}, nil); err == nil {
		t.Error("an object with no kind was skipped")
	}
}

func TestJSONKeepsItsEscapesAndWholeNumbers(t *testing.T) {
	actual, err := readBothWays(t, strings.NewReplacer(`w\u00e9b`, `\ud83d\ude00\/`, "7", "7.0").Replace(podJSON))
	if err != nil || actual[0].GetLabels()["app"] != "😀/" || actual[0].Origin.At("spec").Line != 1 || !cmp.Equal(actual[0].Object["spec"], map[string]any{"priority": int64(7)}) {
		t.Errorf("got %v: %v", summarizeObjects(actual), err)
	}
}

func TestOnlyBuiltInWorkloadsStayPending(t *testing.T) {
	const job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\n"
	for text, expected := range map[string]int{
		job: 1,
		"metadata: {name: a}\nkind: Job\napiVersion: batch/v1\n":                               1,
		"apiVersion: batch/v1\nkind: JobList\nitems:\n  - metadata: {name: a}\n":               1,
		"kind: List\nitems:\n" + indentLines(job+"  generateName: a &> *\n", "- ", "  "):       1,
		strings.Replace(job, "batch", "batch.example.com", 1):                                  0,
		"data: {a: \"\n" + job + "\"}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n": 0,
	} {
		entries, err := readDeferred(text)
		if _, pending := manifest.Partition(entries); err != nil || len(entries) != 1 || len(pending) != expected {
			t.Errorf("%d of %d are pending: %v\n%s", len(pending), len(entries), err, text)
		}
	}
}
