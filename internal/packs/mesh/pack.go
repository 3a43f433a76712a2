package mesh

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Hooks are the Go parts of the pack.
var Hooks = pack.Hooks{
	Name:  Pack,
	Kinds: append(pack.ListServerKinds(pack.StageControllers), pack.Kind{GroupVersionKind: PolicyKind, Stage: pack.StageRendered}),
	Build: buildPack,
}

// GetSettings returns the pack's section of the settings.
func GetSettings(librarySettings *pack.Settings) Settings {
	return pack.GetSection[Settings](librarySettings, Pack)
}

func buildPack(b *pack.Builder) error {
	settings := GetSettings(b.Settings)
	state, isSelected := buildState(b, settings), b.Settings.IsSelected(Pack)
	// If the pack is selected, policies are retained after the last project is deleted, because a workload without one
	// accepts all callers.
	if isSelected || state.HasProjects() {
		addPolicies(b, state)
	}
	if b.Settings.RunsController(Pack) {
		b.AddServer(settings.BuildController())
	}
	return nil
}

func buildState(b *pack.Builder, settings Settings) *State {
	state := NewState(settings)
	for _, object := range b.ClusterObjects {
		switch {
		case object.Is("", "Namespace"):
			state.Observe(&corev1.Namespace{Name: object.GetName(), Labels: object.GetLabels()}, true)
		case object.Is(PolicyKind.Group, PolicyKind.Kind), object.Is(ProjectKind.Group, ProjectKind.Kind):
			state.Observe(&object.Unstructured, true)
		case (object.Is("", "Pod") || object.Is("", "ServiceAccount")) && object.GetLabels()[settings.AppLabel] != "":
			if accountSource, err := parseAccountSource(object, settings.AppLabel); err != nil {
				b.Problems = append(b.Problems, err)
			} else {
				state.Observe(accountSource, true)
			}
		}
	}
	return state
}

// parseAccountSource decodes a Pod or a ServiceAccount, and rejects the names that the API server would. Otherwise an
// account named * in a file would become a wildcard.
func parseAccountSource(object *manifest.Object, appLabel string) (metav1.Object, error) {
	var accountSource metav1.Object = &corev1.ServiceAccount{}
	if object.GetKind() == "Pod" {
		accountSource = &corev1.Pod{}
	}
	if err := object.DecodeInto(accountSource); err != nil {
		return nil, err
	}
	validationErrors := slices.Concat(
		content.IsLabelValue(accountSource.GetLabels()[appLabel]),
		content.IsDNS1123Label(accountSource.GetNamespace()),
		content.IsDNS1123Subdomain(GetServiceAccount(accountSource)),
	)
	if len(validationErrors) > 0 {
		return nil, object.Origin.Errorf("%q has an app, namespace or account that no mesh policy can name: %s", object.Title(), validationErrors[0])
	}
	// Pods with the same generateName are distinct.
	accountSource.SetName(cmp.Or(accountSource.GetName(), object.Origin.String()))
	return accountSource, nil
}

func addPolicies(b *pack.Builder, state *State) {
	for _, scope := range state.ListScopes() {
		plan := state.BuildPlan(scope)
		for _, problem := range plan.Problems {
			if problem.Reason == NameTaken {
				b.Problems = append(b.Problems, fmt.Errorf("namespace %s: %s", problem.Namespace, problem.Message))
			}
		}
		for _, policy := range plan.Policies {
			// namespace and name become a file path.
			namespace, name := policy.Desired.GetNamespace(), policy.Desired.GetName()
			if len(content.IsDNS1123Label(namespace))+len(content.IsDNS1123Subdomain(name)) > 0 {
				b.Problems = append(b.Problems, fmt.Errorf("AuthorizationPolicy %q in namespace %q: the name is invalid", name, namespace))
				continue
			}
			b.Add(toManifest(policy.Desired))
		}
	}
}

// toManifest returns policy without server-populated fields.
func toManifest(policy *unstructured.Unstructured) *manifest.Object {
	object := manifest.New(map[string]any{"spec": policy.Object["spec"]})
	object.SetGroupVersionKind(policy.GroupVersionKind())
	object.SetNamespace(policy.GetNamespace())
	object.SetName(policy.GetName())
	object.SetLabels(policy.GetLabels())
	annotations := policy.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
	return object
}
