// Package diff evaluates objects under two sets of policies, and reports the differences.
package diff

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/command/check"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Job holds the two sides of a diff.
type Job struct {
	// From and To differ in their policies or their settings.
	From, To check.Job
	// Renames declare replacements between policies with different names.
	Renames []Rename
	// OnProgress, if set, is called concurrently, once for each object.
	OnProgress func()
}

// Run evaluates the objects of sets under both sides. An object that cannot be evaluated is in the report's Errors.
func (j Job) Run(ctx context.Context, sets []check.ObjectSet) (*result.Diff, error) {
	report := &result.Diff{Changes: []result.Difference{}}
	loader := new(simulator.Loader)
	for _, set := range sets {
		if err := j.compareSet(ctx, loader, set, report); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(report.Changes, func(a, b result.Difference) int {
		return cmp.Or(cmp.Compare(a.Overlay, b.Overlay), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Effect.GetRank(), b.Effect.GetRank()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	report.Summary.Ignored = slices.Compact(slices.Sorted(slices.Values(report.Summary.Ignored)))
	return report, nil
}

// hasNoPolicy reports whether side is an empty directory. Nil policies mean the built-in library.
func hasNoPolicy(side check.Job) bool { return side.Policies != nil && len(side.Policies) == 0 }

func hasPolicyMatch(results []result.Object) bool {
	return slices.ContainsFunc(results, func(object result.Object) bool { return object.PolicyMatched })
}

// compareSet adds the differences and errors of set to report.
func (j Job) compareSet(ctx context.Context, loader *simulator.Loader, set check.ObjectSet, report *result.Diff) error {
	from, err := j.From.NewEvaluator(ctx, set, loader)
	if err != nil {
		return err
	}
	to, err := j.To.NewEvaluator(ctx, set, loader)
	if err != nil {
		return err
	}
	// One side that cannot run is an ordinary change. If neither can, "no change" would be based on no evaluation.
	fromErr, toErr := from.Simulator.CheckRunnable(j.From.Point), to.Simulator.CheckRunnable(j.To.Point)
	if (fromErr != nil || hasNoPolicy(j.From)) && (toErr != nil || hasNoPolicy(j.To)) {
		return cmp.Or(errors.Join(fromErr, toErr), errors.New("neither side has a policy"))
	}
	replacements, err := findReplacements(j.Renames, from.Simulator.ListValidators(), to.Simulator.ListValidators())
	if err != nil {
		return err
	}
	summary := &report.Summary
	summary.Ignored = slices.Concat(summary.Ignored, from.Simulator.Ignored, to.Simulator.Ignored)
	for _, replacement := range replacements {
		if !slices.Contains(summary.Replacements, replacement) {
			summary.Replacements = append(summary.Replacements, replacement)
		}
	}
	c := newComparison(j.From.Policies, j.To.Policies, replacements)
	batchSize := min(128, 1+len(set.Objects)/(4*runtime.GOMAXPROCS(0)))
	batches, err := parallel.Map(slices.Collect(slices.Chunk(set.Objects, batchSize)), func(entries []manifest.Entry) ([]objectDiff, error) {
		return j.compareBatch(ctx, c, from, to, entries)
	})
	addObjectDiffs(report, set.Overlay, slices.Concat(batches...))
	return err
}

// compareBatch evaluates all entries with from and then with to, which keeps one side's policies in the CPU cache.
// The error of an object is stored in its objectDiff, except that a timeout is returned.
func (j Job) compareBatch(ctx context.Context, c comparison, from, to *check.Evaluator, entries []manifest.Entry) ([]objectDiff, error) {
	diffs := make([]objectDiff, len(entries))
	objects, before := make([]*manifest.Object, len(entries)), make([][]result.Object, len(entries))
	for i, entry := range entries {
		object, err := entry.Load()
		if err == nil {
			diffs[i] = newObjectDiff(object)
		}
		if err == nil && (diffs[i].owner == nil || !isTerminated(object)) {
			objects[i] = removeServerFields(object)
			before[i], err = from.Evaluate(ctx, objects[i])
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
		diffs[i].err = err
		if j.OnProgress != nil {
			j.OnProgress()
		}
	}
	for i, object := range objects {
		if object == nil || diffs[i].err != nil {
			continue
		}
		after, err := to.Evaluate(ctx, object)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
		diffs[i].err = err
		if err == nil {
			diffs[i].change = c.compareResults(before[i], after)
			diffs[i].matchedBefore, diffs[i].matchedAfter = hasPolicyMatch(before[i]), hasPolicyMatch(after)
		}
	}
	return diffs, nil
}

func addObjectDiffs(report *result.Diff, overlay string, diffs []objectDiff) {
	var errs []error
	for _, d := range diffs {
		if d.err != nil {
			errs = append(errs, d.err)
		}
		if d.matchedBefore {
			report.Summary.MatchedBefore++
		}
		if d.matchedAfter {
			report.Summary.MatchedAfter++
		}
	}
	report.Summary.Objects += len(diffs) - len(errs)
	report.Add(result.Omissions{Errors: check.GroupErrors(errs)})
	for _, change := range groupByWorkload(slices.DeleteFunc(diffs, func(d objectDiff) bool { return d.err != nil })) {
		change.Overlay = overlay
		report.Changes = append(report.Changes, change)
		*report.Summary.GetCounter(change.Effect)++
	}
}
