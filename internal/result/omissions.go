package result

import (
	"errors"
	"slices"
)

// Omissions lists the input that a run did not evaluate.
type Omissions struct {
	// Skipped lists the input that was skipped intentionally.
	Skipped []Notice `json:"skipped,omitempty"`
	// Errors lists the input that failed to load or evaluate. Any entry makes the exit code 2.
	Errors []Notice `json:"errors,omitempty"`
}

// Notice is the location of input that was not evaluated, and the reason.
type Notice struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`
}

// The skip reasons that require no action from the user.
const (
	NoObject = "no Kubernetes object"
	Excluded = "excluded"
)

// IsRoutine reports whether n.Reason is NoObject or Excluded.
func (n Notice) IsRoutine() bool { return n.Reason == NoObject || n.Reason == Excluded }

// locatedError is an error with a file and a line, such as *manifest.Error.
type locatedError interface {
	error
	ToNotice() Notice
}

// NewNotice converts err to a Notice, with the file and line of err if it has them.
func NewNotice(err error) Notice {
	if located, ok := errors.AsType[locatedError](err); ok {
		return located.ToNotice()
	}
	return Notice{Reason: err.Error()}
}

func (n Notice) Error() string {
	if n.File == "" {
		return n.Reason
	}
	return FormatLocation(n.File, n.Line) + ": " + n.Reason
}

// Add appends the notices of other, and removes duplicates.
func (o *Omissions) Add(other Omissions) {
	o.Skipped = concatUnique(o.Skipped, other.Skipped)
	o.Errors = concatUnique(o.Errors, other.Errors)
}

func concatUnique(lists ...[]Notice) []Notice {
	seen := map[Notice]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(notice Notice) bool {
		isDuplicate := seen[notice]
		seen[notice] = true
		return isDuplicate
	})
}

// Err joins o.Errors, and returns nil if there are none.
func (o *Omissions) Err() error {
	errs := make([]error, len(o.Errors))
	for i, notice := range o.Errors {
		errs[i] = notice
	}
	return errors.Join(errs...)
}
