package lint

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// getReviewFields returns the sorted fields of input.review: those of an AdmissionRequest, and namespaceObject.
var getReviewFields = sync.OnceValue(func() []string {
	fields := []string{"namespaceObject"}
	for field := range reflect.TypeFor[admissionv1.AdmissionRequest]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, name)
	}
	slices.Sort(fields)
	return fields
})

var objectFields = []string{"apiVersion", "kind", "metadata", "spec", "status", "data"}

// checkPaths reports each path that t reads and that is never defined. It returns true if Gatekeeper rejects t for one.
func (l *linter) checkPaths(t *template) (isRejected bool) {
	for _, r := range t.reads {
		invalidPath, hint := findInvalidPath(r.path)
		if invalidPath == nil {
			continue
		}
		consequence := "is never defined, so the rule decides without it"
		if invalidPath[0] == "data" && !invalidPath.hasPrefix("data", "inventory") {
			consequence, isRejected = "is not data that Gatekeeper lets a template read", true
		}
		l.addFinding(WrongPath, t.Object, r.origin, "%s %s%s", invalidPath, consequence, hint)
	}
	return isRejected
}

// findInvalidPath returns p up to its first invalid segment and a message suffix with the correct path, or nil.
func findInvalidPath(p path) (invalidPath path, hint string) {
	switch {
	case len(p) < 2 || p[1] == anySegment || p.hasPrefix("input", "parameters"):
	case p.hasPrefix("input", "review"):
		if len(p) > 2 && p[2] != anySegment && !slices.Contains(getReviewFields(), p[2]) {
			return p[:3], formatReviewHint(p[2], getReviewFields())
		}
	case p.hasPrefix("input", "constraint"):
		return p[:2], "; read input.parameters"
	case p.hasPrefix("input") && slices.Contains(getReviewFields(), p[1]) && p[1] != "kind":
		return p[:2], "; read input.review." + p[1]
	case p.hasPrefix("input"):
		return p[:2], formatReviewHint(p[1], []string{"parameters", "review"})
	case p.hasPrefix("data", "inventory"):
		if scopes := []string{"cluster", "namespace"}; len(p) > 2 && p[2] != anySegment && !slices.Contains(scopes, p[2]) {
			return p[:3], formatInventoryHint(p[2])
		}
	case p.hasPrefix("data", "kubernetes") && len(p) > 2:
		return p[:3], formatInventoryHint(p[2])
	case p.hasPrefix("data", "lib"):
		return p[:min(len(p), 3)], "; no module under libs defines it"
	default:
		return p[:2], formatInventoryHint("")
	}
	return nil, ""
}

func formatReviewHint(field string, validFields []string) string {
	switch {
	case field == "request":
		return "; read input.review"
	case field == "params":
		return "; read input.parameters"
	case field == "_unstable":
		return "; read input.review.namespaceObject"
	case slices.Contains(objectFields, field):
		return "; read input.review.object." + field
	}
	return manifest.FindClosestName(field, validFields)
}

func formatInventoryHint(resource string) string {
	for _, kind := range kube.BuiltInKinds {
		if kind.Resource != resource || kind.Group == "extensions" {
			continue
		}
		scope := path{"data", "inventory", "cluster"}
		if kind.Namespaced {
			scope = path{"data", "inventory", "namespace", anySegment}
		}
		return "; read " + extendPath(scope, schema.GroupVersion{Group: kind.Group, Version: kind.Version}.String(), kind.Kind).String()
	}
	return "; read data.inventory.cluster[apiVersion][kind] or data.inventory.namespace[namespace][apiVersion][kind]"
}
