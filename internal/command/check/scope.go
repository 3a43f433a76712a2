package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

// checkScopeGuess evaluates object, whose scope was guessed, with the other scope too. It returns results unchanged
// if the verdict is the same. Otherwise an admission becomes an error, and a denial gets a warning.
func (e *Evaluator) checkScopeGuess(ctx context.Context, object *manifest.Object, results []result.Object) ([]result.Object, error) {
	isAllowed := results[0].Allowed
	if e.hasVerdict(ctx, withAlternativeScope(object), isAllowed) {
		return results, nil
	}
	// The inventory of e has the object under the guessed scope, where it may conflict with itself.
	alternative, err := e.loadWithAlternativeScopes()
	if err != nil {
		return nil, err
	}
	if alternative.hasVerdict(ctx, withAlternativeScope(object), isAllowed) {
		return results, nil
	}
	if isAllowed {
		return nil, object.Origin.Errorf("%s: %s", object.Title(), formatScopeGuess(object))
	}
	results[0].Violations = append(results[0].Violations, result.Violation{
		Kind: admission.Invalid, Constraint: apiserver.ServerSource, Action: admission.Warn, Message: formatScopeGuess(object),
	})
	return results, nil
}

// hasVerdict reports whether object evaluates without an error, and is admitted exactly if isAllowed is true.
func (e *Evaluator) hasVerdict(ctx context.Context, object *manifest.Object, isAllowed bool) bool {
	request, err := e.job.withoutLiveCluster().newRequest(ctx, object)
	if err != nil {
		return false
	}
	verdict, err := e.Simulator.Admit(ctx, request)
	return err == nil && verdict.Allowed() == isAllowed
}

// withoutLiveCluster returns a copy of j for the alternative scope, under which a live cluster has no stored object.
func (j Job) withoutLiveCluster() Job {
	j.SimulateApply = nil
	return j
}

// withAlternativeScopes returns a copy of s in which every guessed scope is reversed.
func (s ObjectSet) withAlternativeScopes() ObjectSet {
	s.Objects = slices.Clone(s.Objects)
	for i, entry := range s.Objects {
		if object, ok := entry.(*manifest.Object); ok {
			s.Objects[i] = withAlternativeScope(object)
		}
	}
	s.Inventory = parallel.Each(s.Inventory, withAlternativeScope)
	s.Shared = parallel.Each(s.Shared, withAlternativeScope)
	return s
}

// withAlternativeScope returns a copy of object in its AlternativeNamespace, or object itself if it has none.
func withAlternativeScope(object *manifest.Object) *manifest.Object {
	if object.AlternativeNamespace == nil {
		return object
	}
	clone := object.CloneMetadata()
	clone.SetNamespace(*object.AlternativeNamespace)
	return clone
}

func formatScopeGuess(object *manifest.Object) string {
	scope, remediation := "cluster-scoped", "or pass -n if it is namespaced"
	if object.GetNamespace() != "" {
		scope, remediation = "namespaced", "or set its metadata.namespace to confirm the guess"
	} else if strings.HasPrefix(object.GetKind(), "Cluster") { // -n does not apply to these
		remediation = "or set its metadata.namespace if it is namespaced"
	}
	return fmt.Sprintf("the verdict depends on a guess that %s is %s; add its CRD to the input or to --inventory, %s",
		object.GroupVersionKind().GroupKind(), scope, remediation)
}
