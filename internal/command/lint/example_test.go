package lint

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Gatekeeper's matching rules out false positives. This test checks for false negatives.
func TestExampleIsFoundForOverlappingMatches(t *testing.T) {
	pod := corev1.SchemeGroupVersion.WithKind("Pod")
	var candidates []example
	sets := []labels.Set{{}, {"k": "a"}, {"k": "b"}, {"k": "c"}, {"j": "a"}, {"j": "b", "k": "a"}, {"j": "a", "k": "c"}}
	for _, name := range []string{"a", "b", "a-b", "a-c", "c-b", "c"} {
		for _, objectLabels := range sets {
			for _, namespaceLabels := range sets {
				candidates = append(candidates, example{newObject(pod, "web", objectLabels), &corev1.Namespace{Name: name, Labels: namespaceLabels}})
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	overlapCount := 0
	const roundCount = 500
	for range roundCount {
		a, b := generateMatcher(random), generateMatcher(random)
		if !slices.ContainsFunc(candidates, func(e example) bool { return e.matches(a) && e.matches(b) }) {
			continue
		}
		overlapCount++
		if _, found := findSharedExample(pod, a, b); !found {
			t.Fatalf("no example for %+v and %+v", a.criteria, b.criteria)
		}
	}
	if overlapCount < roundCount/10 || overlapCount > roundCount*9/10 {
		t.Errorf("%d of %d pairs overlap, expected a mix of both outcomes", overlapCount, roundCount)
	}
}

func generateMatcher(random *rand.Rand) *matcher {
	generatePatterns := func() []wildcard.Wildcard {
		patterns := []wildcard.Wildcard{"a", "b", "a-b", "a-*", "*-b"}
		random.Shuffle(len(patterns), func(i, j int) { patterns[i], patterns[j] = patterns[j], patterns[i] })
		return patterns[:random.IntN(3)]
	}
	generateSelector := func() *metav1.LabelSelector {
		result := &metav1.LabelSelector{}
		for range random.IntN(3) {
			requirement := []metav1.LabelSelectorRequirement{
				{Operator: metav1.LabelSelectorOpExists},
				{Operator: metav1.LabelSelectorOpDoesNotExist},
				{Operator: metav1.LabelSelectorOpIn, Values: []string{"a", "b"}[:1+random.IntN(2)]},
				{Operator: metav1.LabelSelectorOpNotIn, Values: []string{"a", "b"}[:1+random.IntN(2)]},
			}[random.IntN(4)]
			requirement.Key = []string{"j", "k"}[random.IntN(2)]
			result.MatchExpressions = append(result.MatchExpressions, requirement)
		}
		return result
	}
	return newMatcher(&match.Match{
		Namespaces: generatePatterns(), ExcludedNamespaces: generatePatterns(),
		LabelSelector: generateSelector(), NamespaceSelector: generateSelector(),
	})
}
