//go:build unix

package bench

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

var seed = flag.Uint64("seed", 1, "the seed of the generated objects")

func BenchmarkLibrarySuites(b *testing.B) {
	path := filepath.Join(testutil.LibraryPath(b), "library") + "/..."
	tenantgateCommand, gatorCommand := command{buildBinary(b), "test", path}, command{testutil.GatorPath(b), "verify", path}
	// gator indents its cases under their tests.
	passed := bytes.Count(append(gatorCommand, "-v").runForOutput(b), []byte("    --- PASS"))
	actual, expected := tenantgateCommand.runForOutput(b), fmt.Sprintf("\n%d passed, 0 failed\n", passed)
	if passed == 0 || !bytes.HasSuffix(actual, []byte(expected)) {
		b.Fatalf("gator passed %d cases, but tenantgate printed:\n%s", passed, actual)
	}
	compareCommands(b, 9, "tenantgate", "gator", tenantgateCommand, gatorCommand)
}

func BenchmarkOwnSuites(b *testing.B) {
	directory := b.TempDir()
	testutil.RunGo(b, "-C", "../..", "run", "./internal/tools/generate", "-replay", directory)
	path := directory + "/testdata/gator/..."
	compareCommands(b, 3, "tenantgate", "gator", command{buildBinary(b), "test", path}, command{testutil.GatorPath(b), "verify", path})
}

const gatekeeperOnly = "--gatekeeper-only"

func BenchmarkOnePod(b *testing.B)                    { benchmarkOwnLibrary(b, 21, 1, 1, gatekeeperOnly) }
func BenchmarkOnePodWholeChain(b *testing.B)          { benchmarkOwnLibrary(b, 21, 1, 1) }
func BenchmarkTenThousandPods(b *testing.B)           { benchmarkOwnLibrary(b, 3, 10_000, 100, gatekeeperOnly) }
func BenchmarkTenThousandPodsWholeChain(b *testing.B) { benchmarkOwnLibrary(b, 3, 10_000, 100) }

// benchmarkOwnLibrary compares check with gator on the built-in library. gator cannot mutate, so it gets mutated pods.
func benchmarkOwnLibrary(b *testing.B, roundCount, podCount, tenantCount int, flags ...string) {
	b.Helper()
	source := sample.New(*seed, tenantCount, min(tenantCount, 20))
	namespaces, pods := testutil.ConvertObjects(b, source.Namespaces()...), testutil.ConvertObjects(b, source.Pods(podCount)...)
	library, err := pack.Build(packs.Catalog().DefaultSettings(), namespaces)
	if err != nil {
		b.Fatal(err)
	}
	var policies []*manifest.Object
	for _, item := range library.Items {
		if item.Stage == pack.StageTemplates || item.Stage == pack.StageConstraints {
			policies = append(policies, item.Object)
		}
	}
	check := command{buildBinary(b), "check", writeObjects(b, namespaces, pods)}
	tenantgateCommand, report := slices.Concat(check, flags), runForReport(b, slices.Concat(check, command{gatekeeperOnly}))
	applyPatches(b, pods, report.Results[len(namespaces):])
	gatorCommand := command{testutil.GatorPath(b), "test", "-f", writeObjects(b, policies), "-f", writeObjects(b, namespaces, pods)}
	assertSameViolations(b, report, gatorCommand)
	compareCommands(b, roundCount, "tenantgate", "gator", tenantgateCommand, gatorCommand)
}

func BenchmarkLibraryConstraints(b *testing.B) {
	source := sample.New(*seed, 20, 20)
	policies := writeObjects(b, testutil.LibraryPolicies(b))
	objects := writeObjects(b, testutil.ConvertObjects(b, source.Namespaces()...), testutil.ConvertObjects(b, source.Pods(1000)...))
	tenantgateCommand := command{buildBinary(b), "check", gatekeeperOnly, "--policy", policies, objects}
	gatorCommand := command{testutil.GatorPath(b), "test", "-f", policies, "-f", objects}
	assertSameViolations(b, runForReport(b, tenantgateCommand), gatorCommand)
	compareCommands(b, 3, "tenantgate", "gator", tenantgateCommand, gatorCommand)
}

// BenchmarkAuditOfReplicas audits a realistic cluster: 200 workloads of 10 running pods.
func BenchmarkAuditOfReplicas(b *testing.B) {
	source := sample.New(*seed, 20, 20)
	policies := writeObjects(b, testutil.LibraryPolicies(b))
	objects := writeObjects(b, testutil.ConvertObjects(b, source.Namespaces()...), source.RunningPods(200, 10))
	tenantgateCommand := command{buildBinary(b), "check", "--audit", "--policy", policies, objects}
	gatorCommand := command{testutil.GatorPath(b), "test", "-f", policies, "-f", objects}
	assertSameViolations(b, runForReport(b, tenantgateCommand), gatorCommand)
	compareCommands(b, 3, "tenantgate", "gator", tenantgateCommand, gatorCommand)
}

func runForReport(b *testing.B, c command) *result.Check {
	b.Helper()
	var report result.Check
	if err := json.Unmarshal(slices.Concat(c, command{"-o", "json"}).runForOutput(b), &report); err != nil {
		b.Fatal(err)
	}
	return &report
}

func applyPatches(b *testing.B, pods []*manifest.Object, results []result.Object) {
	b.Helper()
	for i, pod := range pods {
		patch, err := jsonpatch.DecodePatch([]byte(manifest.FormatJSON(results[i].Patch)))
		if err != nil {
			b.Fatal(err)
		}
		patched, err := patch.Apply([]byte(manifest.FormatJSON(pod.Object)))
		if err == nil {
			err = pod.UnmarshalJSON(patched)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

var gatorViolation = regexp.MustCompile(`(?m)^v1/Pod (\S+): \["(.*?)"\] Message: (".*")`)

func assertSameViolations(b *testing.B, report *result.Check, gator command) {
	b.Helper()
	var actual, expected []string
	for _, result := range report.Results {
		for _, violation := range result.Violations {
			if result.Kind == "Pod" {
				actual = append(actual, fmt.Sprintf("%s/%s %s %q", result.Namespace, result.Name, violation.Constraint, violation.Message))
			}
		}
	}
	out := gator.runForOutput(b)
	for _, found := range gatorViolation.FindAllSubmatch(out, -1) {
		expected = append(expected, fmt.Sprintf("%s %s %s", found[1], found[2], found[3]))
	}
	slices.Sort(actual)
	slices.Sort(expected)
	if !slices.Equal(actual, expected) {
		b.Fatalf("the violations differ (-gator +tenantgate):\n%.4000s", cmp.Diff(expected, actual))
	}
	b.Logf("both found the same %d violations", len(actual))
}
