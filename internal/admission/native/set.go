// Package native runs ValidatingAdmissionPolicies and MutatingAdmissionPolicies with the API server's own dispatchers.
package native

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/celengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// The kinds of native policies. The kind of a binding has the suffix "Binding".
const (
	Validating = "ValidatingAdmissionPolicy"
	Mutating   = "MutatingAdmissionPolicy"
)

// FollowsAnnotation marks a fallback policy. Its value is the kind of the constraint whose enforcement the policy shares.
const FollowsAnnotation = "tenantgate.dev/follows"

// IsPolicyOrBinding reports whether object is a native policy or a binding.
func IsPolicyOrBinding(object *manifest.Object) bool {
	kind := strings.TrimSuffix(object.GetKind(), "Binding")
	return (kind == Validating || kind == Mutating) && object.GroupVersionKind().Group == registrationv1.GroupName
}

// Set holds native policies and their bindings.
type Set struct {
	// Unbound names the policies that have no binding, and the bindings that have no policy.
	Unbound []*manifest.Object

	validating []*validatingPolicy
	mutating   []*mutatingPolicy
}

// Compiler compiles each policy once, for any number of sets. The zero value is ready, and is safe for concurrent use.
type Compiler struct {
	validating parallel.OnceMap[string, compiledValidating]
	mutating   parallel.OnceMap[string, mutating.PolicyEvaluator]
	cel        celengine.Compiler
}

// compileOnce returns a function that returns the program for key in cache, and calls compile if there is none.
func compileOnce[P any](cache *parallel.OnceMap[string, P], key string, compile func() P) func() P {
	return sync.OnceValue(func() P {
		program, _ := cache.GetOrCompute(key, func() (P, error) { return compile(), nil })
		return program
	})
}

// policy holds the fields common to validating and mutating policies.
type policy struct {
	name   admission.Name
	object *manifest.Object
	// readsNamespace is true if the spec contains "namespaceObject", which CEL cannot access indirectly.
	readsNamespace bool
}

func newPolicy(object *manifest.Object) (p policy, specJSON string) {
	specJSON = manifest.FormatJSON(object.Object["spec"])
	return policy{admission.GetPolicyName(object), object, strings.Contains(specJSON, "namespaceObject")}, specJSON
}

// Load returns the Set of the policies and bindings in objects. Unless isTrusted, it rejects any that the API server would.
func (c *Compiler) Load(objects []*manifest.Object, isTrusted bool) (*Set, error) {
	s := &Set{}
	bindings := map[admission.Name][]*manifest.Object{}
	var policies []*manifest.Object
	for _, object := range objects {
		if kind, isBinding := strings.CutSuffix(object.GetKind(), "Binding"); isBinding {
			policy := admission.Name{Kind: kind, Name: manifest.Document{Value: object.Object}.Field("spec").GetString("policyName")}
			bindings[policy] = append(bindings[policy], object)
		} else if IsPolicyOrBinding(object) {
			policies = append(policies, object)
		}
	}
	// The API server's order is unspecified. Sorting makes the result independent of file order.
	slices.SortFunc(policies, func(a, b *manifest.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, object := range policies {
		policyBindings := bindings[admission.GetPolicyName(object)]
		delete(bindings, admission.GetPolicyName(object))
		if policyBindings == nil {
			s.Unbound = append(s.Unbound, object)
		}
		var err error
		if object.GetKind() == Mutating {
			err = c.addMutating(s, object, policyBindings, isTrusted)
		} else {
			_, err = c.addValidating(s, object, policyBindings, isTrusted)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(bindings), admission.Name.Compare) {
		s.Unbound = append(s.Unbound, bindings[name]...)
	}
	return s, nil
}

func decodeAll[T any, P interface {
	*T
	runtime.Object
}](isTrusted bool, objects ...*manifest.Object) ([]P, error) {
	typed := make([]P, len(objects))
	for i, object := range objects {
		typed[i] = new(T)
		if err := apiserver.DecodeAndValidate(object, typed[i], !isTrusted); err != nil {
			return nil, err
		}
	}
	return typed, nil
}

// ListValidators returns the ValidatingAdmissionPolicies, except those generated from constraints.
func (s *Set) ListValidators() (refs []admission.PolicyRef) {
	for _, p := range s.validating {
		if !p.isGenerated {
			refs = append(refs, admission.PolicyRef{Name: p.name, Origin: p.object.Origin})
		}
	}
	return refs
}

// ListCoverageTargets returns the units of test coverage: each validation, and each mutating policy.
func (s *Set) ListCoverageTargets() (refs []admission.PolicyRef) {
	for _, p := range s.validating {
		for i := range p.typed.Spec.Validations {
			if !p.isGenerated {
				origin := p.object.Origin.At("spec", "validations", strconv.Itoa(i))
				refs = append(refs, admission.PolicyRef{Name: p.getValidationName(i), Origin: origin})
			}
		}
	}
	for _, p := range s.mutating {
		refs = append(refs, admission.PolicyRef{Name: p.name, Origin: p.object.Origin})
	}
	return refs
}
