package result

import "fmt"

// CaseStatus is the final status of a test case.
type CaseStatus string

// The values of CaseStatus. Errored means that the case could not run.
const (
	Passed  CaseStatus = "pass"
	Failed  CaseStatus = "fail"
	Errored CaseStatus = "error"
	Skipped CaseStatus = "skip"
)

// Test is the result of the test command. Its JSON form is a public contract.
type Test struct {
	Files    []TestFile  `json:"files"`
	Summary  TestSummary `json:"summary"`
	Coverage *Coverage   `json:"coverage,omitempty"`
	Updates  []Update    `json:"updates,omitempty"`
	Omissions
}

// TestFile holds the results of the cases in one file.
type TestFile struct {
	Path  string `json:"file"`
	Cases []Case `json:"cases"`
}

// Case is the result of one test case.
type Case struct {
	Name     string     `json:"name"`
	Line     int        `json:"line"`
	Status   CaseStatus `json:"status"`
	Failures []string   `json:"failures,omitempty"`
	Steps    []Step     `json:"explanation,omitempty"`
	Prints   []string   `json:"prints,omitempty"`
	Seconds  float64    `json:"seconds"`
}

// Failf appends a formatted message to r.Failures.
func (r *Case) Failf(format string, args ...any) {
	r.Failures = append(r.Failures, fmt.Sprintf(format, args...))
}

// TestSummary counts test cases by status.
type TestSummary struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errors  int `json:"errors"`
	Skipped int `json:"skipped"`
	// Unmatched are the user's constraints that matched no case's object.
	Unmatched []string `json:"unmatched,omitempty"`
	// Ignored names each supplied policy that did not run, with the reason.
	Ignored []string `json:"ignored,omitempty"`
}

// Summary counts the file's cases.
func (f TestFile) Summary() TestSummary {
	var summary TestSummary
	summary.countCases(f.Cases)
	return summary
}

func (s *TestSummary) countCases(cases []Case) {
	counters := map[CaseStatus]*int{Passed: &s.Passed, Failed: &s.Failed, Errored: &s.Errors, Skipped: &s.Skipped}
	for _, testCase := range cases {
		*counters[testCase.Status]++
	}
}

// NewTest returns a Test for files, with its Summary computed.
func NewTest(files []TestFile) *Test {
	report := &Test{Files: files}
	for _, file := range files {
		report.Summary.countCases(file.Cases)
	}
	return report
}

// FindFirstError returns the message of the first Errored case, or "" if there is none.
func (r *Test) FindFirstError() string {
	for _, file := range r.Files {
		for _, testCase := range file.Cases {
			if testCase.Status == Errored {
				return testCase.Failures[0]
			}
		}
	}
	return ""
}

// Coverage reports which Rego lines and policies the cases exercised.
type Coverage struct {
	// Percent counts each line of Rego, each constraint and each mutator as one.
	Percent      float64        `json:"percent"`
	Lines        int            `json:"lines"`
	CoveredLines int            `json:"coveredLines"`
	Rules        int            `json:"rules"`
	Files        []FileCoverage `json:"files"`
	NeverFired   []UnfiredRule  `json:"neverFired,omitempty"`
	// Unreadable lists the files that may contain a policy and do not parse. Each counts as one uncovered item.
	Unreadable []Notice `json:"unreadable,omitempty"`
}

// FileCoverage is the line coverage of one source file.
type FileCoverage struct {
	Path      string `json:"file"`
	Lines     int    `json:"lines"`
	Uncovered []int  `json:"uncovered,omitempty"`
}

// UnfiredRule is a constraint that found no violation, or a mutator that changed nothing.
type UnfiredRule struct {
	Name
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// NotLoaded is true if no test that ran loads the policy.
	NotLoaded bool `json:"notLoaded,omitempty"`
}

// Update is the text of a case's expect, before and after it was rewritten.
type Update struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}
