// Package admission defines the types that all admission stages share: the request, the inventory and the verdict. Each
// stage is a subpackage, and package simulator runs them in order. None depends on a pack.
package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/storage/names"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/tenantgate/tenantgate/internal/admission/limit"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// IgnoreLabel exempts a namespace from Gatekeeper's default webhooks.
const IgnoreLabel = "admission.gatekeeper.sh/ignore"

// Review holds the state of one request during its evaluation.
type Review struct {
	Request
	Inventory *Inventory
	Verdict   *Verdict
	// ProviderErr is set once a policy queries a key for which its provider has no value.
	ProviderErr error
	// DisabledMutators are skipped, to determine which violations they cause.
	DisabledMutators []Name
	// GeneratedName, when set, replaces the default name of an object that has only a generateName.
	GeneratedName string

	namespace *cachedNamespace // nil for a cluster-scoped object, and for a Namespace that was not supplied
	mutex     sync.Mutex       // guards ProviderErr: Gatekeeper queries providers concurrently
}

// NewReview returns the review of request. It fails if the request's Namespace in inventory does not decode.
func NewReview(inventory *Inventory, request Request) (r *Review, err error) {
	r = &Review{Request: request, Inventory: inventory, Verdict: &Verdict{Object: request.Object}}
	if load := inventory.namespaces[request.Namespace()]; load != nil && request.Namespace() != "" {
		r.namespace, err = load()
	}
	return r, err
}

// IsMutatorDisabled reports whether mutator is in DisabledMutators.
func (r *Review) IsMutatorDisabled(mutator Name) bool {
	return slices.Contains(r.DisabledMutators, mutator)
}

// AddStep appends a step to the verdict if Explain is set.
func (r *Review) AddStep(policy Name, outcome, reason string) {
	if r.Explain {
		r.Verdict.Steps = append(r.Verdict.Steps, Step{Policy: policy, Outcome: outcome, Reason: reason})
	}
}

// NamespaceObject returns the request's Namespace, or nil if it has none or the Namespace was not supplied.
func (r *Review) NamespaceObject() *corev1.Namespace {
	if r.namespace == nil {
		return nil
	}
	return &r.namespace.Namespace
}

// IsNamespaceMissing reports whether the request is in a namespace whose object was not supplied.
func (r *Review) IsNamespaceMissing() bool { return r.namespace == nil && r.Namespace() != "" }

// NewMissingNamespaceError returns the error for policy, which depends on the request's missing Namespace.
func (r *Review) NewMissingNamespaceError(policy Name) error {
	return &MissingNamespaceError{r.Namespace(), policy}
}

// MissingNamespaceError reports that the verdict depends on a Namespace that was not supplied.
type MissingNamespaceError struct {
	Namespace string
	NeededBy  Name
}

func (e *MissingNamespaceError) Error() string {
	return fmt.Sprintf("Namespace %q was not supplied, and %s depends on it", e.Namespace, e.NeededBy)
}

// WithGeneratedName returns object with a name derived from its generateName, which the API server sets between mutation and
// validation. A Rego rule whose message contains the name would otherwise be undefined.
func WithGeneratedName(object *manifest.Object) *manifest.Object {
	if object == nil || object.GetName() != "" || object.GetGenerateName() == "" {
		return object
	}
	named := object.CloneMetadata()
	named.SetName(GenerateName(object.GetGenerateName()))
	return named
}

// AssignName is WithGeneratedName with the review's GeneratedName, if that is set.
func (r *Review) AssignName(object *manifest.Object) *manifest.Object {
	named := WithGeneratedName(object)
	if named != object && r.GeneratedName != "" {
		named.SetName(r.GeneratedName)
	}
	return named
}

// GenerateName returns prefix with a suffix of the API server's length. The suffix is constant, not random.
func GenerateName(prefix string) string {
	return prefix[:min(len(prefix), names.MaxGeneratedNameLength)] + "xxxxx"
}

// StartEvaluation applies the time and memory limits to one evaluation of policy. The caller must call stop.
func (r *Review) StartEvaluation(ctx context.Context, policy Name) (_ context.Context, stop func()) {
	return limit.Start(ctx, func(cause error) error {
		return r.Subject().Origin.Errorf("%s: %s %w", r.Subject().Title(), policy, cause)
	})
}

// NewStoppedError returns the error of a policy that was running when ctx ended.
func NewStoppedError(ctx context.Context, policy Name) error {
	return fmt.Errorf("%s %w", policy, context.Cause(ctx))
}

// CountCacheHit increments CacheHits if hit is true.
func (v *Verdict) CountCacheHit(hit bool) {
	if hit {
		v.CacheHits++
	}
}

// NamespaceLister lists the Namespace of one request, for Kubernetes' selector matching.
type NamespaceLister struct {
	corelisters.NamespaceLister // nil: the matchers call only Get
	Review                      *Review
}

// Get returns the request's Namespace, or its subject if that is one. A Namespace that was not supplied has only its name.
func (l NamespaceLister) Get(name string) (*corev1.Namespace, error) {
	if supplied := l.Review.NamespaceObject(); supplied != nil {
		return supplied, nil
	}
	namespace := &corev1.Namespace{Name: name}
	if match.IsNamespace(l.Review.Subject()) {
		namespace.Labels = cmp.Or(l.Review.OldObject, l.Review.Object).GetLabels()
	}
	namespace.Labels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: name})
	return namespace, nil
}

// Provider is an in-process implementation of an external data provider.
type Provider = func(keys []string) externaldata.Response

// QueryProvider returns the response of the provider called name. If there is no such provider, or it has no item for one of
// keys, QueryProvider sets ProviderErr, which fails the evaluation whatever the policy does with the response.
func (r *Review) QueryProvider(name string, keys []string) *externaldata.ProviderResponse {
	var response externaldata.Response
	if stub := r.Providers[name]; stub != nil {
		response = stub(keys)
	} else if provider := r.Inventory.Providers[name]; provider != nil {
		response = provider(keys)
	}
	for _, key := range keys {
		hasItem := slices.ContainsFunc(response.Items, func(item externaldata.Item) bool { return item.Key == key })
		if !hasItem && response.SystemError == "" {
			r.mutex.Lock()
			r.ProviderErr = fmt.Errorf("external data provider %q has no answer for %q; an admission table can give one", name, key)
			r.mutex.Unlock()
		}
	}
	return &externaldata.ProviderResponse{Response: response}
}
