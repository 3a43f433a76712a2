package simulator

import (
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// parseLive returns the object in text as if it had been read from a cluster.
func parseLive(t *testing.T, text string) *manifest.Object {
	t.Helper()
	object := testutil.ParseObjects(t, text)[0]
	object.Origin = manifest.Origin{File: "cluster"}
	object.SetUID("1")
	return object
}

func TestFilesReplaceLiveObjects(t *testing.T) {
	liveV1 := parseLive(t, "{apiVersion: example.com/v1, kind: A, metadata: {name: a}}")
	liveV2 := parseLive(t, "{apiVersion: example.com/v2, kind: A, metadata: {name: a}}")
	file := testutil.ParseObjects(t, "{apiVersion: example.com/v1, kind: A, metadata: {name: a}, spec: {}}")[0]
	type objects = []*manifest.Object
	for name, c := range map[string]struct{ existing, input, expected objects }{
		"an inventory file":             {existing: objects{liveV1, liveV2, file}, expected: objects{file}},
		"an input file":                 {objects{liveV1, liveV2}, objects{file}, objects{file}},
		"another version of one object": {objects{liveV1}, objects{liveV2}, objects{liveV2, liveV1}},
	} {
		resolved := (&objectIndex{compareDuplicates: true}).resolveObjects(c.existing, c.input)
		var actual objects
		for _, d := range (variant{}).selectAll(resolved.records) {
			actual = append(actual, d.Object)
		}
		if !slices.Equal(actual, c.expected) || len(resolved.duplicates) > 0 {
			t.Errorf("%s: got %v and %d duplicates, expected %v", name, actual, len(resolved.duplicates), c.expected)
		}
	}
}

func TestLiveConfigIsReadInAnyNamespace(t *testing.T) {
	text := "{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: policy}}"
	if reason := FindConfigIgnoreReason(parseLive(t, text), nil); reason != "" {
		t.Errorf("the live Config is ignored: %s", reason)
	}
	if FindConfigIgnoreReason(testutil.ParseObjects(t, text)[0], nil) == "" {
		t.Error("the Config from a file is not ignored")
	}
}
