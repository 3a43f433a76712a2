package harness

import (
	"slices"
	"sync"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Recorder records which policies a run loaded, and which matched or fired. Its Record methods are safe for concurrent
// use. Read its fields only after the cases have finished.
type Recorder struct {
	Simulators []*simulator.Simulator
	Fired      map[admission.Name]bool
	Lines      *regoengine.Coverage
	// LoadedPolicies are the user's policies that a test loaded. LoadedBuiltIn holds the names of the built-in ones.
	LoadedPolicies []*manifest.Object
	LoadedBuiltIn  map[admission.Name]bool
	// InlinePolicies are defined inside a table.
	InlinePolicies []*manifest.Object
	// InputFiles holds the paths of the files that are a case's object or an intentionally invalid constraint.
	InputFiles map[string]bool

	mutex           sync.Mutex
	userConstraints []admission.PolicyRef
	matched         map[admission.Name]bool
}

// NewRecorder returns an empty Recorder.
func NewRecorder() *Recorder {
	return &Recorder{
		Lines: regoengine.NewCoverage(), matched: map[admission.Name]bool{}, Fired: map[admission.Name]bool{},
		LoadedBuiltIn: map[admission.Name]bool{}, InputFiles: map[string]bool{},
	}
}

// RecordPolicies records a simulator that a test loaded from objects. objects is nil for the built-in library.
func (r *Recorder) RecordPolicies(sim *simulator.Simulator, objects []*manifest.Object) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Simulators = append(r.Simulators, sim)
	if objects == nil {
		for _, rule := range slices.Concat(sim.ListValidators(), sim.Mutators.ListPolicies(), sim.Native.ListCoverageTargets()) {
			r.LoadedBuiltIn[rule.Name] = true
		}
		return
	}
	r.userConstraints = append(r.userConstraints, sim.ListValidators()...)
	for _, object := range objects {
		// Without the server's stages, a native policy is read but not loaded.
		if !native.IsPolicyOrBinding(object) || len(sim.Native.ListCoverageTargets()) > 0 {
			r.LoadedPolicies = append(r.LoadedPolicies, object)
		}
	}
}

// RecordInlinePolicies records the policies that are defined in the file at tablePath.
func (r *Recorder) RecordInlinePolicies(policies []*manifest.Object, tablePath string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, policy := range policies {
		if policy.Origin.File == tablePath {
			r.InlinePolicies = append(r.InlinePolicies, policy)
		}
	}
}

// RecordInputFile records that the file at path is a test's input, even if its kind is that of a policy.
func (r *Recorder) RecordInputFile(path string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.InputFiles[path] = true
}

// RecordVerdict records the policies that matched and fired in verdict.
func (r *Recorder) RecordVerdict(verdict *admission.Verdict) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, name := range verdict.Matched {
		r.matched[name] = true
	}
	for _, name := range verdict.Fired {
		r.Fired[name] = true
	}
}

// ListUnmatchedConstraints returns the sorted names of the user's constraints that matched no case.
func (r *Recorder) ListUnmatchedConstraints() []string {
	var names []string
	for _, constraint := range r.userConstraints {
		if !r.matched[constraint.Name] {
			names = append(names, constraint.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
