package credentials

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	mutationsv1 "github.com/open-policy-agent/gatekeeper/v3/apis/mutations/v1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/tester"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// AppLabel opts a pod in. Its value is the app's name.
	AppLabel = "appconfigmgr.cft.dev/application"
	// NamespaceLabel identifies a managed mutator or Secret. Its value is the app's namespace.
	NamespaceLabel = "tenantgate.dev/app-namespace"
	// VaultConfigMap is the ConfigMap in the system namespace that contains Vault's address and paths.
	VaultConfigMap = "vault"

	mutatorPrefix   = "tenantgate-app-"
	markerLocation  = `metadata.annotations."tenantgate.dev/credentials"`
	accountLocation = "spec.serviceAccountName"
	allContainers   = "*"
)

// The kinds that BuildMutators returns.
var (
	assignKind         = mutationsv1.GroupVersion.WithKind("Assign")
	assignMetadataKind = mutationsv1.GroupVersion.WithKind("AssignMetadata")
	MutatorKinds       = []schema.GroupVersionKind{assignKind, assignMetadataKind}
)

// BuildMutators returns the mutators that inject the credentials of app into its new pods. vault is the data of VaultConfigMap.
func (s Settings) BuildMutators(app *App, vault map[string]string) ([]runtime.Object, []Problem) {
	if field := s.findInvalidField(app); field != "" {
		return nil, app.newProblems("InvalidApp", "%s cannot be used, so the app has no mutators. Run `tenantgate check` for the reason.", field)
	}
	mutators := buildAccountMutators(app)
	switch app.accessType() {
	case FromSecret:
		mutators = append(mutators, buildSecretMutators(app)...)
	case FromVault:
		login, problems := s.buildVaultLogin(app, vault)
		if problems != nil {
			return mutators, problems
		}
		mutators = append(mutators, s.buildVaultMutators(app, login)...)
	}
	return mutators, nil
}

func buildAccountMutators(app *App) []runtime.Object {
	var mutators []runtime.Object
	byAccount := groupServices(app, func(service Service) []string { return []string{service.ServiceAccount} })
	delete(byAccount, "")
	for _, account := range slices.Sorted(maps.Keys(byAccount)) {
		mutators = append(mutators, podSelection{app, byAccount[account]}.buildAssign("account", account, accountLocation, account))
	}
	return mutators
}

func buildSecretMutators(app *App) []runtime.Object {
	if len(app.Spec.Services) == 0 {
		return nil
	}
	allPods := podSelection{app: app}
	for _, service := range app.Spec.Services {
		allPods.services = append(allPods.services, service.DeploymentApp)
	}
	mutators := []runtime.Object{allPods.buildMarkerMutator(), allPods.buildEntryMutator("volume", "spec.volumes", secretVolume.Name, &secretVolume)}
	byContainer := groupServices(app, listContainerNames)
	for _, container := range slices.Sorted(maps.Keys(byContainer)) {
		mutators = append(mutators, podSelection{app, byContainer[container]}.buildKeyMutators(container)...)
	}
	return mutators
}

// listContainerNames returns the names that the main container of service may have: web and web-1 for web-1.
func listContainerNames(service Service) []string {
	var names []string
	parts := strings.Split(service.DeploymentApp, "-")
	for i := range parts {
		if name := strings.Join(parts[:i+1], "-"); len(content.IsDNS1123Label(name)) == 0 {
			names = append(names, name)
		}
	}
	return names
}

// groupServices groups the services of app by key, so that each group can share a mutator.
func groupServices(app *App, getKeys func(Service) []string) map[string][]string {
	groups := map[string][]string{}
	for _, service := range app.Spec.Services {
		for _, key := range getKeys(service) {
			groups[key] = append(groups[key], service.DeploymentApp)
		}
	}
	return groups
}

func (s Settings) buildVaultLogin(app *App, vault map[string]string) (vaultLogin, []Problem) {
	const reason, address, clusterPath, enginePath = "VaultSettingMissing", "vault-addr", "vault-cluster-path", "gcp-vault-path"
	if s.VaultImage == "" {
		return vaultLogin{}, app.newProblems(reason, "The setting credentials.vaultImage names no image.")
	}
	missingKeys := slices.DeleteFunc([]string{address, clusterPath, enginePath}, func(key string) bool { return vault[key] != "" })
	if len(missingKeys) > 0 {
		return vaultLogin{}, app.newProblems(reason, "ConfigMap %s/%s gives no %s.", s.SystemNamespace, VaultConfigMap, strings.Join(missingKeys, ", "))
	}
	roleset := app.Spec.Auth.Access.Vault.Roleset
	return vaultLogin{address: vault[address], clusterPath: vault[clusterPath], role: roleset, keyPath: vault[enginePath] + "/key/" + roleset}, nil
}

func (s Settings) buildVaultMutators(app *App, login vaultLogin) []runtime.Object {
	allPods := podSelection{app: app}
	authContainer, renewalContainer := s.buildVaultContainers(login)
	// Gatekeeper runs mutators in name order, and each appends its container.
	mutators := append(allPods.buildKeyMutators(allContainers), allPods.buildMarkerMutator(),
		allPods.buildEntryMutator("init-1", "spec.initContainers", authContainer.Name, &authContainer),
		allPods.buildEntryMutator("init-2", "spec.initContainers", renewalContainer.Name, &renewalContainer),
	)
	for _, volume := range vaultVolumes {
		mutators = append(mutators, allPods.buildEntryMutator("volume", "spec.volumes", volume.Name, &volume))
	}
	return mutators
}

// podSelection selects the pods of app that belong to services, or all its pods if services is nil.
type podSelection struct {
	app      *App
	services []string
}

func (p podSelection) buildKeyMutators(container string) []runtime.Object {
	parent := "spec.containers[name: *]"
	if container != allContainers {
		parent = formatEntryLocation("spec.containers", container)
	}
	mount := p.buildEntryMutator("mount", parent+".volumeMounts", keyMount.Name, &keyMount)
	variable := p.buildEntryMutator("env", parent+".env", keyVariable.Name, &keyVariable)
	// Without the test, Gatekeeper would add a container of that name.
	mount.Spec.Parameters.PathTests = []mutationsv1.PathTest{{SubPath: parent, Condition: tester.MustExist}}
	variable.Spec.Parameters.PathTests = mount.Spec.Parameters.PathTests
	return []runtime.Object{mount, variable}
}

// buildEntryMutator returns a mutator that replaces or appends the entry name of list.
func (p podSelection) buildEntryMutator(purpose, list, name string, typed any) *mutationsv1.Assign {
	location := formatEntryLocation(list, name)
	return p.buildAssign(purpose, location, location, toUnstructured(typed))
}

func formatEntryLocation(list, name string) string { return fmt.Sprintf("%s[name: %q]", list, name) }

func toUnstructured(typed any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // Every pointer to a Kubernetes API struct is convertible.
	}
	return fields
}

// A running pod's spec is immutable, so mutating on UPDATE would block every update of an older pod.
var podCreateRequests = match.MutationApplyTo{
	Groups: []string{""}, Versions: []string{"v1"}, Kinds: []string{"Pod"},
	Operations: []admissionv1.OperationType{admissionv1.Create},
}

var podKind = match.Kinds{APIGroups: []string{""}, Kinds: []string{"Pod"}}

func (p podSelection) buildAssign(purpose, key, location string, value any) *mutationsv1.Assign {
	return &mutationsv1.Assign{
		APIVersion: mutationsv1.GroupVersion.String(), Kind: assignKind.Kind, ObjectMeta: p.buildMetadata(purpose, key),
		Spec: mutationsv1.AssignSpec{
			ApplyTo:    []match.MutationApplyTo{podCreateRequests},
			Match:      p.buildMatch(),
			Location:   location,
			Parameters: mutationsv1.Parameters{Assign: mutationsv1.AssignField{Value: &types.Anything{Value: value}}},
		},
	}
}

func (p podSelection) buildMarkerMutator() *mutationsv1.AssignMetadata {
	podMatch := p.buildMatch()
	podMatch.Kinds = []match.Kinds{podKind}
	return &mutationsv1.AssignMetadata{
		APIVersion: mutationsv1.GroupVersion.String(), Kind: assignMetadataKind.Kind, ObjectMeta: p.buildMetadata("marker", ""),
		Spec: mutationsv1.AssignMetadataSpec{
			Match:      podMatch,
			Location:   markerLocation,
			Parameters: mutationsv1.MetadataParameters{Assign: mutationsv1.AssignField{Value: &types.Anything{Value: string(p.app.accessType())}}},
		},
	}
}

func (p podSelection) buildMatch() match.Match {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{AppLabel: p.app.Name}}
	if p.services != nil {
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: slices.Sorted(slices.Values(p.services))},
		}
	}
	return match.Match{Namespaces: []wildcard.Wildcard{wildcard.Wildcard(p.app.Namespace)}, LabelSelector: selector}
}

// buildMetadata names a mutator within Gatekeeper's limit of 63 characters. The hash distinguishes mutators with the
// same purpose, and namespaces with the same prefix.
func (p podSelection) buildMetadata(purpose, key string) metav1.ObjectMeta {
	const maxNamespaceLength, hashBytes = 22, 8
	namespace := p.app.Namespace
	hash := sha256.Sum256([]byte(namespace + "/" + key))
	return metav1.ObjectMeta{
		Name:   fmt.Sprintf("%s%s-%s-%x", mutatorPrefix, namespace[:min(len(namespace), maxNamespaceLength)], purpose, hash[:hashBytes]),
		Labels: map[string]string{NamespaceLabel: namespace},
	}
}
