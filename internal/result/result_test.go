package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
)

type fileError struct{ error }

func (e fileError) ToNotice() Notice { return Notice{File: "a.yaml", Line: 3, Reason: e.Error()} }

func TestNewNoticeKeepsLocation(t *testing.T) {
	cause := errors.New("invalid")
	for expected, err := range map[string]error{"invalid": cause, "a.yaml:3: invalid": fmt.Errorf("reading: %w", fileError{cause})} {
		if actual := NewNotice(err).Error(); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func TestOmissionsAddRemovesDuplicates(t *testing.T) {
	var omissions Omissions
	if err := omissions.Err(); err != nil {
		t.Errorf("empty omissions have the error %v", err)
	}
	first, second := Notice{File: "a", Reason: "x"}, Notice{Reason: "y"}
	omissions.Add(Omissions{Errors: []Notice{first}})
	omissions.Add(Omissions{Errors: []Notice{second, first}})
	if !slices.Equal(omissions.Errors, []Notice{first, second}) || omissions.Err().Error() != "a: x\ny" {
		t.Errorf("got %v", omissions.Errors)
	}
}

func TestChangeFormats(t *testing.T) {
	for _, test := range []struct {
		change                     Change
		expectedText, expectedJSON string
	}{
		{Change{Op: "add", Path: "/a/0"}, "a[0] = null", `{"op":"add","path":"/a/0","value":null}`},
		{Change{Op: "remove", Path: "/a/b~1c"}, `a["b/c"] is removed`, `{"op":"remove","path":"/a/b~1c"}`},
		{Change{Op: "replace", Path: "/a", Value: 2, Old: "<"}, `a = 2 (was "<")`, `{"op":"replace","path":"/a","value":2}`},
	} {
		encoded, err := json.Marshal(test.change)
		if err != nil || string(encoded) != test.expectedJSON || test.change.String() != test.expectedText {
			t.Errorf("got %q, %s and the error %v, expected %q and %s", test.change, encoded, err, test.expectedText, test.expectedJSON)
		}
	}
}

func TestGetCounterSelectsFieldOfEffect(t *testing.T) {
	var summary DiffSummary
	for effect, field := range map[Effect]*int{
		NewlyDenied: &summary.Denied, NewlyAdmitted: &summary.Admitted, OtherViolations: &summary.Violations, OtherMutations: &summary.Mutations,
	} {
		if summary.GetCounter(effect) != field {
			t.Errorf("%s selects the wrong field", effect)
		}
	}
}

func TestNewTestCountsCasesByStatus(t *testing.T) {
	report := NewTest([]TestFile{
		{Cases: []Case{{Status: Passed}, {Status: Failed, Failures: []string{"failure"}}}},
		{Cases: []Case{{Status: Passed}, {Status: Skipped}, {Status: Errored, Failures: []string{"error"}}}},
	})
	if s := report.Summary; s.Passed != 2 || s.Failed != 1 || s.Skipped != 1 || s.Errors != 1 || report.FindFirstError() != "error" {
		t.Errorf("got %+v and the first error %q", s, report.FindFirstError())
	}
}
