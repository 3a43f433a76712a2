package admission

import (
	"encoding/json"
	"fmt"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// matchKey holds the inputs of a match within one namespace, for criteria that read neither name nor labels.
type matchKey struct {
	criteria *match.Match
	kind     schema.GroupVersionKind
	source   types.SourceType
}

// Matches reports whether target matches the criteria of policy. Results are cached per namespace where possible, because
// Gatekeeper parses and validates each selector on every call.
func (r *Review) Matches(policy Name, criteria *match.Match, target *match.Matchable) (bool, error) {
	if r.IsNamespaceMissing() {
		if r.Header.Operation == admissionv1.Connect && !r.Verbatim {
			// Without a namespace, the options object would match as a cluster-scoped one.
			target = &match.Matchable{Object: &r.SubjectInNamespace().Unstructured, Source: target.Source}
		}
		matches, err := match.Matches(criteria, target)
		if err != nil { // Selectors are validated on loading, so the cause is the missing Namespace.
			err = r.NewMissingNamespaceError(policy)
		}
		return matches, err
	}
	readsObject := criteria.Name != "" || criteria.LabelSelector != nil || match.IsNamespace(target.Object)
	if r.namespace == nil || criteria.NamespaceSelector == nil || readsObject {
		return match.Matches(criteria, target)
	}
	key := matchKey{criteria, target.Object.GetObjectKind().GroupVersionKind(), target.Source}
	if cached, found := r.namespace.matches.Load(key); found {
		return cached == true, nil
	}
	matches, err := match.Matches(criteria, target)
	if err == nil {
		r.namespace.matches.Store(key, matches)
	}
	return matches, err
}

// ExplainMismatch evaluates each criterion of criteria separately, and describes the first that target does not match.
func ExplainMismatch(criteria *match.Match, target *match.Matchable) string {
	object := target.Object
	namespace := "namespace " + object.GetNamespace()
	if match.IsNamespace(object) {
		namespace = "namespace " + object.GetName()
	}
	for _, criterion := range []struct {
		field, subject string
		value          any
		isolated       match.Match
	}{
		{"kinds", object.GetObjectKind().GroupVersionKind().GroupKind().String(), criteria.Kinds, match.Match{Kinds: criteria.Kinds}},
		{"scope", "the object's scope", criteria.Scope, match.Match{Scope: criteria.Scope}},
		{"namespaces", namespace, criteria.Namespaces, match.Match{Namespaces: criteria.Namespaces}},
		{"excludedNamespaces", namespace, criteria.ExcludedNamespaces, match.Match{ExcludedNamespaces: criteria.ExcludedNamespaces}},
		{"labelSelector", "the object's labels", criteria.LabelSelector, match.Match{LabelSelector: criteria.LabelSelector}},
		{"namespaceSelector", namespace, criteria.NamespaceSelector, match.Match{NamespaceSelector: criteria.NamespaceSelector}},
		{"name", "the object's name", criteria.Name, match.Match{Name: criteria.Name}},
		{"source", "source " + string(target.Source), criteria.Source, match.Match{Source: criteria.Source}},
	} {
		if matches, _ := match.Matches(&criterion.isolated, target); !matches {
			encoded, _ := json.Marshal(criterion.value)
			return fmt.Sprintf("%s: ruled out by match.%s %s", criterion.subject, criterion.field, encoded)
		}
	}
	return "mutation stopped before this mutator"
}
