package manifest_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// readWithoutSplitting decodes each List as one document.
func readWithoutSplitting(text string) (objects []*manifest.Object, err error) {
	documents, err := manifest.Parse("<stdin>", []byte(text), manifest.Kubectl)
	for i := 0; err == nil && i < len(documents); i++ {
		var found []*manifest.Object
		found, err = documents[i].Objects()
		objects = append(objects, found...)
	}
	kube.SetDefaultNamespace(objects, "")
	return objects, err
}

func newRandomList(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	if random.IntN(3) == 0 {
		items := []string{pick(podJSON, namespaceJSON)}
		for range random.IntN(3) {
			items = append(items, pick(podJSON, podJSON, namespaceJSON, "null", `{"kind": "List", "items": [`+podJSON+"]}"))
		}
		list := `{"metadata": {"items": [1]}, "kind": ` + pick(`"List"`, `"List"`, `"PodList"`) + `, "items": [` + strings.Join(items, ",\n") + "]" + pick("", "", `, "items": []`) + "}"
		indented, _ := json.MarshalIndent(json.RawMessage(list), "", "  ")
		return pick(list, string(indented))
	}
	parts := []string{pick("", "apiVersion: v1\n", "---\n# saved\n", "note: &host web\n"), "items:\n"}
	indent := pick("", "  ")
	for range 1 + random.IntN(3) {
		parts = append(parts, indentLines(pick(
			indentLines(pod, "- ", "  "), indentLines(pod, "- ", "  "), indentLines(namespace, "- ", "  "), indentLines(pod, "-   ", "    "),
			indentLines(pod, "-\n  ", "  "), "- "+podJSON+"\n", "- \n", "- "+podJSON+"\u0085- "+podJSON+"\n",
			indentLines(pod+"  hostname: |\n    - a && b\n\n    items:\n", "- ", "  "),
			indentLines(pod+"  hostname: &host web\n", "- ", "  ")+indentLines(pod+"  hostname: *host\n", "- ", "  "),
			indentLines("metadata: {name: bare}\n", "- ", "  "), indentLines(pod+"  hostname: a &> *\n", "- ", "  "), indentLines(pod+"  hostname: *host\n", "- ", "  "),
		), indent, indent), pick("", "", "\n", "# note\n"))
	}
	text := strings.Join(parts, "") + pick("kind: List\n", "kind: List\n", "kind: List\nmetadata: {}", "kind: PodList\napiVersion: v1\n", "kind: Thing\nmetadata: {name: a}\n", "kind: List\nitems: []\n")
	return strings.ReplaceAll(text, "\n", pick("\n", "\r\n"))
}

func TestSplittingAListPreservesItsObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	splitCount := 0
	for range 3000 {
		text := newRandomList(random)
		expected, expectedErr := readWithoutSplitting(text)
		_, err := manifest.Read([]string{fileutil.Stdin}, strings.NewReader(text))
		if err != nil && strings.Contains(text, "\u0085") {
			continue // Two items separated by NEL may be rejected, but neither may be dropped.
		}
		if (err == nil) != (expectedErr == nil) {
			t.Fatalf("split: %v\nunsplit: %v\n%s", err, expectedErr, text)
		}
		if err != nil {
			continue
		}
		actual, _ := readBothWays(t, text)
		if diff := cmp.Diff(summarizeObjects(expected), summarizeObjects(actual)); diff != "" {
			t.Fatalf("%s\n%s", text, diff)
		}
		entries, _ := readDeferred(text)
		if _, pending := entries[0].(*manifest.Pending); pending {
			splitCount++
		}
	}
	if splitCount < 300 {
		t.Errorf("only %d Lists had a pending first pod", splitCount)
	}
}
