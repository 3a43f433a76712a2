// Package result defines the data that the commands report. It imports no other internal package.
package result

// Status is the result of the status command. Its JSON form is a public contract.
type Status struct {
	Protected bool `json:"protected"`
	// Packs names the packs that were inspected.
	Packs    []string  `json:"packs"`
	Problems []Finding `json:"faults"`
	// Notes are informational, and do not affect Protected.
	Notes      []Finding   `json:"notes"`
	Exceptions []Exception `json:"exceptions,omitempty"`
}

// Finding is a problem of one subject, such as an object or a namespace, with its remediation.
type Finding struct {
	Subject     string `json:"subject"`
	Problem     string `json:"problem"`
	Remediation string `json:"remedy,omitempty"`
}

func (f Finding) Error() string { return f.Subject + ": " + f.Problem + " " + f.Remediation }

// NewFinding returns a Finding with the given fields. remediation may be empty.
func NewFinding(subject, problem, remediation string) Finding {
	return Finding{subject, problem, remediation}
}

// AddProblem appends a finding to s.Problems.
func (s *Status) AddProblem(subject, problem, remediation string) {
	s.Problems = append(s.Problems, Finding{subject, problem, remediation})
}

// AddNote appends a finding to s.Notes.
func (s *Status) AddNote(subject, problem, remediation string) {
	s.Notes = append(s.Notes, Finding{subject, problem, remediation})
}

// InstallPlan describes the effect of an install or an uninstall.
type InstallPlan struct {
	// Changes lists the permanent changes in order, as in "create ConfigMap example".
	Changes []string
	// Kept lists the managed objects that are no longer desired but are not deleted, each with the reason.
	Kept []string
	// Blockers lists the breaking changes. A plan that has any is executed only with --force.
	Blockers []Finding
}
