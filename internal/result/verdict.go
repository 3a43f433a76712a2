package result

import (
	"cmp"
	"encoding/json"
	"strings"
)

// Enforcement actions.
const (
	Deny   = "deny"
	Warn   = "warn"
	DryRun = "dryrun"
)

// EngineMismatch replaces the action of a violation that only one of a template's two engines reports.
const EngineMismatch = "differ"

// Name identifies a constraint or a mutator.
type Name struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (n Name) String() string { return n.Kind + "/" + n.Name }

// Compare orders names by kind, then name.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Kind, other.Kind), cmp.Compare(n.Name, other.Name))
}

// Violation is one finding of one constraint.
type Violation struct {
	Kind       string `json:"kind"`
	Constraint string `json:"constraint"`
	Action     string `json:"action"`
	Message    string `json:"message"`
	Details    any    `json:"details,omitempty"`
	// Causes are the mutators that made the object Invalid.
	Causes []Name `json:"causes,omitempty"`
	// IsError marks an evaluation that failed, which Gatekeeper reports as a violation.
	IsError bool `json:"-"`
	// Original is the violation before redaction, or nil if nothing was redacted.
	Original *Violation `json:"-"`
}

// Unredacted returns v with any Secret value restored. It is for comparisons, and must not be printed.
func (v Violation) Unredacted() Violation {
	if v.Original != nil {
		v.Message, v.Details, v.Original = v.Original.Message, v.Original.Details, nil
	}
	return v
}

func (v Violation) String() string {
	return v.Action + " " + v.Kind + "/" + v.Constraint + ": " + v.Message
}

// Change is one operation of a JSON patch.
type Change struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
	// Old is the value that was replaced.
	Old any `json:"-"`
	// Original is the change before redaction, or nil if nothing was redacted.
	Original *Change `json:"-"`
}

// Unredacted returns c with any Secret value restored. It is for comparisons, and must not be printed.
func (c Change) Unredacted() Change { return *cmp.Or(c.Original, &c) }

// SplitPath returns the unescaped segments of Path: "/a/b~1c" gives "a" and "b/c".
func (c Change) SplitPath() []string {
	segments := strings.Split(c.Path, "/")[1:]
	for i, segment := range segments {
		segments[i] = pointerUnescaper.Replace(segment)
	}
	return segments
}

// MarshalJSON omits the value only for a "remove" operation, because null is a valid value to add.
func (c Change) MarshalJSON() ([]byte, error) {
	if c.Op == "remove" {
		return json.Marshal(map[string]string{"op": c.Op, "path": c.Path})
	}
	type changeFields Change
	return json.Marshal(changeFields(c))
}

func (c Change) String() string {
	switch field := FormatFieldPath(c.SplitPath()); c.Op {
	case "add":
		return field + " = " + FormatJSON(c.Value)
	case "remove":
		return field + " is removed"
	default:
		return field + " = " + FormatJSON(c.Value) + " (was " + FormatJSON(c.Old) + ")"
	}
}

var pointerUnescaper = strings.NewReplacer("~0", "~", "~1", "/")

// Step explains how one mutator or constraint contributed to a verdict.
type Step struct {
	Policy  Name   `json:"policy"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
}
