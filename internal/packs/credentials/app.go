// Package credentials builds the mutators and Secrets that provide an app's pods with a Google Cloud key and a service account.
package credentials

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// Pack is the pack's name.
const Pack = "credentials"

// AppKind is the kind that describes an app.
var AppKind = schema.GroupVersionKind{Group: "appconfigmgr.cft.dev", Version: "v1alpha1", Kind: "AppEnvConfigTemplateV2"}

//go:embed crd.yaml
var crdYAML []byte

// ParseCRD returns the CRD of AppKind.
func ParseCRD() (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, yaml.UnmarshalStrict(crdYAML, crd)
}

// Settings are described in rego/credentials/pack.yaml.
type Settings struct {
	SystemNamespace     string   `json:"systemNamespace"`
	ProtectedNamespaces []string `json:"protectedNamespaces"`
	VaultImage          string   `json:"vaultImage"`
	VaultKeyPeriod      string   `json:"vaultKeyPeriod"`
	MaxServices         int      `json:"maxServices"`
}

func (s Settings) listProtectedNamespaces() []string {
	return append(slices.Clone(s.ProtectedNamespaces), s.SystemNamespace)
}

// App holds the fields of an AppEnvConfigTemplateV2 that this pack reads.
type App struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Auth struct {
			Access *Access `json:"gcpAccess"`
		} `json:"auth"`
		Services []Service `json:"services"`
	} `json:"spec"`
}

// AccessType is the source of an app's key.
type AccessType string

// The access types.
const (
	FromSecret AccessType = "secret"
	FromVault  AccessType = "vault"
)

// Access configures the source of an app's key.
type Access struct {
	Type   AccessType `json:"accessType"`
	Secret struct {
		Name string `json:"name"`
	} `json:"secretInfo"`
	Vault struct {
		ServiceAccount string `json:"serviceAccount"`
		Path           string `json:"path"`
		Roleset        string `json:"roleset"`
	} `json:"vaultInfo"`
}

// Service is the pods of an app that have one value of the label "app".
type Service struct {
	DeploymentApp  string `json:"deploymentApp"`
	ServiceAccount string `json:"serviceAccount"`
}

func (a *App) accessType() AccessType {
	if a.Spec.Auth.Access == nil {
		return ""
	}
	return a.Spec.Auth.Access.Type
}

// Problem describes why an app's configuration cannot be fully applied. It never contains Secret data.
type Problem struct {
	App             *App
	Reason, Message string
}

func (a *App) newProblems(reason, format string, args ...any) []Problem {
	return []Problem{{App: a, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// SelectActiveApp returns the app of a namespace that receives credentials, or nil. Admission denies a second app; if
// one exists anyway, the oldest is selected.
func (s Settings) SelectActiveApp(apps []*App) (activeApp *App, problems []Problem) {
	apps = slices.SortedFunc(slices.Values(apps), func(a, b *App) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, app := range apps {
		switch {
		case app.DeletionTimestamp != nil:
		case slices.Contains(s.listProtectedNamespaces(), app.Namespace):
			problems = append(problems, app.newProblems("ProtectedNamespace", "No app may change the pods of namespace %s.", app.Namespace)...)
		case activeApp != nil:
			problems = append(problems, app.newProblems("SecondApp", "This namespace already has the app %s. Add the services to it.", activeApp.Name)...)
		default:
			activeApp = app
		}
	}
	return activeApp, problems
}

var rolesetPattern = regexp.MustCompile(`^\w([-\w.]*\w)?$`)

// findInvalidField returns the path of a field from which no valid mutator can be built, or "". K8sAppConfig denies
// such apps, except while Gatekeeper is down or only warns.
func (s Settings) findInvalidField(app *App) string {
	access := app.Spec.Auth.Access
	switch {
	case len(content.IsDNS1123Label(app.Namespace)) > 0:
		return "metadata.namespace"
	case !isSelectable(app.Name):
		return "metadata.name"
	case access != nil && access.Type != FromSecret && access.Type != FromVault:
		return "spec.auth.gcpAccess.accessType"
	case app.accessType() == FromVault && !rolesetPattern.MatchString(access.Vault.Roleset):
		return "spec.auth.gcpAccess.vaultInfo.roleset"
	case len(app.Spec.Services) > s.MaxServices:
		return "spec.services"
	}
	seen := map[string]bool{}
	for i, service := range app.Spec.Services {
		if !isSelectable(service.DeploymentApp) || seen[service.DeploymentApp] {
			return fmt.Sprintf("spec.services[%d].deploymentApp", i)
		}
		if service.ServiceAccount != "" && !isObjectName(service.ServiceAccount) {
			return fmt.Sprintf("spec.services[%d].serviceAccount", i)
		}
		seen[service.DeploymentApp] = true
	}
	if app.accessType() == FromSecret && len(groupServices(app, listContainerNames)) > s.maxContainerNames() {
		return "spec.services"
	}
	return ""
}

// maxContainerNames limits an app's mutators, since each name needs two. K8sAppConfig has the same limit.
func (s Settings) maxContainerNames() int { return max(40, 2*s.MaxServices) }

func isSelectable(value string) bool { return value != "" && len(content.IsLabelValue(value)) == 0 }

func isObjectName(name string) bool { return len(content.IsDNS1123Subdomain(name)) == 0 }
