package cluster

import (
	"reflect"
	"strings"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// IsPolicy reports whether object is a native or Gatekeeper policy. Every field of a policy affects admission, so an
// added field, such as an excluded namespace, is drift.
func IsPolicy(object *manifest.Object) bool {
	return IsNativePolicy(object) || strings.HasSuffix(object.GroupVersionKind().Group, ".gatekeeper.sh")
}

// isUpToDate reports whether applying desired would leave live unchanged.
func isUpToDate(desired, live *manifest.Object) bool {
	for field, value := range desired.Object {
		if field != "apiVersion" && field != "status" && !isSubset(value, live.Object[field]) {
			return false
		}
	}
	return !IsPolicy(desired) || isSubset(removeDefaults(live.Object["spec"]), desired.Object["spec"])
}

// isSubset reports whether superset has every field of subset. Lists are compared by index, and a zero value equals an
// absent one.
func isSubset(subset, superset any) bool {
	switch subset := subset.(type) {
	case map[string]any:
		fields, _ := superset.(map[string]any)
		for name, value := range subset {
			if !isSubset(value, fields[name]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := superset.([]any)
		if len(items) != len(subset) {
			return false
		}
		for i := range subset {
			if !isSubset(subset[i], items[i]) {
				return false
			}
		}
		return true
	default:
		return subset == superset || subset == nil || superset == nil && reflect.ValueOf(subset).IsZero()
	}
}

// serverDefaults are the values that the API server sets on absent policy fields.
var serverDefaults = map[string]any{"matchPolicy": "Equivalent", "scope": "*", "failurePolicy": "Fail", "operation": "merge",
	"dataSource": "ValueAtLocation"}

func removeDefaults(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, child := range value {
			if text, isText := child.(string); !isText || serverDefaults[name] != text {
				fields[name] = removeDefaults(child)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, child := range value {
			items[i] = removeDefaults(child)
		}
		return items
	default:
		return value
	}
}
