package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/result"
)

// generateResults returns a random result for an object and, if it is admitted, one for its Pod.
func generateResults(random *rand.Rand) (results []result.Object) {
	for len(results) == 0 || len(results) == 1 && results[0].Allowed {
		object := result.Object{Allowed: true}
		for range random.IntN(3) {
			action := []string{result.Deny, result.Warn, result.Warn}[random.IntN(3)]
			object.Violations = append(object.Violations, result.Violation{
				Kind: "K", Constraint: fmt.Sprint(random.IntN(2)), Action: action, Message: fmt.Sprint(random.Int()),
			})
			object.Allowed = object.Allowed && action != result.Deny
		}
		if random.IntN(3) == 0 {
			object.Patch = []result.Change{{Op: "add", Path: "/a", Value: random.IntN(2)}}
		}
		results = append(results, object)
	}
	return results
}

func getEffect(change *result.Difference) result.Effect {
	if change == nil {
		return ""
	}
	return change.Effect
}

func TestComparisonIsSymmetricAndIgnoresMessageText(t *testing.T) {
	inverseEffects := map[result.Effect]result.Effect{
		result.NewlyDenied: result.NewlyAdmitted, result.NewlyAdmitted: result.NewlyDenied,
		result.OtherViolations: result.OtherViolations, result.OtherMutations: result.OtherMutations,
	}
	random, comparer, seen := rand.New(rand.NewPCG(1, 2)), newComparison(nil, nil, nil), map[result.Effect]bool{}
	for range 5000 {
		before, after := generateResults(random), generateResults(random)
		forward, backward := getEffect(comparer.compareResults(before, after)), getEffect(comparer.compareResults(after, before))
		seen[forward] = true
		if backward != inverseEffects[forward] {
			t.Fatalf("got %q forward and %q backward:\n%+v\n%+v", forward, backward, before, after)
		}
		reworded := slices.Clone(before)
		for i := range reworded {
			reworded[i].Violations = slices.Clone(reworded[i].Violations)
			for j := range reworded[i].Violations {
				reworded[i].Violations[j].Message += "!"
			}
		}
		if change := comparer.compareResults(before, reworded); change != nil {
			t.Fatalf("reworded messages produced the difference %+v", change)
		}
	}
	if len(seen) != len(result.Effects)+1 {
		t.Errorf("the inputs produced only the effects %v", seen)
	}
}
