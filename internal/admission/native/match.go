package native

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/kubeapiserver/admission/exclusion"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
)

// IsExempt reports whether the API server skips all policies and webhooks for attributes, as it does for admission
// configuration and for token and access reviews.
func IsExempt(attributes apiadmission.Attributes) bool {
	return rules.IsExemptAdmissionConfigurationResource(attributes) ||
		slices.Contains(excludedResources, attributes.GetResource().GroupResource())
}

var excludedResources = exclusion.Excluded()

// failingNamespaceLister fails every lookup, which shows whether a match depends on the Namespace.
type failingNamespaceLister struct{ corelisters.NamespaceLister }

func (failingNamespaceLister) Get(name string) (*corev1.Namespace, error) {
	return nil, fmt.Errorf("namespace %q was not supplied", name)
}

func newMatcher(call *apiserver.Call) *matching.Matcher {
	return matching.NewMatcher(admission.NamespaceLister{Review: call.Review}, nil)
}

// selectsByMissingLabels reports whether the labels of a Namespace that was not supplied determine if binding applies.
func selectsByMissingLabels(call *apiserver.Call, p generic.PolicyAccessor, binding generic.BindingAccessor) bool {
	if !call.IsNamespaceMissing() || !readsLabels(p.GetMatchConstraints()) && !readsLabels(binding.GetMatchResources()) {
		return false
	}
	// The matcher returns the lister's error only if all other criteria match.
	matcher := generic.NewPolicyMatcher(matching.NewMatcher(failingNamespaceLister{}, nil))
	policyMatches, _, _, policyErr := matcher.DefinitionMatches(call.Attributes, call.Server.NewObjectInterfaces(), p)
	bindingMatches, bindingErr := matcher.BindingMatches(call.Attributes, call.Server.NewObjectInterfaces(), binding)
	return (policyMatches || policyErr != nil) && (bindingMatches || bindingErr != nil)
}

// readsLabels reports whether the namespaceSelector of resources uses a label other than the name, which is known, and
// IgnoreLabel, which is assumed to be absent.
func readsLabels(resources *registrationv1.MatchResources) bool {
	if resources == nil {
		return false
	}
	keys := slices.Collect(maps.Keys(resources.NamespaceSelector.MatchLabels))
	for _, requirement := range resources.NamespaceSelector.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return key != corev1.LabelMetadataName && key != admission.IgnoreLabel })
}

func getParameterInformer(call *apiserver.Call, kind *registrationv1.ParamKind) (informers.GenericInformer, meta.RESTScope) {
	if kind == nil {
		return nil, nil
	}
	return call.Server.GetParameterInformer(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind))
}

// explainSkip returns the reason why p was not evaluated under binding.
func explainSkip(call *apiserver.Call, p generic.PolicyAccessor, binding generic.BindingAccessor) string {
	matcher := generic.NewPolicyMatcher(newMatcher(call))
	if matches, _, _, _ := matcher.DefinitionMatches(call.Attributes, call.Server.NewObjectInterfaces(), p); !matches {
		resource := strings.TrimSuffix(call.Header.Resource.Resource+"/"+call.Header.SubResource, "/")
		return fmt.Sprintf("matchConstraints do not select this %s of %s", call.Header.Operation, resource)
	}
	if matches, _ := matcher.BindingMatches(call.Attributes, call.Server.NewObjectInterfaces(), binding); !matches {
		return "the matchResources of binding " + binding.GetName() + " do not select it"
	}
	return "a matchCondition is false, or binding " + binding.GetName() + " finds no parameters"
}
