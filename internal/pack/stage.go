package pack

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// Stage is a step of an install. The order ensures that no valid pod is denied during the install.
type Stage int

// The stages, in order.
const (
	// StageUnspecified selects the stage of the object's kind.
	StageUnspecified Stage = iota
	// StageSettings is first, so that an install without a settings file resumes an interrupted one.
	StageSettings
	StageDefinitions
	StageSync
	// StageConfinement restricts a server before it has any permission.
	StageConfinement
	// StageServer is for servers that admission calls.
	StageServer
	// StageControllers is deleted first, because a controller would recreate its objects.
	StageControllers
	StageMutators
	StageTemplates
	StageConstraints
	StageFallbackPolicies
	// StageRendered is applied only through GitOps. In a cluster, the pack's controller reconciles these objects.
	StageRendered
)

var stages = [...]struct{ name, directory string }{
	StageSettings:         {"settings", "constraints"},
	StageDefinitions:      {"definitions", "templates"},
	StageSync:             {"sync", "constraints"},
	StageConfinement:      {"confinement", Servers},
	StageServer:           {"server", Servers},
	StageControllers:      {"controllers", Servers},
	StageMutators:         {"mutators", "assign"},
	StageTemplates:        {"templates", "templates"},
	StageConstraints:      {"constraints", "constraints"},
	StageFallbackPolicies: {"backstops", "constraints"},
	StageRendered:         {name: "rendered"},
}

func (s Stage) String() string { return stages[s].name }

// stageLabel records a stage that differs from that of the object's kind, so that the object is deleted in the correct order.
const stageLabel = "tenantgate.dev/stage"

// Kind is a kind that a pack may install, and its stage.
type Kind struct {
	schema.GroupVersionKind
	Stage Stage
}

// NewKinds lists kinds of one API version and stage.
func NewKinds(stage Stage, apiVersion string, names ...string) []Kind {
	return mapSlice(names, func(name string) Kind { return Kind{schema.FromAPIVersionAndKind(apiVersion, name), stage} })
}

// ListServerKinds returns the kinds that AddServer adds. A server's permissions are deleted before its Provider, so
// that it cannot register the Provider again.
func ListServerKinds(stage Stage) []Kind {
	return slices.Concat(
		NewKinds(stage, "externaldata.gatekeeper.sh/v1beta1", "Provider"),
		NewKinds(stage, "v1", "ServiceAccount"),
		NewKinds(stage, "rbac.authorization.k8s.io/v1", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
		NewKinds(stage, "v1", "Secret", "Service"),
		NewKinds(stage, "apps/v1", "Deployment"),
		NewKinds(stage, "policy/v1", "PodDisruptionBudget"),
	)
}

// commonKinds need no declaration. Within a stage, kinds are applied in this order and deleted in reverse.
var commonKinds = slices.Concat(
	NewKinds(StageDefinitions, "apiextensions.k8s.io/v1", "CustomResourceDefinition"),
	NewKinds(StageSync, "syncset.gatekeeper.sh/v1alpha1", "SyncSet"),
	NewKinds(StageServer, "v1", "Namespace"),
	ListServerKinds(StageServer),
	NewKinds(StageMutators, "mutations.gatekeeper.sh/v1", "Assign", "AssignMetadata", "ModifySet"),
	NewKinds(StageTemplates, "templates.gatekeeper.sh/v1", "ConstraintTemplate"),
	NewKinds(StageFallbackPolicies, "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
)

// Kinds returns every kind that the packs install, except constraints, in apply order.
func (c Catalog) Kinds() []schema.GroupVersionKind {
	declaredKinds := slices.Concat(commonKinds, slices.Concat(mapSlice(c, func(pack *Pack) []Kind { return pack.Kinds })...))
	var kinds []schema.GroupVersionKind
	for _, kind := range declaredKinds {
		if kind.Stage != StageRendered && !slices.Contains(kinds, kind.GroupVersionKind) {
			kinds = append(kinds, kind.GroupVersionKind)
		}
	}
	return kinds
}

// GetStage returns the stage of an object that has the pack labels, or StageUnspecified if its kind is undeclared.
func (c Catalog) GetStage(object *manifest.Object) Stage {
	labels, kind := object.GetLabels(), object.GroupVersionKind().GroupKind()
	for stage := range stages {
		if name := labels[stageLabel]; name != "" && name == stages[stage].name {
			return Stage(stage)
		}
	}
	if kind.Group == constraintVersion.Group {
		return StageConstraints
	}
	declaredKinds := commonKinds
	if i := slices.IndexFunc(c, func(pack *Pack) bool { return pack.Name == labels[Label] }); i >= 0 {
		declaredKinds = slices.Concat(c[i].Kinds, commonKinds)
	}
	if i := slices.IndexFunc(declaredKinds, func(k Kind) bool { return k.GroupKind() == kind }); i >= 0 {
		return declaredKinds[i].Stage
	}
	return StageUnspecified
}
