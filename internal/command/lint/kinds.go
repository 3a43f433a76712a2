package lint

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// getKnownKinds returns the built-in kinds, including those of subresources, such as Scale and PodExecOptions.
var getKnownKinds = sync.OnceValue(func() map[schema.GroupKind]bool {
	// Policies that detect removed APIs match PodSecurityPolicy, which client-go no longer registers.
	isKnown := map[schema.GroupKind]bool{
		{Group: "policy", Kind: "PodSecurityPolicy"}: true, {Group: "extensions", Kind: "PodSecurityPolicy"}: true,
	}
	for kind := range scheme.Scheme.AllKnownTypes() {
		isKnown[kind.GroupKind()] = true
	}
	for _, kind := range kube.BuiltInKinds {
		isKnown[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = true
	}
	return isKnown
})

// checkKinds reports each of kinds that cannot exist in any of groups. entryPath locates the match or applyTo entry.
func (l *linter) checkKinds(object *manifest.Object, groups, kinds []string, entryPath ...string) {
	if len(groups) == 0 {
		groups = []string{match.Wildcard}
	}
	for i, kind := range kinds {
		similarKind := findBuiltInKind(kind)
		if kind == match.Wildcard || slices.ContainsFunc(groups, func(group string) bool { return mayExist(group, kind, similarKind) }) {
			continue
		}
		hint := ""
		if similarKind != nil {
			hint = "; did you mean " + similarKind.Kind + " in the group " + strconv.Quote(similarKind.Group) + "?"
		}
		l.addFinding(UnknownKind, object, object.Origin.At(entryPath...).At("kinds", strconv.Itoa(i)),
			"no object has the kind %q in the groups %q, so this matches nothing%s", kind, groups, hint)
	}
}

// mayExist reports whether group can have kind. Any custom kind is assumed to exist, unless it is a misspelled similarKind.
func mayExist(group, kind string, similarKind *kube.Kind) bool {
	switch {
	case getKnownKinds()[schema.GroupKind{Group: group, Kind: kind}]:
		return true
	case group == match.Wildcard:
		return similarKind == nil || similarKind.Kind == kind
	case !strings.Contains(group, ".") || strings.Contains(group, "/"):
		return false // the group of a custom resource has a dot, and no version
	default:
		return similarKind == nil || !scheme.Scheme.IsGroupRegistered(group)
	}
}

// findBuiltInKind returns the kind whose name or plural equals name, ignoring case, or nil.
func findBuiltInKind(name string) *kube.Kind {
	for i, kind := range kube.BuiltInKinds {
		if kind.Group != "extensions" && (strings.EqualFold(kind.Kind, name) || strings.EqualFold(kind.Resource, name)) {
			return &kube.BuiltInKinds[i]
		}
	}
	return nil
}
