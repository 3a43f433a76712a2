package simulator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// activeConfigName is the name of the one Config that Gatekeeper reads.
const activeConfigName = "config"

// FindConfigIgnoreReason returns why Gatekeeper would ignore config, or "" if it reads it or config is another kind.
// Gatekeeper's namespace is that of its webhook configuration among objects, or else gatekeeper-system.
func FindConfigIgnoreReason(config *manifest.Object, objects []*manifest.Object) string {
	return findConfigIgnoreReason(config, findGatekeeperNamespace(objects))
}

func findConfigIgnoreReason(config *manifest.Object, gatekeeperNamespace string) string {
	if !config.Is(configGroup, "Config") {
		return ""
	}
	// A Config that was read from a cluster comes without the webhook configuration that gives the namespace.
	if config.GetName() == activeConfigName && (isLive(config) || config.GetNamespace() == gatekeeperNamespace) {
		return ""
	}
	reason := fmt.Sprintf("Gatekeeper reads only the Config named %q in its namespace, %s",
		activeConfigName, gatekeeperNamespace)
	if config.GetName() == activeConfigName && config.GetNamespace() != "" {
		reason += fmt.Sprintf("; if it runs in %q, supply its webhook configuration", config.GetNamespace())
	}
	return reason
}

// removeIgnoredConfigs returns a copy of objects without the Configs that Gatekeeper ignores.
func removeIgnoredConfigs(objects []*manifest.Object, gatekeeperNamespace string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool {
		return findConfigIgnoreReason(object, gatekeeperNamespace) != ""
	})
}

// restrictToSyncedKinds hides from Rego the objects that Gatekeeper would not sync, if supplied has a sync configuration.
// The synced kinds are those of every SyncSet and Config in allObjects.
func (s *Simulator) restrictToSyncedKinds(supplied, allObjects []*manifest.Object) {
	kinds := constraints.ListSyncedKinds(removeIgnoredConfigs(allObjects, s.webhooks.namespace))
	s.syncedKinds = kinds
	if len(constraints.ListSyncedKinds(removeIgnoredConfigs(supplied, s.webhooks.namespace))) == 0 {
		return
	}
	s.isSynced = func(object *manifest.Object) bool {
		isExcluded, _ := s.excluder.IsNamespaceExcluded(process.Sync, object)
		hasKind := func(kind schema.GroupVersionKind) bool { return object.Is(kind.Group, kind.Kind) }
		return !isExcluded && slices.ContainsFunc(kinds, hasKind)
	}
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Kind)
	}
	slices.Sort(names)
	s.Notes = append(s.Notes, "Rego sees only the kinds that are synced ("+strings.Join(slices.Compact(names), ", ")+")")
}

// readsManagedFields reports whether object is a policy or template whose spec contains "managedFields".
func readsManagedFields(object *manifest.Object) bool {
	return (IsPolicy(object) || object.Is(templateGroup, "ConstraintTemplate")) &&
		strings.Contains(manifest.FormatJSON(object.Object["spec"]), "managedFields")
}
