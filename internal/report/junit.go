package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Time    string        `xml:"time,attr,omitempty"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *struct{}     `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func newJUnitProblem(lines []string) *junitProblem {
	text := escapeLines(strings.Join(lines, "\n"))
	firstLine, _, _ := strings.Cut(text, "\n")
	return &junitProblem{Message: firstLine, Text: text}
}

// addCase appends c to the last suite, or to a new suite if c is from another file.
func (s *junitSuites) addCase(c junitCase) {
	c.Name, c.File, c.Output = EscapeControlCharacters(c.Name), EscapeControlCharacters(c.File), escapeLines(c.Output)
	c.Class = cmp.Or(c.File, "cluster")
	if len(s.Suites) == 0 || s.Suites[len(s.Suites)-1].Name != c.Class {
		s.Suites = append(s.Suites, &junitSuite{Name: c.Class})
	}
	suite := s.Suites[len(s.Suites)-1]
	suite.Cases = append(suite.Cases, c)
	if c.Skipped != nil {
		suite.Skipped++
	}
	for _, counts := range []*junitCounts{&s.junitCounts, &suite.junitCounts} {
		counts.Tests++
		if c.Failure != nil {
			counts.Failures++
		}
		if c.Error != nil {
			counts.Errors++
		}
	}
}

func (s *junitSuites) writeDocument(w io.Writer, omissions result.Omissions) error {
	for _, notice := range omissions.Errors {
		s.addCase(junitCase{Name: "not evaluated", File: notice.File, Line: notice.Line, Error: newJUnitProblem([]string{notice.Reason})})
	}
	for _, skip := range omissions.Skipped {
		if !skip.IsRoutine() {
			s.addCase(junitCase{Name: "skipped", File: skip.File, Line: skip.Line, Skipped: &struct{}{}, Output: skip.Reason})
		}
	}
	document, err := xml.MarshalIndent(s, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the report as JUnit XML: %w", err)
	}
	_, err = io.WriteString(w, xml.Header+string(document)+"\n")
	return err
}

func writeCheckJUnit(w io.Writer, report *result.Check, options Options) error {
	var suites junitSuites
	for _, object := range report.Results {
		c := junitCase{Name: object.Title(), File: object.File, Line: object.Line}
		lines := make([]string, len(object.Violations))
		for i, violation := range object.Violations {
			lines[i] = violation.String()
		}
		if !object.Allowed || object.HasViolation(result.EngineMismatch) || options.FailOnWarn && object.HasViolation(result.Warn) {
			c.Failure = newJUnitProblem(lines)
		} else {
			c.Output = strings.Join(lines, "\n")
		}
		suites.addCase(c)
	}
	return suites.writeDocument(w, report.Omissions)
}

func writeTestJUnit(w io.Writer, report *result.Test, _ Options) error {
	var suites junitSuites
	for _, file := range report.Files {
		for _, testCase := range file.Cases {
			c := junitCase{
				Name: testCase.Name, File: file.Path, Line: testCase.Line,
				Time: strconv.FormatFloat(testCase.Seconds, 'f', 3, 64), Output: strings.Join(testCase.Prints, "\n"),
			}
			switch testCase.Status {
			case result.Failed:
				c.Failure = newJUnitProblem(testCase.Failures)
			case result.Errored:
				c.Error = newJUnitProblem(testCase.Failures)
			case result.Skipped:
				c.Skipped = &struct{}{}
			case result.Passed:
			}
			suites.addCase(c)
		}
	}
	return suites.writeDocument(w, report.Omissions)
}
