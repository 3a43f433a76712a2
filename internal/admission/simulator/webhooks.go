package simulator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/webhookconfig/webhookconfigcache"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// These are the values of Gatekeeper's deploy/gatekeeper.yaml.
const (
	defaultGatekeeperNamespace = "gatekeeper-system"
	gatekeeperLabel            = "gatekeeper.sh/system"

	validatingHookName  = "validation.gatekeeper.sh"
	mutatingHookName    = "mutation.gatekeeper.sh"
	ignoreLabelHookName = "check-ignore-label.gatekeeper.sh"
)

const (
	validatingConfigurationKind = "ValidatingWebhookConfiguration"
	mutatingConfigurationKind   = "MutatingWebhookConfiguration"
)

// defaultRules are the rules of both policy webhooks in Gatekeeper's deploy/gatekeeper.yaml.
var defaultRules = []registrationv1.RuleWithOperations{{
	Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
	APIGroups:  []string{"*"}, APIVersions: []string{"*"}, Resources: []string{
		"*", "pods/ephemeralcontainers", "pods/exec", "pods/log", "pods/eviction", "pods/portforward", "pods/proxy",
		"pods/attach", "pods/binding", "pods/resize", "deployments/scale", "replicasets/scale", "statefulsets/scale",
		"replicationcontrollers/scale", "serviceaccounts/token", "services/proxy", "nodes/proxy",
		"certificatesigningrequests/approval", "services/status",
	},
}}

// defaultHook has no selectors, since findExemptionReason applies the default ones with or without the API server.
var defaultHook = webhook.NewValidatingWebhookAccessor("", "", &registrationv1.ValidatingWebhook{
	Rules:             defaultRules,
	MatchPolicy:       new(registrationv1.Exact),
	FailurePolicy:     new(registrationv1.Ignore),
	NamespaceSelector: &metav1.LabelSelector{},
	ObjectSelector:    &metav1.LabelSelector{},
})

// webhooks holds the configuration with which the API server calls Gatekeeper.
type webhooks struct {
	// namespace is the one that Gatekeeper runs in.
	namespace string
	// byProcess has the keys process.Webhook and process.Mutation.
	byProcess         map[process.Process]hookList
	checksIgnoreLabel bool
}

// hookList is the webhooks that call one of Gatekeeper's endpoints. It is never empty.
type hookList struct {
	hooks      []webhook.WebhookAccessor
	isSupplied bool
}

// loadWebhooks reads each of Gatekeeper's policy webhooks from policies, else from inventory, else uses the default.
func loadWebhooks(policies, inventory []*manifest.Object) (*webhooks, error) {
	w := &webhooks{
		namespace:         findGatekeeperNamespace(policies, inventory),
		byProcess:         map[process.Process]hookList{},
		checksIgnoreLabel: true,
	}
	for _, gatekeeperProcess := range []process.Process{process.Webhook, process.Mutation} {
		kind := validatingConfigurationKind
		if gatekeeperProcess == process.Mutation {
			kind = mutatingConfigurationKind
		}
		configurations := findConfigurations(policies, kind)
		// An invalid configuration in the inventory is denied by its own request, so it is not validated here.
		shouldValidate := len(configurations) > 0
		if !shouldValidate {
			configurations = findConfigurations(inventory, kind)
		}
		hooks, err := decodeHooks(configurations, shouldValidate)
		if err != nil {
			return nil, err
		}
		list := hookList{hooks, len(hooks) > 0}
		if !list.isSupplied {
			list.hooks = []webhook.WebhookAccessor{defaultHook}
		} else if kind == validatingConfigurationKind {
			w.checksIgnoreLabel = slices.ContainsFunc(configurations, hasIgnoreLabelHook)
		}
		w.byProcess[gatekeeperProcess] = list
	}
	return w, nil
}

// findConfigurations returns the webhook configurations of kind that call Gatekeeper, sorted by name.
func findConfigurations(objects []*manifest.Object, kind string) []*manifest.Object {
	var found []*manifest.Object
	for _, object := range objects {
		if object.GetKind() == kind && len(findGatekeeperHooks(object)) > 0 {
			found = append(found, object)
		}
	}
	slices.SortStableFunc(found, func(a, b *manifest.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}

// findGatekeeperHooks returns the webhooks of a configuration that call Gatekeeper's policies, and nil for any other
// object. Other projects use the same paths, so a renamed webhook counts only with Gatekeeper's label.
func findGatekeeperHooks(object *manifest.Object) []manifest.Document {
	name, path := validatingHookName, "/v1/admit"
	if object.Is(registrationv1.GroupName, mutatingConfigurationKind) {
		name, path = mutatingHookName, "/v1/mutate"
	} else if !object.Is(registrationv1.GroupName, validatingConfigurationKind) {
		return nil
	}
	isLabelled := object.GetLabels()[gatekeeperLabel] != ""
	return slices.DeleteFunc(listHooks(object), func(hook manifest.Document) bool {
		client := hook.Field("clientConfig")
		hasPath := client.Field("service").GetString("path") == path || strings.HasSuffix(client.GetString("url"), path)
		isGatekeeper := hook.GetString("name") == name || isLabelled && hasPath
		return !isGatekeeper
	})
}

func listHooks(configuration *manifest.Object) []manifest.Document {
	return manifest.Document{Value: configuration.Object}.Field("webhooks").Items()
}

func hasIgnoreLabelHook(configuration *manifest.Object) bool {
	return slices.ContainsFunc(listHooks(configuration), func(hook manifest.Document) bool {
		return hook.GetString("name") == ignoreLabelHookName
	})
}

// findGatekeeperNamespace returns the namespace of the Service that Gatekeeper's webhooks call, from the first of
// sources that has one.
func findGatekeeperNamespace(sources ...[]*manifest.Object) string {
	for _, objects := range sources {
		for _, kind := range []string{validatingConfigurationKind, mutatingConfigurationKind} {
			for _, configuration := range findConfigurations(objects, kind) {
				service := findGatekeeperHooks(configuration)[0].Field("clientConfig", "service")
				if namespace := service.GetString("namespace"); namespace != "" {
					return namespace
				}
			}
		}
	}
	return defaultGatekeeperNamespace
}

// decodeHooks returns Gatekeeper's webhooks in configurations, with the API server's defaults.
func decodeHooks(configurations []*manifest.Object, shouldValidate bool) ([]webhook.WebhookAccessor, error) {
	var hooks []webhook.WebhookAccessor
	for _, object := range configurations {
		var decoded []webhook.WebhookAccessor
		var err error
		if object.GetKind() == mutatingConfigurationKind {
			var typed registrationv1.MutatingWebhookConfiguration
			err = apiserver.DecodeAndValidate(object, &typed, shouldValidate)
			for _, hook := range typed.Webhooks {
				decoded = append(decoded, webhook.NewMutatingWebhookAccessor(hook.Name, typed.Name, &hook))
			}
		} else {
			var typed registrationv1.ValidatingWebhookConfiguration
			err = apiserver.DecodeAndValidate(object, &typed, shouldValidate)
			for _, hook := range typed.Webhooks {
				decoded = append(decoded, webhook.NewValidatingWebhookAccessor(hook.Name, typed.Name, &hook))
			}
		}
		if err != nil {
			return nil, err
		}
		gatekeeperHooks := findGatekeeperHooks(object)
		for _, hook := range decoded {
			if slices.ContainsFunc(gatekeeperHooks, func(d manifest.Document) bool { return d.GetString("name") == hook.GetName() }) {
				hooks = append(hooks, hook)
			}
		}
	}
	return hooks, nil
}

// buildMatchingConfig returns the scope of the validating webhook, which Gatekeeper copies to the native policies
// that it generates.
func (w *webhooks) buildMatchingConfig() *webhookconfigcache.WebhookMatchingConfig {
	list := w.byProcess[process.Webhook]
	hook := list.hooks[0]
	config := &webhookconfigcache.WebhookMatchingConfig{Rules: hook.GetRules(), MatchPolicy: hook.GetMatchPolicy()}
	if list.isSupplied {
		config.NamespaceSelector, config.ObjectSelector = hook.GetNamespaceSelector(), hook.GetObjectSelector()
		config.MatchConditions = hook.GetMatchConditions()
		return config
	}
	config.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: admission.IgnoreLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{w.namespace}},
	}}
	return config
}

// allowsReinvocation reports whether hook is a mutating webhook with reinvocationPolicy IfNeeded.
func allowsReinvocation(hook webhook.WebhookAccessor) bool {
	typed, isMutating := hook.GetMutatingWebhook()
	return isMutating && *typed.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy
}
