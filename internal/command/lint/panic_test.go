package lint

import (
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

func TestPanicIsAnErrorAtThePolicy(t *testing.T) {
	object := parseObjects(t, "\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}")[0]
	expected := []result.Notice{{File: "<stdin>", Line: 2, Reason: "internal error (panic): nil map"}}
	for name, check := range map[string]func(*linter){
		"in a rule":    func(*linter) { panic("nil map") },
		"in a worker":  func(*linter) { parallel.Each([]int{1}, func(int) int { panic("nil map") }) },
		"in a library": func(l *linter) { l.addErrorFinding(DoesNotLoad, object, &parallel.PanicError{Value: "nil map"}) },
	} {
		l := &linter{}
		l.runRecovering(object, func() { check(l) })
		if !slices.Equal(l.errors, expected) || len(l.findings) > 0 {
			t.Errorf("%s: got errors %v and findings %v, expected only %v", name, l.errors, l.findings, expected)
		}
	}
}
