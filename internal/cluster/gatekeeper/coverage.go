package gatekeeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tenantgate/tenantgate/internal/cluster"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// WebhookCoverage determines which requests Gatekeeper receives.
type WebhookCoverage struct {
	excluder *process.Excluder
	webhooks map[process.Process][]webhook.WebhookAccessor
	mapper   meta.RESTMapper
	compiler func() cel.ConditionCompiler
}

// ReadWebhookCoverage reads Gatekeeper's webhooks and Config.
func ReadWebhookCoverage(ctx context.Context, c *cluster.Client) (*WebhookCoverage, error) {
	var mutating admissionv1.MutatingWebhookConfigurationList
	var validating admissionv1.ValidatingWebhookConfigurationList
	excluder, err := ReadExcluder(ctx, c)
	if err := errors.Join(err, c.Kube.List(ctx, &mutating, gatekeeperLabels), c.Kube.List(ctx, &validating, gatekeeperLabels)); err != nil {
		return nil, err
	}
	r := &WebhookCoverage{excluder, map[process.Process][]webhook.WebhookAccessor{}, c.Kube.RESTMapper(),
		sync.OnceValue(func() cel.ConditionCompiler {
			return cel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
		})}
	add := func(gatekeeperProcess process.Process, path string, hook webhook.WebhookAccessor) {
		if target := hook.GetClientConfig(); strings.HasSuffix(ptr.Deref(target.URL, ""), path) || target.Service != nil &&
			ptr.Deref(target.Service.Path, "") == path {
			r.webhooks[gatekeeperProcess] = append(r.webhooks[gatekeeperProcess], hook)
		}
	}
	for _, configuration := range mutating.Items {
		for _, hook := range configuration.Webhooks {
			add(process.Mutation, "/v1/mutate", webhook.NewMutatingWebhookAccessor(hook.Name, configuration.Name, &hook))
		}
	}
	for _, configuration := range validating.Items {
		for _, hook := range configuration.Webhooks {
			add(process.Webhook, "/v1/admit", webhook.NewValidatingWebhookAccessor(hook.Name, configuration.Name, &hook))
		}
	}
	return r, nil
}

var webhookNames = map[process.Process]string{process.Mutation: "mutating webhook", process.Webhook: "validating webhook"}

// FindUncoveredNamespaces returns one finding for each reason why gatekeeperProcess skips CREATE or UPDATE requests for
// kinds in some of namespaces.
func (r *WebhookCoverage) FindUncoveredNamespaces(ctx context.Context, gatekeeperProcess process.Process, namespaces []*manifest.Object, kinds []schema.GroupKind) []result.Finding {
	var mappings []*meta.RESTMapping
	for _, kind := range kinds {
		if mapping, err := r.mapper.RESTMapping(kind); err == nil { // A kind that is not served gets no requests.
			mappings = append(mappings, mapping)
		}
	}
	namespacesByReason := map[string][]string{}
	for _, namespace := range namespaces {
		if reason := r.findSkipReason(ctx, gatekeeperProcess, namespace, mappings); reason != "" {
			namespacesByReason[reason] = append(namespacesByReason[reason], namespace.GetName())
		}
	}
	var findings []result.Finding
	for _, reason := range slices.Sorted(maps.Keys(namespacesByReason)) {
		findings = append(findings, result.NewFinding("Gatekeeper",
			fmt.Sprintf("Its %s, in %s.", reason, cluster.FormatTruncatedList(namespacesByReason[reason])),
			"Change that in Gatekeeper's Helm values, manifest or Config, or remove the label "+pack.IgnoreLabel+" from the namespace."))
	}
	return findings
}

func (r *WebhookCoverage) findSkipReason(ctx context.Context, gatekeeperProcess process.Process, namespace *manifest.Object, mappings []*meta.RESTMapping) string {
	if excluded, _ := r.excluder.IsNamespaceExcluded(gatekeeperProcess,
		namespace); excluded { // It fails only for an object with no metadata.
		return fmt.Sprintf("Config turns the process %s off", gatekeeperProcess)
	}
	for _, mapping := range mappings {
		for _, operation := range []admission.Operation{admission.Create, admission.Update} {
			reason := "is missing"
			for _, hook := range r.webhooks[gatekeeperProcess] {
				if reason = r.findWebhookSkipReason(ctx, gatekeeperProcess, hook, namespace, mapping, operation); reason == "" {
					break
				}
			}
			if reason != "" {
				return webhookNames[gatekeeperProcess] + " " + reason
			}
		}
	}
	return ""
}

// findWebhookSkipReason runs the API server's matchers on an unlabeled object. It returns "" if hook matches.
func (r *WebhookCoverage) findWebhookSkipReason(ctx context.Context, gatekeeperProcess process.Process, hook webhook.WebhookAccessor, namespace *manifest.Object, mapping *meta.RESTMapping, operation admission.Operation) string {
	namespaces, err := hook.GetParsedNamespaceSelector()
	if err != nil || !namespaces.Matches(labels.Set(namespace.GetLabels())) {
		return "is skipped by its namespaceSelector"
	}
	// A tenant controls its labels. They may exclude an object from mutation, but must not exclude it from validation.
	objects, err := hook.GetParsedObjectSelector()
	if err != nil || !objects.Matches(labels.Set{}) || gatekeeperProcess == process.Webhook && !objects.Empty() {
		return "is skipped by its objectSelector"
	}
	object, namespaceName := &unstructured.Unstructured{}, ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespaceName = namespace.GetName()
	}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	object.SetNamespace(namespaceName)
	object.SetName(ProbeName)
	var old runtime.Object
	if operation == admission.Update {
		old = object
	}
	for _, requester := range []*user.DefaultInfo{
		{Name: "tenant", Groups: []string{user.AllAuthenticated}},
		newServiceAccountUser(namespace.GetName(), "default"),
		newServiceAccountUser(metav1.NamespaceSystem, "replicaset-controller"),
	} {
		request := admission.NewAttributesRecord(object, old, mapping.GroupVersionKind, namespaceName, ProbeName, mapping.Resource,
			"", operation, nil, false, requester)
		if !slices.ContainsFunc(hook.GetRules(), func(rule admissionv1.RuleWithOperations) bool {
			return (&rules.Matcher{Rule: rule, Attr: request}).Matches()
		}) {
			return fmt.Sprintf("has no rule for %s of %s", operation, mapping.Resource.GroupResource())
		}
		if len(hook.GetMatchConditions()) == 0 {
			break
		}
		versioned := &admission.VersionedAttributes{
			Attributes: request, VersionedKind: mapping.GroupVersionKind,
			VersionedObject: admission.NewLazyObject(object), VersionedOldObject: admission.NewLazyObject(old),
		}
		if !hook.GetCompiledMatcher(r.compiler()).Match(ctx, versioned, nil, authorizerfactory.NewAlwaysDenyAuthorizer()).Matches {
			return fmt.Sprintf("is skipped for %s by its matchConditions", mapping.Resource.GroupResource())
		}
	}
	return ""
}

func newServiceAccountUser(namespace, name string) *user.DefaultInfo {
	return &user.DefaultInfo{Name: serviceaccount.MakeUsername(namespace, name),
		Groups: append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated)}
}
