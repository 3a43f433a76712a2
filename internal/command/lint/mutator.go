package lint

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/parser"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// mutator is a mutator of any kind, decoded as an Assign, which has all the fields that the rules read.
type mutator struct {
	*manifest.Object
	unversioned.AssignSpec
	nodes   []parser.Node
	matcher *matcher
	// matchesSchema is true if every kind in applyTo has the fields that the mutator writes.
	matchesSchema bool
}

func (l *linter) addMutator(object *manifest.Object) {
	if !l.checkLoads(object) {
		return
	}
	var assign unversioned.Assign
	err := object.DecodeInto(&assign)
	location, syntaxErr := parser.Parse(assign.Spec.Location)
	if err := errors.Join(err, syntaxErr); err != nil {
		l.addErrorFinding(DoesNotLoad, object, err)
		return
	}
	m := &mutator{Object: object, AssignSpec: assign.Spec, nodes: location.Nodes, matcher: newMatcher(&assign.Spec.Match)}
	l.mutators = append(l.mutators, m)

	l.checkMatchKinds(object, &m.Match)
	m.matchesSchema = l.checkQuoting(m) && l.checkFields(m)
	for i, entry := range m.ApplyTo {
		l.checkApplyTo(m, entry, "spec", "applyTo", strconv.Itoa(i))
	}
}

func (l *linter) checkApplyTo(m *mutator, entry match.MutationApplyTo, field ...string) {
	origin := m.Origin.At(field...)
	if slices.Contains(slices.Concat(entry.Groups, entry.Versions, entry.Kinds), match.Wildcard) {
		l.addFinding(UnknownKind, m.Object, origin,
			"applyTo treats * as a name, not as a wildcard, so it matches nothing; list each group, version and kind")
		return
	}
	l.checkKinds(m.Object, entry.Groups, entry.Kinds, field...)

	mutatesKind := func(kind schema.GroupVersionKind) bool {
		_, isMatched := findSharedExample(kind, m.matcher, &matcher{source: types.SourceTypeOriginal})
		return entry.Matches(kind) && isMatched
	}
	if m.startsWith("spec") && !m.startsWith("spec", "ephemeralContainers") && entry.MatchesOperation(admissionv1.Update) &&
		mutatesKind(corev1.SchemeGroupVersion.WithKind("Pod")) {
		l.addFinding(MutatesPodUpdates, m.Object, origin,
			"it also changes the spec when an older Pod is updated, so %s; add operations: [CREATE]", m.describePodUpdateEffect())
	}
	if m.startsWith("spec", "template") && mutatesKind(appsv1.SchemeGroupVersion.WithKind("ReplicaSet")) {
		l.addFinding(MutatesReplicaSet, m.Object, origin, "a Deployment does not recognise a ReplicaSet whose template was changed, "+
			"and its controller would create new ones indefinitely; mutate the Pod or the Deployment")
	}
}

func (m *mutator) describePodUpdateEffect() string {
	switch {
	case m.getFieldName(len(m.nodes)-1) == "image":
		return "labelling that Pod restarts its containers"
	case m.startsWith("spec", "tolerations"):
		return "labelling that Pod changes its tolerations, or is rejected"
	default:
		return "that Pod can no longer be labelled or lose a finalizer"
	}
}

// getFieldName returns the field name of m.nodes[i], or "" if that node selects list items.
func (m *mutator) getFieldName(i int) string {
	if field, ok := m.nodes[i].(*parser.Object); ok {
		return field.Reference
	}
	return ""
}

func (m *mutator) startsWith(fields ...string) bool {
	for i, field := range fields {
		if i >= len(m.nodes) || m.getFieldName(i) != field {
			return false
		}
	}
	return true
}

// stringMapFields lists the fields of type map[string]string, each as its parent's name and its own.
var stringMapFields = [][2]string{
	{"metadata", "labels"}, {"metadata", "annotations"}, {"spec", "nodeSelector"},
	{"selector", "matchLabels"}, {"resources", "limits"}, {"resources", "requests"},
}

// checkQuoting adds a finding and returns false if the location has an unquoted key with a dot, such as example.com.
func (l *linter) checkQuoting(m *mutator) (isQuoted bool) {
	for i := 1; i+2 < len(m.nodes); i++ {
		if slices.Contains(stringMapFields, [2]string{m.getFieldName(i - 1), m.getFieldName(i)}) {
			var key []string
			for j := i + 1; j < len(m.nodes); j++ {
				key = append(key, m.getFieldName(j))
			}
			l.addFinding(UnquotedKey, m.Object, m.Origin.At("spec", "location"),
				"the dots in this key create nested maps instead of a string; write '%s.%q'", parser.Path{Nodes: m.nodes[:i+1]}, strings.Join(key, "."))
			return false
		}
	}
	return true
}

// checkConflicts reports mutators that disable each other, and returns those that can load together.
func (l *linter) checkConflicts() (compatibleMutators []*manifest.Object) {
	seen := map[string]bool{}
	for _, m := range l.mutators {
		if !seen[m.Title()] {
			seen[m.Title()] = true
			compatibleMutators = append(compatibleMutators, m.Object)
		}
	}
	for {
		// Loading stops at the first mutator that conflicts with an earlier one.
		_, err := l.loader.Load(simulator.Options{Policies: compatibleMutators})
		conflict, found := errors.AsType[*manifest.Error](err)
		i := slices.IndexFunc(compatibleMutators, func(m *manifest.Object) bool {
			return found && m.Origin.String() == conflict.Origin.String()
		})
		if i < 0 {
			return compatibleMutators
		}
		l.addErrorFinding(ConflictingMutators, compatibleMutators[i], err)
		compatibleMutators = slices.Delete(compatibleMutators, i, i+1)
	}
}
