package simulator

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// newDuplicates returns count records of up to three kinds, with two definitions each.
func newDuplicates(random *rand.Rand, count int) []*record {
	records := make([]*record, count)
	for i := range records {
		records[i] = &record{id: uint64(i)<<32 | random.Uint64N(3), definitions: make([]definition, 2)}
	}
	return records
}

func TestComparisonPlanCoversEveryPairAndFindsTheCause(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 2, 3, 17, 64} {
		records := newDuplicates(random, count)
		plan, err := newComparisonPlan(records)
		if err != nil || len(plan.variants) > 17 {
			t.Fatalf("%d duplicates: got %d variants and the error %v", count, len(plan.variants), err)
		}
		for _, a := range records {
			for _, b := range records {
				hasBoth := slices.ContainsFunc(plan.variants, func(v variant) bool {
					return v.overrides(a) && v.overrides(b)
				})
				hasOne := slices.ContainsFunc(plan.variants, func(v variant) bool {
					return v.overrides(a) && !v.overrides(b)
				})
				if !hasBoth || !hasOne && a != b {
					t.Fatalf("%d duplicates: a combination of %#x and %#x is missing", count, a.id, b.id)
				}
			}
			differing := slices.DeleteFunc(slices.Clone(plan.variants), func(v variant) bool { return !v.overrides(a) })
			agreeing := slices.DeleteFunc(slices.Clone(plan.variants), func(v variant) bool { return v.overrides(a) })
			if causes := plan.findCauses(differing, agreeing); !slices.Equal(causes, []*record{a}) {
				t.Fatalf("%d duplicates: got %d causes, expected only %#x", count, len(causes), a.id)
			}
		}
	}
}

func TestComparisonPlanRejectsTooManyDefinitions(t *testing.T) {
	if _, err := newComparisonPlan([]*record{{definitions: make([]definition, maxDefinitionCount+1)}}); err == nil {
		t.Error("expected an error")
	}
}
