package mutators

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/mutators"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/parser"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// mutator is a Gatekeeper mutator with the parts of its spec that the index and the explanation need.
type mutator struct {
	types.Mutator
	name     admission.Name
	origin   manifest.Origin
	applyTo  []match.MutationApplyTo // nil for an AssignMetadata, which applies to every kind
	match    *match.Match
	provider string
	// scope is the first one or two fields of the location. Every change is within it.
	scope []string
	// isConstant is true if the written value depends on neither the object's metadata nor the request.
	isConstant bool
}

func newMutator(object *manifest.Object, isTrusted bool) (*mutator, error) {
	m := &mutator{name: admission.GetPolicyName(object), origin: object.Origin}
	var err error
	switch object.GetKind() {
	case "Assign":
		m.Mutator, err = buildMutator(object, isTrusted, mutators.MutatorForAssign, func(a *unversioned.Assign) {
			m.applyTo, m.match, m.provider = a.Spec.ApplyTo, &a.Spec.Match, applyProviderDefaults(a.Spec.Parameters.Assign)
			m.isConstant = a.Spec.Parameters.Assign.Value != nil
		})
	case "AssignMetadata":
		m.Mutator, err = buildMutator(object, isTrusted, mutators.MutatorForAssignMetadata, func(a *unversioned.AssignMetadata) {
			m.match, m.provider = &a.Spec.Match, applyProviderDefaults(a.Spec.Parameters.Assign)
			m.isConstant = a.Spec.Parameters.Assign.Value != nil
		})
	case "ModifySet":
		m.Mutator, err = buildMutator(object, isTrusted, mutators.MutatorForModifySet, func(a *unversioned.ModifySet) {
			a.Spec.Parameters.Operation = cmp.Or(a.Spec.Parameters.Operation, unversioned.MergeOp) // the CRD's default
			m.applyTo, m.match, m.isConstant = a.Spec.ApplyTo, &a.Spec.Match, true
		})
	case "AssignImage":
		m.Mutator, err = buildMutator(object, isTrusted, mutators.MutatorForAssignImage, func(a *unversioned.AssignImage) {
			m.applyTo, m.match, m.isConstant = a.Spec.ApplyTo, &a.Spec.Match, true
		})
	default:
		err = object.Origin.Errorf("%s has no kind %q", object.GetAPIVersion(), object.GetKind())
	}
	if !isTrusted && m.match != nil {
		// Gatekeeper's error for several invalid selector keys depends on map order, so this one takes precedence.
		_, labelErr := admission.ParseSelector(m.match.LabelSelector)
		_, namespaceErr := admission.ParseSelector(m.match.NamespaceSelector)
		if err := errors.Join(labelErr, namespaceErr); err != nil {
			return nil, object.Origin.At("spec", "match").Errorf("%s: %w", m.name, err)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, node := range m.Path().Nodes {
		field, isField := node.(*parser.Object)
		if !isField || len(m.scope) == 2 {
			break
		}
		m.scope = append(m.scope, field.Reference)
	}
	return m, nil
}

func (m *mutator) matchesObject(r *admission.Review, mutable *types.Mutable) (bool, error) {
	if m.applyTo != nil && !match.AppliesGVKAndOperation(m.applyTo, mutable.Object.GroupVersionKind(), mutable.Operation) {
		return false, nil
	}
	return r.Matches(m.name, m.match, &match.Matchable{Object: mutable.Object, Namespace: mutable.Namespace, Source: mutable.Source})
}

// buildMutator decodes object, calls inspect on the result, and compiles it.
func buildMutator[T any, M types.Mutator](
	object *manifest.Object, isTrusted bool, compile func(*T) (M, error), inspect func(*T),
) (types.Mutator, error) {
	typed := new(T)
	if err := decodePolicy(object, typed, isTrusted); err != nil {
		return nil, err
	}
	inspect(typed)
	compiled, err := compile(typed)
	if err != nil {
		return nil, newCompileError(object, err)
	}
	return compiled, nil
}

// decodePolicy decodes object into target. Unless isTrusted, it rejects unknown fields, as kubectl's strict validation does.
func decodePolicy(object *manifest.Object, target any, isTrusted bool) error {
	if isTrusted {
		return object.DecodeInto(target)
	}
	content := object.DeepCopy().Object
	delete(content, "status")
	return manifest.Document{Origin: object.Origin, Value: content}.Decode(target)
}

// applyProviderDefaults applies the CRD's defaults to the externalData of field, and returns its provider's name or "".
func applyProviderDefaults(field unversioned.AssignField) string {
	external := field.ExternalData
	if external == nil {
		return ""
	}
	external.DataSource = cmp.Or(external.DataSource, types.DataSourceValueAtLocation)
	external.FailurePolicy = cmp.Or(external.FailurePolicy, types.FailurePolicyFail)
	return external.Provider
}

var unquotedKeyPattern = regexp.MustCompile(`^(.*?\.(?:labels|annotations|nodeSelector|matchLabels|limits|requests|data)\.)([^"']+)$`)

func newCompileError(object *manifest.Object, err error) error {
	location, _, _ := unstructured.NestedString(object.Object, "spec", "location")
	if _, syntaxErr := parser.Parse(location); syntaxErr == nil {
		return object.Origin.Errorf("%s: %w", object.Title(), err)
	}
	hint := "a key with a dot or a slash needs quotes"
	if parts := unquotedKeyPattern.FindStringSubmatch(location); parts != nil {
		hint = fmt.Sprintf("write it as '%s%q'", parts[1], parts[2])
	}
	return object.Origin.At("spec", "location").Errorf("%s: %w; %s", object.Title(), err, hint)
}
