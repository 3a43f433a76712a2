package mesh

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Scope is the unit of planning: a project, or a namespace that is in no project.
type Scope struct{ Project, Namespace string }

// State is the input of BuildPlan. It is indexed so that the cost of a change and its plan is proportional to one
// project. It is not safe for concurrent use.
type State struct {
	settings Settings

	labelProjects     map[string]string                // namespace -> the project in its label
	projectNamespaces map[string][]string              // VerrazzanoProject -> its namespaces
	claimsByNamespace nestedMap[string, claim, string] // namespace -> each claim on it -> its project
	claimsByProject   nestedMap[string, claim, string] // project -> each claim of it -> its namespace
	accounts          nestedMap[string, accountSource, appAccount]
	policies          nestedMap[string, string, *unstructured.Unstructured]
}

// claim assigns a namespace to a project, through a label or a VerrazzanoProject.
type claim struct {
	project, namespace string
	byLabel            bool
}

// accountSource identifies a Pod or a ServiceAccount.
type accountSource struct{ kind, name string }

type appAccount struct{ app, account string }

// nestedMap is a map of maps that stores no empty inner map.
type nestedMap[Row, Key comparable, Value any] map[Row]map[Key]Value

func (t nestedMap[Row, Key, Value]) set(row Row, key Key, value Value, exists bool) {
	if !exists {
		delete(t[row], key)
		if len(t[row]) == 0 {
			delete(t, row)
		}
		return
	}
	if t[row] == nil {
		t[row] = map[Key]Value{}
	}
	t[row][key] = value
}

// NewState returns an empty State.
func NewState(settings Settings) *State {
	return &State{
		settings:          settings,
		labelProjects:     map[string]string{},
		projectNamespaces: map[string][]string{},
		claimsByNamespace: nestedMap[string, claim, string]{},
		claimsByProject:   nestedMap[string, claim, string]{},
		accounts:          nestedMap[string, accountSource, appAccount]{},
		policies:          nestedMap[string, string, *unstructured.Unstructured]{},
	}
}

// Observe records the current state of object, or its deletion if exists is false, and returns the affected scopes. Namespaces, Pods
// and ServiceAccounts must be typed. Projects and policies must be unstructured, and are retained without a copy.
func (s *State) Observe(object metav1.Object, exists bool) []Scope {
	// A terminating pod still runs, and a terminating policy is still enforced.
	isActive := exists && object.GetDeletionTimestamp() == nil
	switch object := object.(type) {
	case *corev1.Namespace:
		return s.observeNamespace(object, exists)
	case *corev1.ServiceAccount:
		return s.observeAccount(object, "ServiceAccount", isActive)
	case *corev1.Pod:
		isTerminated := object.Status.Phase == corev1.PodSucceeded || object.Status.Phase == corev1.PodFailed
		return s.observeAccount(object, "Pod", exists && !isTerminated)
	case *unstructured.Unstructured:
		if object.GetKind() == ProjectKind.Kind {
			return s.observeProject(object, isActive)
		}
		s.policies.set(object.GetNamespace(), object.GetName(), object, exists)
		return []Scope{s.getScope(object.GetNamespace())}
	}
	return nil
}

// GetServiceAccount returns the account that a Pod runs as, or the name of a ServiceAccount.
func GetServiceAccount(object metav1.Object) string {
	if pod, isPod := object.(*corev1.Pod); isPod {
		return cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	}
	return object.GetName()
}

func (s *State) observeAccount(object metav1.Object, kind string, isActive bool) []Scope {
	namespace, key := object.GetNamespace(), accountSource{kind, object.GetName()}
	current := appAccount{app: object.GetLabels()[s.settings.AppLabel], account: GetServiceAccount(object)}
	if !isActive || current.app == "" {
		current = appAccount{}
	}
	if s.accounts[namespace][key] == current {
		return nil
	}
	s.accounts.set(namespace, key, current, current != appAccount{})
	return []Scope{s.getScope(namespace)}
}

func (s *State) observeNamespace(namespace *corev1.Namespace, exists bool) []Scope {
	previous, current := s.labelProjects[namespace.Name], namespace.Labels[s.settings.ProjectLabel]
	if !exists {
		current = ""
	}
	if previous == current {
		return nil
	}
	delete(s.labelProjects, namespace.Name)
	scopes := s.setClaim(claim{previous, namespace.Name, true}, false)
	if current == "" {
		return scopes
	}
	s.labelProjects[namespace.Name] = current
	return append(scopes, s.setClaim(claim{current, namespace.Name, true}, true)...)
}

func (s *State) observeProject(project *unstructured.Unstructured, isActive bool) []Scope {
	if project.GetNamespace() != s.settings.ProjectNamespace {
		return nil
	}
	name := project.GetName()
	previous, current := sets.New(s.projectNamespaces[name]...), sets.New[string]()
	delete(s.projectNamespaces, name)
	if isActive {
		for _, member := range getNestedMaps(project.Object, "spec", "template", "namespaces") {
			namespace, _, _ := unstructured.NestedString(member, "metadata", "name")
			current.Insert(namespace)
		}
		s.projectNamespaces[name] = current.Delete("").UnsortedList()
	}
	var scopes []Scope
	for namespace := range previous.SymmetricDifference(current) {
		scopes = append(scopes, s.setClaim(claim{project: name, namespace: namespace}, current.Has(namespace))...)
	}
	return scopes
}

// setClaim adds or removes c, and returns the previous and current scopes of its namespace, both of which need a new plan.
func (s *State) setClaim(c claim, exists bool) []Scope {
	previousScope := s.getScope(c.namespace)
	s.claimsByNamespace.set(c.namespace, c, c.project, exists)
	s.claimsByProject.set(c.project, c, c.namespace, exists)
	return []Scope{previousScope, s.getScope(c.namespace)}
}

// listClaimingProjects returns the projects that claim namespace. A label and a VerrazzanoProject with the same name are one project.
func (s *State) listClaimingProjects(namespace string) []string {
	return slices.Compact(slices.Sorted(maps.Values(s.claimsByNamespace[namespace])))
}

func (s *State) getScope(namespace string) Scope {
	if projects := s.listClaimingProjects(namespace); len(projects) == 1 {
		return Scope{Project: projects[0]}
	}
	return Scope{Namespace: namespace}
}

func (s *State) listMembers(scope Scope) []string {
	candidates := []string{scope.Namespace}
	if scope.Project != "" {
		candidates = slices.Compact(slices.Sorted(maps.Values(s.claimsByProject[scope.Project])))
	}
	return slices.DeleteFunc(candidates, func(namespace string) bool { return s.getScope(namespace) != scope })
}

// HasProjects reports whether any namespace is claimed.
func (s *State) HasProjects() bool { return len(s.claimsByNamespace) > 0 }

// ListScopes returns the sorted scopes that contain an app or a policy.
func (s *State) ListScopes() []Scope {
	scopes := sets.New[Scope]()
	for namespace := range sets.KeySet(s.accounts).Union(sets.KeySet(s.policies)) {
		scopes.Insert(s.getScope(namespace))
	}
	return slices.SortedFunc(maps.Keys(scopes), func(a, b Scope) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Namespace, b.Namespace))
	})
}
