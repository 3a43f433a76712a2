//go:build unix

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"go.yaml.in/yaml/v2"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

func writeCluster(b *testing.B, tenantCount, poolCount, pods int) string {
	b.Helper()
	source := sample.New(*seed, tenantCount, poolCount)
	return writeObjects(b, testutil.ConvertObjects(b, source.Namespaces()...), testutil.ConvertObjects(b, source.Pods(pods)...))
}

// measureGrowth compares the commands that newCommand returns for the scales 1 and 10.
func measureGrowth(b *testing.B, newCommand func(scale int) command) {
	b.Helper()
	compareCommands(b, 3, "tenth", "whole", newCommand(1), newCommand(10))
}

func BenchmarkGrowth(b *testing.B) {
	tenantgate := buildBinary(b)
	b.Run("100000 pods", func(b *testing.B) {
		measureGrowth(b, func(scale int) command { return command{tenantgate, "check", writeCluster(b, 100, 20, 10_000*scale)} })
	})
	b.Run("5000 pools", func(b *testing.B) {
		measureGrowth(b, func(scale int) command {
			return command{tenantgate, "check", writeCluster(b, 500*scale, 500*scale, 500*scale)}
		})
	})
	b.Run("5000 node port ranges", func(b *testing.B) {
		measureGrowth(b, func(scale int) command {
			namespaces := sample.New(*seed, 500*scale, 1).Namespaces()
			for i, namespace := range namespaces {
				namespace.Annotations = map[string]string{"k8s.t-mobile.com/nodeportRange": fmt.Sprintf("%d-%d", 10*i+1, 10*i+10)}
			}
			return command{tenantgate, "check", writeObjects(b, testutil.ConvertObjects(b, namespaces...))}
		})
	})
	b.Run("render 5000 pools", func(b *testing.B) {
		measureGrowth(b, func(scale int) command {
			// Each run uses a new directory, because an up-to-date one would need no writes.
			const script = `exec "$0" render --out "$(mktemp -d "$1/XXXXXX")" "$2"`
			return command{"sh", "-c", script, tenantgate, b.TempDir(), writeCluster(b, 500*scale, 500*scale, 0)}
		})
	})
	b.Run("table of 5000 cases", func(b *testing.B) {
		measureGrowth(b, func(scale int) command { return command{tenantgate, "test", writeTable(b, 500*scale)} })
	})
}

func writeTable(b *testing.B, caseCount int) string {
	b.Helper()
	var text bytes.Buffer
	fmt.Fprintf(&text, "apiVersion: tenantgate.dev/v1alpha1\nkind: AdmissionTable\ninventory: [%q]\nbase: %q\ncases:\n",
		writeCluster(b, 1, 1, 0), writeObjects(b, testutil.ConvertObjects(b, sample.New(*seed, 1, 1).Pods(1)...)))
	for i := range caseCount {
		fmt.Fprintf(&text, "  - {name: case %d, patch: {spec: {nodeSelector: {shard: s%[1]d}}}, expect: {mutated: true}}\n", i)
	}
	return writeText(b, text.Bytes())
}

// BenchmarkFormats compares each format of check with its text.
func BenchmarkFormats(b *testing.B) {
	text := command{buildBinary(b), "check", writeCluster(b, 100, 20, 10_000)}
	for _, format := range slices.Sorted(maps.Keys(report.CheckFormats)) {
		if format != "text" {
			b.Run(format, func(b *testing.B) {
				compareCommands(b, 3, "text", format, text, slices.Concat(text, command{"-o", format}))
			})
		}
	}
}

// BenchmarkLists compares a stream of YAML documents with the same objects as kubectl prints them.
func BenchmarkLists(b *testing.B) {
	tenantgate, source := buildBinary(b), sample.New(*seed, 100, 20)
	objects := slices.Concat(testutil.ConvertObjects(b, source.Namespaces()...), testutil.ConvertObjects(b, source.Pods(10_000)...))
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": parallel.Each(objects, (*manifest.Object).UnstructuredContent)}
	for name, marshal := range map[string]func(any) ([]byte, error){
		"yaml": yaml.Marshal,
		"json": func(value any) ([]byte, error) { return json.MarshalIndent(value, "", "    ") },
	} {
		b.Run(name, func(b *testing.B) {
			text, err := marshal(list)
			if err != nil {
				b.Fatal(err)
			}
			stream := command{tenantgate, "check", writeObjects(b, objects)}
			compareCommands(b, 3, "stream", "list", stream, command{tenantgate, "check", writeText(b, text)})
		})
	}
}

func BenchmarkCoverage(b *testing.B) {
	plain := command{buildBinary(b), "test", "../../rego", "../../testdata"}
	compareCommands(b, 3, "plain", "coverage", plain, slices.Concat(plain, command{"--coverage"}))
}

// BenchmarkPolicytest compares the library's own `go test` with the command that does the same.
func BenchmarkPolicytest(b *testing.B) {
	binary := b.TempDir() + "/rego.test"
	testutil.RunGo(b, "test", "-c", "-o", binary, "../../rego")
	tenantgate := buildBinary(b)
	b.Chdir("../../rego")
	compareCommands(b, 3, "cli", "policytest", command{tenantgate, "test", "--coverage", ".", "../testdata"},
		command{binary, "-test.run=TestLibrary"})
}
