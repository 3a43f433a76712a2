package report_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

// forEachUnsafeText calls test with random strings made of the sequences that an output format could interpret.
func forEachUnsafeText(t *testing.T, test func(text string)) {
	t.Helper()
	source := sample.New(1, 1, 1)
	for range 300 {
		test("x" + source.Text(1, 6, `"`, "'", "\n", "\r", "::", "\n::error::", "\x1b[2J", "\u009b", "\u202e", "%0A", "%", ",", ":",
			"<a>", "]]>", "&amp;", "##[error]", " #", "\n---\n", "\t", "é", "yes", `\`, "?"))
	}
}

func newDeniedCheck(text string) *result.Check {
	return &result.Check{
		Results: []result.Object{{
			File: text, Line: 3, Kind: "Pod", Namespace: "shop", Name: text,
			Patch:      []result.Change{{Op: "add", Path: "/" + text, Value: text}},
			Violations: []result.Violation{{Kind: "K", Constraint: "c", Action: result.Deny, Message: text}},
		}},
		Summary: result.Summary{Objects: 1, Denied: 1},
	}
}

func formatReport[R any](t *testing.T, format report.Format[R], r R, options report.Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := format(&out, r, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// controlSequence matches the sequences that a terminal or GitHub's runner interprets.
var controlSequence = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x{80}-\x{9f}\x{202e}]|(?m:^\s*::)|##\[`)

func TestTextFormatEscapesControlSequences(t *testing.T) {
	forEachUnsafeText(t, func(text string) {
		out := formatReport(t, report.WriteCheckText, newDeniedCheck(text), report.Options{})
		if controlSequence.MatchString(out) || strings.Count(out, "\n") != 4 {
			t.Fatalf("%q", out)
		}
		failed := result.Case{Name: text, Status: result.Failed, Failures: []string{text}, Prints: []string{text}}
		tested := &result.Test{Files: []result.TestFile{{Path: text, Cases: []result.Case{failed}}}}
		out = formatReport(t, report.WriteTestText, tested, report.Options{})
		if controlSequence.MatchString(out) {
			t.Fatalf("%q", out)
		}
	})
}

func TestColorOptionAddsEscapeCodes(t *testing.T) {
	out := formatReport(t, report.WriteCheckText, newDeniedCheck("a"), report.Options{Color: true})
	if !strings.HasPrefix(out, "\x1b[31ma:3: ") {
		t.Errorf("%q", out)
	}
}

func TestAnnotationIsOneWorkflowCommand(t *testing.T) {
	annotation := regexp.MustCompile(`\A::error file=([^:,]*),line=3,title=K/c::(.*)\n1 object: .*\n\z`)
	forEachUnsafeText(t, func(text string) {
		out := formatReport(t, report.CheckFormats["github"], newDeniedCheck(text), report.Options{})
		parts := annotation.FindStringSubmatch(out)
		if parts == nil || strings.ContainsAny(out, "\r\x1b") {
			t.Fatalf("%q", out)
		}
		file, err := url.PathUnescape(parts[1])
		if err != nil || file != text && !strings.ContainsAny(text, "\t\x1b\u009b\u202e") && !strings.Contains(text, "##[") {
			t.Fatalf("the file %q became %q: %v", text, file, err)
		}
	})
}

func TestSARIFValidates(t *testing.T) {
	// The only raw string in schema.go is the official SARIF schema.
	module := testutil.RunGo(t, "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif")
	source, err := os.ReadFile(filepath.Join(module, "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	schema := gojsonschema.NewStringLoader(strings.Split(string(source), "`")[1])
	validateSARIF := func(r *result.Check) *sarif.Report {
		out := formatReport(t, report.CheckFormats["sarif"], r, report.Options{Version: "v1"})
		if result, err := gojsonschema.Validate(schema, gojsonschema.NewStringLoader(out)); err != nil || !result.Valid() {
			t.Fatalf("%v %v\n%s", err, result, out)
		}
		log, err := sarif.FromString(out)
		if err != nil {
			t.Fatal(err)
		}
		return log
	}
	validateSARIF(&result.Check{})
	for _, text := range []string{"app.yaml", "a b/c:d#e?.yaml", "\"\n::"} {
		result := validateSARIF(newDeniedCheck(text)).Runs[0].Results[0]
		uri, err := url.Parse(*result.Locations[0].PhysicalLocation.ArtifactLocation.URI)
		if err != nil || path.Clean(uri.Path) != text || !strings.HasSuffix(*result.Message.Text, text) || result.Level != "error" {
			t.Errorf("%q became %v and %q: %v", text, uri, *result.Message.Text, err)
		}
	}
}

func TestEverySARIFResultHasAFileAndALine(t *testing.T) {
	for _, file := range []string{"", "cluster", "<stdin>", "/dev/fd/63", "/outside/the/checkout.yaml"} {
		r := newDeniedCheck(file)
		r.Results[0].Line = 0
		log, err := sarif.FromString(formatReport(t, report.CheckFormats["sarif"], r, report.Options{Checkout: t.TempDir(), Workflow: "ci.yml"}))
		if err != nil {
			t.Fatal(err)
		}
		location := log.Runs[0].Results[0].Locations[0].PhysicalLocation
		if *location.ArtifactLocation.URI != "ci.yml" || *location.Region.StartLine != 1 {
			t.Errorf("%q is at %s:%d", file, *location.ArtifactLocation.URI, *location.Region.StartLine)
		}
	}
}

func TestNoFormatContainsControlCharacters(t *testing.T) {
	control := regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x{9f}\x{202e}]`)
	forEachUnsafeText(t, func(text string) {
		r := newDeniedCheck(text)
		r.Results[0].Encoded, _ = manifest.New(map[string]any{text: text}).YAML()
		r.Errors = []result.Notice{{File: text, Reason: text}}
		r.Skipped = r.Errors
		for name, format := range report.CheckFormats {
			if out := formatReport(t, format, r, report.Options{}); control.MatchString(out) {
				t.Fatalf("%s: %q", name, out)
			}
		}
	})
}

func TestJUnitIsValidXML(t *testing.T) {
	type document struct {
		Failures int      `xml:"failures,attr"`
		Messages []string `xml:"testsuite>testcase>failure"`
	}
	parseJUnit := func(r *result.Check, options report.Options) (actual document) {
		if err := xml.Unmarshal([]byte(formatReport(t, report.CheckFormats["junit"], r, options)), &actual); err != nil {
			t.Fatal(err)
		}
		return actual
	}
	forEachUnsafeText(t, func(text string) {
		escaped := report.EscapeControlCharacters(strings.ReplaceAll(text, "\n", "⏎"))
		expected := document{1, []string{"deny K/c: " + strings.ReplaceAll(escaped, "⏎", "\n")}}
		if diff := cmp.Diff(expected, parseJUnit(newDeniedCheck(text), report.Options{})); diff != "" {
			t.Fatal(diff)
		}
	})
	warned := newDeniedCheck("a")
	warned.Results[0].Allowed, warned.Results[0].Violations[0].Action = true, result.Warn
	byDefault, withFailOnWarn := parseJUnit(warned, report.Options{}), parseJUnit(warned, report.Options{FailOnWarn: true})
	if byDefault.Failures != 0 || withFailOnWarn.Failures != 1 {
		t.Errorf("a warning gives %d failures, and %d with FailOnWarn", byDefault.Failures, withFailOnWarn.Failures)
	}
}

func TestYAMLAndJSONRoundTrip(t *testing.T) {
	forEachUnsafeText(t, func(text string) {
		object := manifest.New(map[string]any{"kind": "Pod", text: []any{text, text[1:], "007", "on", "1e3", int64(1)}})
		encoded, err := object.YAML()
		if err != nil {
			t.Fatal(err)
		}
		r := &result.Check{Results: []result.Object{{Name: text, Allowed: true, Encoded: encoded}}}
		documents, err := manifest.Parse("out", []byte(formatReport(t, report.CheckFormats["yaml"], r, report.Options{})), manifest.Kubectl)
		if err != nil || len(documents) != 1 || !cmp.Equal(documents[0].Value, object.Object) {
			t.Fatalf("%q became %v: %v", text, documents, err)
		}
		var decoded result.Check
		err = json.Unmarshal([]byte(formatReport(t, report.CheckFormats["json"], r, report.Options{})), &decoded)
		if err != nil || decoded.Results[0].Name != text {
			t.Fatalf("%q became %v: %v", text, decoded, err)
		}
	})
}
