package manifest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

func TestScalarsDecodeAsInKubectl(t *testing.T) {
	fragments := []string{
		"0", "1", "7", "8", "00", "-", "+", ".", "_", "e", "E", "x", "o", "b", ":", "~", "y", "N", "yes", "On", "OFF", "True", "FALSE",
		"null", "Null", "0x", "0o", "0b", "1e3", "2001-01-01", "T10:00:00Z", "9223372036854775807", "Mi", "a",
	}
	generator := sample.New(1, 1, 1)
	for range 20_000 {
		scalar := generator.Text(1, 4, fragments...)
		text := []byte("key: " + sample.OneOf(generator, scalar, scalar, scalar, `"`+scalar+`"`, "!!str "+scalar) + "\n")
		var expected any
		encoded, expectedErr := yaml.YAMLToJSON(text)
		if expectedErr == nil {
			expectedErr = utiljson.Unmarshal(encoded, &expected)
		}
		actual, err := manifest.Parse("test.yaml", text, manifest.Kubectl)
		if (err == nil) != (expectedErr == nil) {
			t.Fatalf("%s: got error %v, expected %v", text, err, expectedErr)
		}
		if err == nil && !cmp.Equal(expected, actual[0].Value) {
			t.Fatalf("%s: got %#v, expected %#v", text, actual[0].Value, expected)
		}
	}
}

func TestEncodedStringsRoundTripThroughKubectl(t *testing.T) {
	generator := sample.New(1, 1, 1)
	for range 5000 {
		text := generator.Text(1, 3, "0", "1", "8", "-", "+", ".", "_", "e", ":", "~", "y", "N", "On", "null", "0x", "0o", "0b", "<<", "=", "2001-01-01", "\n", " ")
		encodedYAML, err := manifest.New(map[string]any{"key": text}).YAML()
		var actual map[string]any
		if err != nil || yaml.Unmarshal(encodedYAML, &actual) != nil || actual["key"] != text {
			t.Fatalf("%q was written as %s: %v", text, encodedYAML, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		pod + "---\n" + namespace, podJSON + namespaceJSON, "kind: List\nitems: [" + podJSON + "]",
		"a: &a {b: [1, 2]}\nc: {<<: *a}\n", "\xff\xfea\x00:\x00", "--- |\n a\n...\n",
		"items:\n" + indentLines(pod, "- ", "  ") + indentLines(namespace, "- ", "  ") + "kind: List\n", `{"kind": "List", "items": [` + podJSON + "]}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := readDeferred(text)
		for i := 0; err == nil && i < len(entries); i++ {
			var object *manifest.Object
			if object, err = entries[i].Load(); err == nil && object.Origin.At("metadata", "name").Line < 1 {
				t.Errorf("%s has no line", object.Title())
			}
		}
		if err != nil && !strings.HasPrefix(err.Error(), "<stdin>:") {
			t.Errorf("the error names no file: %v", err)
		}
		if unsplit, unsplitErr := readWithoutSplitting(text); err == nil && unsplitErr == nil && len(unsplit) != len(entries) {
			t.Errorf("%d objects, and %d with each List whole", len(entries), len(unsplit))
		}
	})
}
