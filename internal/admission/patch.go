package admission

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantgate/tenantgate/internal/result"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// ComputePatch returns the JSON patch from before to after. Unlike the patch libraries, it takes decoded values and lists
// changes in a deterministic order.
func ComputePatch(before, after map[string]any) []result.Change {
	return diffMaps(nil, "", before, after)
}

func diffValues(patch []result.Change, path string, before, after any) []result.Change {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			return diffMaps(patch, path, before, after)
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) >= len(before) {
			for i, item := range after {
				if i < len(before) {
					patch = diffValues(patch, path+"/"+strconv.Itoa(i), before[i], item)
				} else {
					patch = append(patch, result.Change{Op: "add", Path: path + "/" + strconv.Itoa(i), Value: item})
				}
			}
			return patch
		}
	}
	if reflect.DeepEqual(before, after) {
		return patch
	}
	return append(patch, result.Change{Op: "replace", Path: path, Value: after, Old: before})
}

func diffMaps(patch []result.Change, path string, before, after map[string]any) []result.Change {
	if reflect.ValueOf(before).UnsafePointer() == reflect.ValueOf(after).UnsafePointer() {
		return patch
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		old, isInBefore := before[key]
		value, isInAfter := after[key]
		switch childPath := path + "/" + pointerEscaper.Replace(key); {
		case !isInBefore:
			patch = append(patch, result.Change{Op: "add", Path: childPath, Value: value})
		case !isInAfter:
			patch = append(patch, result.Change{Op: "remove", Path: childPath, Old: old})
		default:
			patch = diffValues(patch, childPath, old, value)
		}
	}
	return patch
}
