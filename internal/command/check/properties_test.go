package check_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/command/check"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/result"
)

// The built-in library is slow to load, so only the first of the seeds runs it too.
const seedCount = 12

// generateDocuments returns objects whose verdicts depend on each other through the policies in testdata and through
// the built-in library. With allowDuplicates, some are different definitions of one object.
func generateDocuments(random *rand.Rand, allowDuplicates bool) []string {
	pickRandom := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var documents []string
	addNamespace := func(name string) {
		labels := pickRandom("", "tier: strict", "pod-security.kubernetes.io/enforce: privileged",
			`actions-gateway.github.com/tenant: "true"`)
		text := "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}"
		documents = append(documents, fmt.Sprintf(text, name, labels))
	}
	for _, name := range []string{"a", "b", "c"} {
		addNamespace(name)
	}
	if allowDuplicates {
		addNamespace(pickRandom("a", "b", "c"))
	}
	for i := range 24 {
		if allowDuplicates && random.IntN(3) == 0 {
			i = random.IntN(2)
		}
		name := pickRandom(fmt.Sprintf("name: n%d", i), fmt.Sprintf("name: n%d", i), "generateName: g-")
		metadata := fmt.Sprintf("metadata: {%s, namespace: %s}", name, pickRandom("a", "b", "c"))
		podSpec := fmt.Sprintf("{containers: [{name: app, image: app%d}]%s}", random.IntN(12),
			pickRandom("", "", ", hostNetwork: true", ", tolerations: [{operator: Exists}]"))
		documents = append(documents, pickRandom(
			fmt.Sprintf("apiVersion: v1\nkind: Service\n%s\nspec: {ports: [{port: %d}]}", metadata, 80+random.IntN(5)),
			fmt.Sprintf("apiVersion: v1\nkind: Pod\n%s\nspec: %s", metadata, podSpec),
			fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\n%s\nspec: {selector: {matchLabels: {app: a}}, "+
				"template: {metadata: {labels: {app: a}}, spec: %s}}", metadata, podSpec),
		))
	}
	return documents
}

// newJob returns a job with the policies in testdata.
func newJob(t *testing.T) check.Job {
	t.Helper()
	policies, err := manifest.Read([]string{"testdata/policies.yaml"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return check.Job{
		Policies: policies.Objects, Settings: packs.Catalog().DefaultSettings(),
		Encode: (*manifest.Object).YAML,
	}
}

// runFiles writes each of files, which holds documents, and checks them all. It returns the report, and the document
// that starts at each origin.
func runFiles(t *testing.T, job check.Job, files [][]string) (*result.Check, map[string]string) {
	t.Helper()
	directory, documentsByOrigin := t.TempDir(), map[string]string{}
	var entries []manifest.Entry
	for i, documents := range files {
		path, line := filepath.Join(directory, fmt.Sprintf("%d.yaml", i)), 1
		if err := os.WriteFile(path, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, document := range documents {
			documentsByOrigin[fmt.Sprint(path, line)] = document
			line += strings.Count(document, "\n") + 2
		}
		for _, part := range manifest.ReadParts(fileutil.File{Path: path}, nil, kube.HasPodSpec) {
			if part.Err != nil {
				t.Fatal(part.Err)
			}
			entries = append(entries, part.Entries...)
		}
	}
	return job.Run(t.Context(), []check.ObjectSet{{Objects: entries}}), documentsByOrigin
}

// listVerdicts returns a sorted line for each result, with its document in place of its file and line. An object
// with an error has no line.
func listVerdicts(report *result.Check, documentsByOrigin map[string]string) []string {
	var verdicts []string
	for _, result := range report.Results {
		document := documentsByOrigin[fmt.Sprint(result.File, result.Line)]
		verdict := fmt.Sprint(document, result.Title(), result.Allowed, result.Violations, result.Patch)
		verdicts = append(verdicts, verdict)
	}
	slices.Sort(verdicts)
	return verdicts
}

func TestReorderingChangesNoVerdict(t *testing.T) {
	job := newJob(t)
	var deniedCount, errorCount int
	for seed := range uint64(seedCount) {
		job.WithLibrary = seed == 0
		random := rand.New(rand.NewPCG(seed, 0))
		documents := generateDocuments(random, true)
		report, origins := runFiles(t, job, [][]string{documents})
		expected := listVerdicts(report, origins)
		deniedCount += report.Summary.Denied
		errorCount += len(report.Errors)
		for _, notice := range report.Errors {
			if !strings.Contains(notice.Reason, "depends on which definition") {
				t.Fatalf("seed %d: unexpected error: %v", seed, notice)
			}
		}
		random.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
		actual := listVerdicts(runFiles(t, job, slices.Collect(slices.Chunk(documents, 1+random.IntN(9)))))
		if difference := cmp.Diff(expected, actual); difference != "" {
			t.Errorf("seed %d: the verdicts changed:\n%s", seed, difference)
		}
	}
	if deniedCount == 0 || errorCount == 0 {
		t.Errorf("the inputs gave %d denials and %d errors, expected some of each", deniedCount, errorCount)
	}
}

func TestYAMLOutputIsAdmittedUnchanged(t *testing.T) {
	job := newJob(t)
	var mutatedCount int
	for seed := range uint64(seedCount) {
		job.WithLibrary = seed == 0
		documents := generateDocuments(rand.New(rand.NewPCG(seed, 1)), false)
		first, _ := runFiles(t, job, [][]string{documents})
		if err := first.Err(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		mutatedCount += first.Summary.Mutated
		var output []string
		for _, result := range first.Results {
			if result.Encoded != nil {
				output = append(output, strings.TrimSpace(string(result.Encoded)))
			}
		}
		second, _ := runFiles(t, job, [][]string{output})
		if err := second.Err(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// A workload's Pod is no part of the output.
		results := slices.DeleteFunc(second.Results, func(result result.Object) bool { return result.Via != "" })
		if len(results) != len(output) {
			t.Errorf("seed %d: got %d results for %d objects", seed, len(results), len(output))
		}
		for _, result := range results {
			if !result.Allowed || len(result.Patch) > 0 {
				t.Errorf("seed %d: %s: violations %v, patch %v", seed, result.Title(), result.Violations, result.Patch)
			}
		}
	}
	if mutatedCount == 0 {
		t.Error("no input was mutated")
	}
}
