package lint

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Each file of an archive is linted alone. A line that must have a finding ends
// in "# expect rule: part of the message", and no other line may have one.
func TestRules(t *testing.T) {
	archives, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range archives {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar")+"/"+file.Name, func(t *testing.T) {
				findings := Run(t.Context(), parseObjects(t, string(file.Data))).Findings
				for i, line := range strings.Split(string(file.Data), "\n") {
					_, expected, isExpected := strings.Cut(line, "# expect ")
					rule, message, _ := strings.Cut(expected, ": ")
					index := slices.IndexFunc(findings, func(f result.LintFinding) bool {
						return f.Line == i+1 && f.Rule == rule && strings.Contains(f.Message, message)
					})
					if index >= 0 {
						findings = slices.Delete(findings, index, index+1)
					} else if isExpected {
						t.Errorf("line %d lacks the finding %s", i+1, expected)
					}
				}
				for _, finding := range findings {
					t.Errorf("unexpected finding: %+v", finding)
				}
			})
		}
	}
}

func TestLibraryHasNoFindings(t *testing.T) {
	for _, mode := range []string{"static", "lookup"} {
		t.Run(mode, func(t *testing.T) {
			report := Run(t.Context(), buildLibrary(t, mode, 3))
			if report.Policies < 2*len(packs.Catalog().Policies()) || len(report.Findings) > 0 {
				t.Errorf("linted %d policies and found %+v", report.Policies, report.Findings)
			}
		})
	}
}

func BenchmarkLibraryOf1000Pools(b *testing.B) {
	objects := buildLibrary(b, "static", 1000)
	for b.Loop() {
		Run(b.Context(), objects)
	}
}

func buildLibrary(tb testing.TB, mode string, poolCount int) []*manifest.Object {
	tb.Helper()
	var names []any
	for i := range poolCount {
		names = append(names, fmt.Sprint("pool-", i))
	}
	document := manifest.Document{Value: map[string]any{"placement": map[string]any{"mode": mode, "pools": names}}}
	settings, err := packs.Catalog().ParseSettings(document)
	if err != nil {
		tb.Fatal(err)
	}
	library, err := pack.Build(settings, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return library.Objects()
}

func parseObjects(t *testing.T, stream string) []*manifest.Object {
	t.Helper()
	input, err := manifest.Read([]string{fileutil.Stdin}, strings.NewReader(stream))
	if err != nil {
		t.Fatal(err)
	}
	return input.Objects
}
