package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
)

// matcher is a match.Match with its selectors parsed. The source is removed from criteria, and is checked separately.
type matcher struct {
	criteria                      match.Match
	source                        types.SourceType
	objectLabels, namespaceLabels labels.Requirements
}

func newMatcher(criteria *match.Match) *matcher {
	m := &matcher{criteria: *criteria, source: types.SourceType(criteria.Source)}
	m.objectLabels, m.namespaceLabels = parseRequirements(criteria.LabelSelector), parseRequirements(criteria.NamespaceSelector)
	m.criteria.Source = ""
	return m
}

// parseRequirements returns nil for an invalid selector, which then matches no example.
func parseRequirements(selector *metav1.LabelSelector) labels.Requirements {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil
	}
	result, _ := parsed.Requirements()
	return result
}

// example is an object that two matches both select, which proves that they overlap.
type example struct {
	object    *unstructured.Unstructured
	namespace *corev1.Namespace // nil for a cluster-scoped object
}

func (e example) String() string {
	formatObject := func(kind, name string, set labels.Set) string {
		text := kind
		if name != placeholderName {
			text += " " + name
		}
		set = maps.Clone(set)
		delete(set, corev1.LabelMetadataName)
		if len(set) > 0 {
			text += " labelled " + set.String()
		}
		return text
	}
	text := "a " + formatObject(e.object.GetKind(), e.object.GetName(), e.object.GetLabels())
	if e.namespace != nil {
		if namespace := formatObject("namespace", e.namespace.Name, e.namespace.Labels); namespace != "namespace" {
			text += " in a " + namespace
		}
	}
	return text
}

// placeholderName is a name or label value that no match is expected to contain.
const placeholderName = "any0name"

// findSharedExample generates candidate objects of kind, and returns one that Gatekeeper matches with both a and b.
func findSharedExample(kind schema.GroupVersionKind, a, b *matcher) (example, bool) {
	if a.source != b.source && isSpecificSource(a.source) && isSpecificSource(b.source) {
		return example{}, false
	}
	i := slices.IndexFunc(kube.BuiltInKinds, func(k kube.Kind) bool { return k.Kind == kind.Kind && k.Group == kind.Group })
	if i >= 0 && !kube.BuiltInKinds[i].Namespaced {
		return findClusterExample(kind, a, b)
	}
	found, ok := findNamespacedExample(kind, a, b)
	// A custom kind is assumed to be namespaced unless a match has the scope Cluster.
	if !ok && i < 0 && (a.criteria.Scope == apiextensionsv1.ClusterScoped || b.criteria.Scope == apiextensionsv1.ClusterScoped) {
		return findClusterExample(kind, a, b)
	}
	return found, ok
}

func isSpecificSource(source types.SourceType) bool {
	return source != "" && source != types.SourceTypeAll
}

func findNamespacedExample(kind schema.GroupVersionKind, a, b *matcher) (example, bool) {
	namespaceLabels, ok := solveRequirements(slices.Concat(a.namespaceLabels, b.namespaceLabels))
	if !ok {
		return example{}, false
	}
	objectLabels, _ := solveRequirements(slices.Concat(a.objectLabels, b.objectLabels))
	for _, namespace := range generateNamespaceNames(a, b) {
		namespaceLabels[corev1.LabelMetadataName] = namespace
		for _, name := range generateNames([]wildcard.Wildcard{a.criteria.Name}, []wildcard.Wildcard{b.criteria.Name}) {
			e := example{newObject(kind, name, objectLabels), &corev1.Namespace{Name: namespace, Labels: namespaceLabels}}
			e.object.SetNamespace(namespace)
			if e.matches(a) && e.matches(b) {
				return e, true
			}
		}
	}
	return example{}, false
}

func findClusterExample(kind schema.GroupVersionKind, a, b *matcher) (example, bool) {
	isNamespace := kind == corev1.SchemeGroupVersion.WithKind("Namespace")
	requirements := slices.Concat(a.objectLabels, b.objectLabels)
	candidates := generateNames([]wildcard.Wildcard{a.criteria.Name}, []wildcard.Wildcard{b.criteria.Name})
	if isNamespace {
		requirements = slices.Concat(requirements, a.namespaceLabels, b.namespaceLabels)
		candidates = append(candidates, generateNamespaceNames(a, b)...)
	}
	set, _ := solveRequirements(requirements)
	for _, name := range candidates {
		if isNamespace {
			set[corev1.LabelMetadataName] = name
		}
		if e := (example{object: newObject(kind, name, set)}); e.matches(a) && e.matches(b) {
			return e, true
		}
	}
	return example{}, false
}

func newObject(kind schema.GroupVersionKind, name string, set labels.Set) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetName(name)
	object.SetLabels(set)
	return object
}

func (e example) matches(m *matcher) bool {
	matches, err := match.Matches(&m.criteria, &match.Matchable{Object: e.object, Namespace: e.namespace})
	return matches && err == nil
}

// solveRequirements returns labels that meet all requirements. Each key is solved independently: by omitting it, by a value that a
// requirement lists, or by placeholderName.
func solveRequirements(requirements labels.Requirements) (set labels.Set, ok bool) {
	set = labels.Set{}
	for _, requirement := range requirements {
		key := requirement.Key()
		isUnsatisfied := func() bool {
			return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key && !r.Matches(set) })
		}
		for _, value := range append(listLabelValues(requirements, key), placeholderName) {
			if isUnsatisfied() {
				set[key] = value
			}
		}
		if isUnsatisfied() {
			return set, false
		}
	}
	return set, true
}

func listLabelValues(requirements labels.Requirements, key string) (values []string) {
	for _, requirement := range requirements {
		if requirement.Key() == key {
			values = append(values, requirement.ValuesUnsorted()...)
		}
	}
	return values
}

func generateNamespaceNames(a, b *matcher) []string {
	selected := listLabelValues(slices.Concat(a.namespaceLabels, b.namespaceLabels), corev1.LabelMetadataName)
	return append(generateNames(a.criteria.Namespaces, b.criteria.Namespaces), selected...)
}

// generateNames returns candidate names that may match a pattern of both a and b. An empty list matches every name.
func generateNames(a, b []wildcard.Wildcard) (result []string) {
	replaceWildcard := func(pattern wildcard.Wildcard, text string) string {
		return strings.ReplaceAll(string(pattern), "*", text)
	}
	for _, left := range listPatterns(a) {
		for _, right := range listPatterns(b) {
			result = append(result, replaceWildcard(left, replaceWildcard(right, placeholderName)))
			result = append(result, replaceWildcard(right, replaceWildcard(left, placeholderName)))
		}
	}
	return result
}

func listPatterns(list []wildcard.Wildcard) []wildcard.Wildcard {
	list = slices.DeleteFunc(slices.Clone(list), func(pattern wildcard.Wildcard) bool { return pattern == "" })
	if len(list) == 0 {
		return []wildcard.Wildcard{"*"}
	}
	return list
}
