package acceptance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestAgreesWithGatorOnGatekeepersSuites(t *testing.T) {
	t.Parallel()
	assertAgreesWithGator(t, testutil.GatekeeperPath(t, "test/gator/verify"))
}

// assertAgreesWithGator compares the verdicts on the suites in directory with gator's. It repeats the comparison with the
// assertions inverted, to detect a runner that passes everything.
func assertAgreesWithGator(t *testing.T, directory string) {
	t.Helper()
	tenantgate, invertedDirectory := buildBinary(t), t.TempDir()
	if err := os.CopyFS(invertedDirectory, os.DirFS(directory)); err != nil {
		t.Fatal(err)
	}
	inverter := strings.NewReplacer("violations: yes", "violations: no", "violations: no", "violations: yes", "violations: 1", "violations: 2")
	for _, file := range runTestCommand(t, tenantgate, invertedDirectory).Files {
		writeFile(t, file.Path, inverter.Replace(readFile(t, file.Path)))
	}
	for directory, expected := range map[string]string{directory: "PASS", invertedDirectory: "FAIL"} {
		report := runTestCommand(t, tenantgate, directory)
		var actualVerdicts []string
		for _, file := range report.Files {
			for _, result := range file.Cases {
				actualVerdicts = append(actualVerdicts, strings.ToUpper(string(result.Status))+" "+result.Name)
			}
		}
		gatorVerdicts := listGatorVerdicts(t, directory)
		if diff := cmp.Diff(gatorVerdicts, actualVerdicts); diff != "" {
			t.Errorf("-gator +tenantgate:\n%s", diff)
		}
		if !slices.ContainsFunc(gatorVerdicts, func(verdict string) bool { return strings.HasPrefix(verdict, expected) }) {
			t.Errorf("gator gave no %s", expected)
		}
		t.Logf("%d suites: both passed %d cases and failed %d", len(report.Files), report.Summary.Passed, report.Summary.Failed)
	}
}

func runTestCommand(t *testing.T, tenantgate, directory string, flags ...string) (report result.Test) {
	t.Helper()
	actual := runCommand(t, "", slices.Concat([]string{tenantgate, "test", "-o", "json", filepath.Join(directory, "...")}, flags)...)
	if err := json.Unmarshal([]byte(actual.stdout), &report); err != nil {
		t.Fatalf("%v\n%s", err, actual.stderr)
	}
	return report
}

var gatorLine = regexp.MustCompile(`(?m)^( *)(?:=== (RUN|SKIP) +|--- (PASS|FAIL): )([^\t\n]*)`)

// listGatorVerdicts parses the output of `gator verify -v`, which indents each case under its test.
func listGatorVerdicts(t *testing.T, directory string) (verdicts []string) {
	t.Helper()
	testName, caseCount := "", 0
	output := runCommand(t, "", testutil.GatorPath(t), "verify", "-v", directory+"/...").stdout
	for _, line := range gatorLine.FindAllStringSubmatch(output, -1) {
		switch isCase, status, name := line[1] != "", line[2]+line[3], line[4]; {
		case status == "RUN" && !isCase:
			testName, caseCount = name, 0
		case status != "RUN" && isCase:
			verdicts, caseCount = append(verdicts, status+" "+testName+"/"+name), caseCount+1
		case status != "RUN" && caseCount == 0:
			verdicts = append(verdicts, status+" "+name)
		}
	}
	return verdicts
}
