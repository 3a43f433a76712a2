package result

import "slices"

// Check is the result of the check command. Its JSON form is a public contract.
type Check struct {
	Results []Object `json:"results"`
	Summary Summary  `json:"summary"`
	// Exceptions lists the exceptions in the settings that are Expired or Expiring.
	Exceptions []Exception `json:"exceptions,omitempty"`
	Omissions
}

// Object is the admission result of one object.
type Object struct {
	File       string `json:"file,omitempty"`
	Line       int    `json:"line,omitempty"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Overlay is the directory of the kustomization that produced the object.
	Overlay string `json:"overlay,omitempty"`
	// Via is the workload that would create this Pod.
	Via        string      `json:"via,omitempty"`
	Allowed    bool        `json:"allowed"`
	SkipReason string      `json:"exempt,omitempty"`
	Patch      []Change    `json:"patch,omitempty"`
	Violations []Violation `json:"violations,omitempty"`
	// Excepted lists the violations that an exception suppressed.
	Excepted []Violation `json:"excepted,omitempty"`
	Steps    []Step      `json:"explanation,omitempty"`
	Prints   []string    `json:"prints,omitempty"`

	// NoPolicy is set when no constraint matched the object, and no mutator changed it.
	NoPolicy bool `json:"matchedNoPolicy,omitempty"`
	// PolicyMatched is true if a validating policy evaluated the object or a mutator changed it. Unlike NoPolicy,
	// it does not depend on the API server's own findings.
	PolicyMatched bool `json:"-"`

	// Encoded is the admitted object after mutation, if requested. It is nil for a workload's Pod and for a DELETE.
	Encoded []byte `json:"-"`
	// IsStored is true if the object has a uid, which means that it was read from a cluster.
	IsStored bool `json:"-"`
}

// Summary counts the results of a check.
type Summary struct {
	Objects  int `json:"objects"`
	Denied   int `json:"denied"`
	Warned   int `json:"warned"`
	Mutated  int `json:"mutated"`
	Excepted int `json:"excepted,omitempty"`
	NoPolicy int `json:"matchedNoPolicy,omitempty"`
	// Differing counts the objects on which a template's Rego and CEL disagree, when both were run.
	Differing int `json:"differing,omitempty"`
	// SkippedFiles counts the files that were found in a directory and contain no Kubernetes object.
	SkippedFiles int `json:"skippedFiles,omitempty"`
	// Unmatched are the user's constraints that matched no object.
	Unmatched []string `json:"unmatched,omitempty"`
	// Ignored names each supplied policy that did not run, with the reason.
	Ignored []string `json:"ignored,omitempty"`
	// Notes explain why the policies may have matched no object.
	Notes []string `json:"notes,omitempty"`
}

// AddResult appends object to c.Results and counts it in c.Summary.
func (c *Check) AddResult(object Object) {
	c.Results = append(c.Results, object)
	c.Summary.Objects++
	c.Summary.Mutated += min(len(object.Patch), 1)
	c.Summary.Excepted += min(len(object.Excepted), 1)
	if !object.Allowed {
		c.Summary.Denied++
	}
	if object.HasViolation(Warn) {
		c.Summary.Warned++
	}
	if object.HasViolation(EngineMismatch) {
		c.Summary.Differing++
	}
	if object.NoPolicy {
		c.Summary.NoPolicy++
	}
}

// HasViolation reports whether r has a violation with action, such as Warn or EngineMismatch.
func (r Object) HasViolation(action string) bool {
	return slices.ContainsFunc(r.Violations, func(v Violation) bool { return v.Action == action })
}

// Title names the object in a report, as in "Pod tenant-a/web via Deployment/web".
func (r Object) Title() string {
	title := r.Kind + " " + r.Name
	if r.Namespace != "" {
		title = r.Kind + " " + r.Namespace + "/" + r.Name
	}
	if r.Via != "" {
		title += " via " + r.Via
	}
	if r.Overlay != "" {
		title += " in " + r.Overlay
	}
	return title
}
