// Package check runs manifests through admission and collects the result of each.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Job holds the policies and the options of a check.
type Job struct {
	// Policies replace the built-in library, which is otherwise built from Settings.
	Policies []*manifest.Object
	Settings *pack.Settings
	// WithLibrary runs the built-in library in addition to Policies.
	WithLibrary bool
	// WholeCluster declares that a Namespace does not exist unless the ObjectSet contains it.
	WholeCluster bool

	Point   admission.EnforcementPoint
	Engine  admission.Engine
	Explain bool
	// GatekeeperOnly skips the stages of the API server.
	GatekeeperOnly bool
	// User is the user of each request that specifies none.
	User authenticationv1.UserInfo
	// SimulateApply, if set, returns the result of applying an object to a live cluster, and the stored object or nil.
	SimulateApply func(context.Context, *manifest.Object) (merged, stored *manifest.Object, err error)
	// Encode, if set, produces each result.Object.Encoded. Decoded objects would take ten times the memory.
	Encode func(*manifest.Object) ([]byte, error)
	// OnProgress, if set, is called concurrently, once for each object.
	OnProgress func()
}

func (j Job) usesLibrary() bool { return j.Policies == nil || j.WithLibrary }

// ObjectSet holds objects that are evaluated as one cluster, such as the output of an overlay.
type ObjectSet struct {
	// Overlay is the kustomization's directory, or "" for plain files.
	Overlay string
	// Objects are evaluated, and are also part of the inventory. Inventory is not evaluated.
	Objects   []manifest.Entry
	Inventory []*manifest.Object
	// Shared objects are stored as admitted, like Objects, but are evaluated in another set.
	Shared []*manifest.Object
}

// listInput returns s.Objects, and each of s.Shared that no decoded one of s.Objects replaces.
func (s ObjectSet) listInput() []manifest.Entry {
	if len(s.Shared) == 0 {
		return s.Objects
	}
	decoded, _ := manifest.Partition(s.Objects)
	isReplaced := map[admission.Identity]bool{}
	for _, object := range decoded {
		isReplaced[admission.NewIdentity(object)] = object.GetName() != ""
	}
	shared := slices.DeleteFunc(slices.Clone(s.Shared), func(o *manifest.Object) bool { return isReplaced[admission.NewIdentity(o)] })
	return slices.Concat(s.Objects, manifest.ToEntries(shared))
}

// Run evaluates each of sets and returns the combined report. Whatever cannot be evaluated is in its Errors.
func (j Job) Run(ctx context.Context, sets []ObjectSet) *result.Check {
	report := &result.Check{Results: []result.Object{}}
	summary, loader, isFirst := &report.Summary, new(simulator.Loader), true
	for _, set := range sets {
		evaluator, err := j.NewEvaluator(ctx, set, loader)
		if err == nil {
			err = evaluator.evaluateSet(ctx, set, report)
		}
		if err != nil {
			report.Add(result.Omissions{Errors: []result.Notice{result.NewNotice(err)}})
			if errors.Is(err, context.DeadlineExceeded) {
				break
			}
			continue
		}
		unmatched, notes := evaluator.listUnmatchedPolicies(), evaluator.Simulator.Notes
		if !isFirst {
			unmatched, notes = intersectLists(summary.Unmatched, unmatched), intersectLists(summary.Notes, notes)
		}
		summary.Unmatched, summary.Notes, isFirst = unmatched, notes, false
		summary.Ignored = append(summary.Ignored, evaluator.Simulator.Ignored...)
	}
	summary.Ignored = slices.Compact(slices.Sorted(slices.Values(summary.Ignored)))
	if j.usesLibrary() {
		isActive := func(exception result.Exception) bool { return exception.State == result.Active }
		report.Exceptions = slices.DeleteFunc(j.Settings.ListExceptionStates(time.Now()), isActive)
	}
	return report
}

func intersectLists(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

// evaluateSet adds the results and errors of set.Objects to report. Of the errors of single objects, only a timeout
// is returned, because every other object might take as long.
func (e *Evaluator) evaluateSet(ctx context.Context, set ObjectSet, report *result.Check) error {
	if err := e.Simulator.CheckRunnable(e.job.Point); err != nil {
		return err
	}
	type evaluation struct {
		results []result.Object
		err     error
	}
	evaluations, err := parallel.Map(set.Objects, func(entry manifest.Entry) (evaluation, error) {
		results, err := e.evaluateEntry(ctx, entry)
		if errors.Is(err, context.DeadlineExceeded) {
			return evaluation{}, err
		}
		return evaluation{results, err}, nil
	})
	if err != nil {
		return err
	}
	var errs []error
	for _, evaluated := range evaluations {
		if evaluated.err != nil {
			errs = append(errs, evaluated.err)
		}
		for _, object := range evaluated.results {
			// A workload stays denied when its Pod cannot be evaluated.
			if evaluated.err == nil || !evaluated.results[0].Allowed {
				object.Overlay = set.Overlay
				report.AddResult(object)
			}
		}
	}
	for _, notice := range GroupErrors(errs) {
		if set.Overlay != "" {
			notice.Reason = "in " + set.Overlay + ": " + notice.Reason
		}
		report.Errors = append(report.Errors, notice)
	}
	return nil
}

func (e *Evaluator) evaluateEntry(ctx context.Context, entry manifest.Entry) ([]result.Object, error) {
	if e.job.OnProgress != nil {
		defer e.job.OnProgress()
	}
	object, err := entry.Load()
	if err != nil {
		return nil, err
	}
	results, err := e.Evaluate(ctx, object)
	for _, evaluated := range results {
		for _, violation := range evaluated.Violations {
			// Flux would substitute the variable before the API server validated the object.
			if violation.Kind == admission.Invalid && violation.Action == admission.Deny && !errors.Is(err, context.DeadlineExceeded) {
				origin := manifest.Origin{File: evaluated.File, Line: evaluated.Line}
				if err := origin.NewSubstitutionError(violation.Message); err != nil {
					return nil, err
				}
			}
		}
	}
	return results, err
}

// listUnmatchedPolicies returns the user's validating policies that have matched no object. It omits the built-in
// library, most of which is irrelevant to any one directory.
func (e *Evaluator) listUnmatchedPolicies() (names []string) {
	for _, validator := range e.Simulator.ListValidators() {
		hasName := func(policy *manifest.Object) bool { return admission.GetPolicyName(policy) == validator.Name }
		if _, isMatched := e.matchedPolicies.Load(validator.Name); !isMatched && slices.ContainsFunc(e.job.Policies, hasName) {
			names = append(names, validator.String())
		}
	}
	return names
}

// GroupErrors converts errs to notices. Errors with a shared cause, such as a missing Namespace, become one notice.
func GroupErrors(errs []error) (notices []result.Notice) {
	firstIndexes, repeatCounts := map[sharedCause]int{}, map[sharedCause]int{}
	for _, err := range errs {
		if cause, isShared := findSharedCause(err); isShared {
			if _, seen := firstIndexes[cause]; seen {
				repeatCounts[cause]++
				continue
			}
			firstIndexes[cause] = len(notices)
		}
		notices = append(notices, result.NewNotice(err))
	}
	for cause, i := range firstIndexes {
		if repeatCounts[cause] > 0 {
			notices[i].Reason += fmt.Sprintf(" (%d more %s)", repeatCounts[cause], cause.repeatText)
		}
		notices[i].Reason += "; " + cause.remediation
	}
	return notices
}

// sharedCause identifies the cause of an error that can affect many objects.
type sharedCause struct{ subject, repeatText, remediation string }

func findSharedCause(err error) (cause sharedCause, found bool) {
	if missing, ok := errors.AsType[*admission.MissingNamespaceError](err); ok {
		cause = sharedCause{missing.Namespace, "need it too", "add it to the input or to --inventory"}
		if missing.Namespace == "default" {
			cause.remediation += ", or name the objects' namespace with -n"
		}
		return cause, true
	}
	if ambiguous, ok := errors.AsType[*simulator.AmbiguousError](err); ok {
		remediation := "keep one definition, or check each cluster's files in a separate run"
		return sharedCause{ambiguous.Error(), "depend on it too", remediation}, true
	}
	return cause, false
}
