package result

import "slices"

// Effect classifies how a policy change affects the verdict on a workload.
type Effect string

// The values of Effect.
const (
	NewlyDenied     Effect = "refused"
	NewlyAdmitted   Effect = "admitted"
	OtherViolations Effect = "violations"
	OtherMutations  Effect = "mutations"
)

// Effects lists the effects by descending severity. A workload is reported under the first that applies.
var Effects = []Effect{NewlyDenied, NewlyAdmitted, OtherViolations, OtherMutations}

// GetRank returns the index of e in Effects. A lower rank is more severe.
func (e Effect) GetRank() int { return slices.Index(Effects, e) }

// Diff is the result of the diff command. Its JSON form is a public contract.
type Diff struct {
	Changes []Difference `json:"changes"`
	Summary DiffSummary  `json:"summary"`
	Omissions
}

// DiffSummary counts the evaluated objects, and the workloads with each effect.
type DiffSummary struct {
	Objects    int `json:"objects"`
	Denied     int `json:"refused"`
	Admitted   int `json:"admitted"`
	Violations int `json:"violations"`
	Mutations  int `json:"mutations"`
	// MatchedBefore and MatchedAfter count the objects that a policy of the old and of the new side evaluated or
	// mutated. A workload counts if its Pod does.
	MatchedBefore int `json:"matchedBefore"`
	MatchedAfter  int `json:"matchedAfter"`
	// Replacements are the pairs of different policies that were compared as one.
	Replacements []Replacement `json:"replacements,omitempty"`
	// Ignored names each supplied policy that did not run, with the reason.
	Ignored []string `json:"ignored,omitempty"`
}

// Replacement pairs a policy of the old side with the policy that replaces it on the new side.
type Replacement struct {
	Old Name `json:"old"`
	New Name `json:"new"`
}

// GetCounter returns a pointer to the field of s that counts effect.
func (s *DiffSummary) GetCounter(effect Effect) *int {
	return []*int{&s.Denied, &s.Admitted, &s.Violations, &s.Mutations}[effect.GetRank()]
}

// Difference describes a workload, or an object with no owner, whose verdict differs between the two sides.
type Difference struct {
	Effect    Effect `json:"change"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	Overlay   string `json:"overlay,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// SeenIn names the owned object that Before and After describe. It is empty if they describe the workload itself.
	SeenIn string  `json:"seenIn,omitempty"`
	Before Verdict `json:"before"`
	After  Verdict `json:"after"`

	// Removed is the part of Before that After lacks, and Added is the reverse.
	Removed Verdict `json:"-"`
	Added   Verdict `json:"-"`
}

// Verdict is the combined admission result of an object and the Pod that it would create.
type Verdict struct {
	// Allowed is true if both are admitted.
	Allowed    bool      `json:"allowed"`
	Violations []Problem `json:"violations,omitempty"`
	Patch      []Change  `json:"patch,omitempty"`
	PodPatch   []Change  `json:"podPatch,omitempty"`
}

// Problem is a violation by an object, or by its Pod.
type Problem struct {
	Violation
	InPod bool `json:"pod,omitempty"`
}
