//go:build library

package acceptance

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestLibrarySuitesAgreeWithGator(t *testing.T) {
	assertAgreesWithGator(t, filepath.Join(testutil.LibraryPath(t), "library"))
}

func TestLibrarySuitesPassWithBothEngines(t *testing.T) {
	summary := runTestCommand(t, buildBinary(t), filepath.Join(testutil.LibraryPath(t), "library"), "--engine", "all").Summary
	if summary.Passed == 0 || summary.Failed+summary.Errors > 0 {
		t.Errorf("%+v", summary)
	}
}

// Counting the test rules in the source verifies that none was skipped.
func TestLibraryUnitTestsPass(t *testing.T) {
	source := filepath.Join(testutil.LibraryPath(t), "src")
	files, _ := filepath.Glob(filepath.Join(source, "*/*/*.rego"))
	expectedCount := 0
	for _, file := range files {
		expectedCount += len(regexp.MustCompile(`(?m)^test_`).FindAllString(readFile(t, file), -1))
	}
	summary := runTestCommand(t, buildBinary(t), source).Summary
	if summary.Passed != expectedCount || summary.Failed+summary.Errors > 0 {
		t.Errorf("expected %d passing tests, got %+v", expectedCount, summary)
	}
	t.Logf("%d unit tests passed", summary.Passed)
}
