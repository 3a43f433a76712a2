package kube

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
	baseversion "k8s.io/component-base/version"
)

// constraintGroup has one kind for each ConstraintTemplate. All are cluster-scoped, and served in constraintVersions.
const constraintGroup = "constraints.gatekeeper.sh"

var constraintVersions = []string{"v1beta1", "v1alpha1"}

// removalReleases has the removed kinds whose types client-go no longer defines.
var removalReleases = map[schema.GroupKind]string{
	{Group: "extensions", Kind: "PodSecurityPolicy"}: "1.16",
	{Group: "policy", Kind: "PodSecurityPolicy"}:     "1.25",
}

// getVersionsByGroup indexes ServedKinds by group, then by kind.
var getVersionsByGroup = sync.OnceValue(func() map[string]map[string][]string {
	index := map[string]map[string][]string{}
	for _, served := range ServedKinds {
		if index[served.Group] == nil {
			index[served.Group] = map[string][]string{}
		}
		index[served.Group][served.Kind] = append(index[served.Group][served.Kind], served.Version)
	}
	return index
})

// ListServedVersions returns the versions in which the linked Kubernetes or Gatekeeper can serve kind, the most
// stable first. It returns nil for any other kind. The caller must not modify the result.
func ListServedVersions(kind schema.GroupKind) []string {
	if kind.Group == constraintGroup {
		return constraintVersions
	}
	return getVersionsByGroup()[kind.Group][kind.Kind]
}

// FindUnservedReason explains why no configuration of the linked Kubernetes and Gatekeeper serves kind. It returns
// "" if kind is served, or if its group belongs to neither, so that only a CRD can decide.
func FindUnservedReason(kind schema.GroupVersionKind) string {
	// The group of a CRD always contains a dot.
	isCustomGroup := strings.Contains(kind.Group, ".") && kind.Group != constraintGroup &&
		getVersionsByGroup()[kind.Group] == nil
	if isCustomGroup || slices.Contains(ListServedVersions(kind.GroupKind()), kind.Version) {
		return ""
	}
	reason := fmt.Sprintf("no API server serves %s in %s", kind.Kind, kind.GroupVersion())
	if release := findRemovalRelease(kind); release != "" {
		reason = fmt.Sprintf("Kubernetes has not served %s in %s since %s", kind.Kind, kind.GroupVersion(), release)
	}
	if replacement := findServedAPIVersion(kind.GroupKind()); replacement != "" {
		reason += "; use " + replacement
	}
	return reason
}

// findRemovalRelease returns the release that removed kind, such as "1.16", or "" if none is recorded.
func findRemovalRelease(kind schema.GroupVersionKind) string {
	object, _ := scheme.Scheme.New(kind) // nil for an unregistered kind
	if prerelease, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		major, minor := prerelease.APILifecycleRemoved()
		if uint(minor) <= KubernetesVersion().Minor() {
			return fmt.Sprintf("%d.%d", major, minor)
		}
	}
	return removalReleases[kind.GroupKind()]
}

// findServedAPIVersion returns the most stable apiVersion of kind, in its own group if possible, or "".
func findServedAPIVersion(kind schema.GroupKind) string {
	if versions := ListServedVersions(kind); len(versions) > 0 {
		return kind.WithVersion(versions[0]).GroupVersion().String()
	}
	for _, served := range ServedKinds {
		if served.Kind == kind.Kind {
			return schema.GroupVersion{Group: served.Group, Version: served.Version}.String()
		}
	}
	return ""
}

// KubernetesVersion returns the major and minor version of the linked Kubernetes, which is the one simulated.
func KubernetesVersion() *version.Version {
	return version.MustParseMajorMinor(baseversion.DefaultKubeBinaryVersion)
}
