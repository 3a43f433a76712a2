package admission

import (
	"maps"
	"reflect"
	"slices"
)

// RebaseChanges applies to a copy of target the changes from before to after. Fields that before has and target lacks, such
// as the API server's defaults, stay out of the result unless they change.
func RebaseChanges(target, before, after map[string]any) map[string]any {
	result := make(map[string]any, len(target))
	maps.Copy(result, target)
	for key, value := range after {
		if old, existed := before[key]; !existed || !reflect.DeepEqual(old, value) {
			result[key] = rebaseValue(target[key], old, value)
		}
	}
	for key := range before {
		if _, isInAfter := after[key]; !isInAfter {
			delete(result, key)
		}
	}
	return result
}

func rebaseValue(target, before, after any) any {
	switch after := after.(type) {
	case map[string]any:
		if before, ok := before.(map[string]any); ok {
			fields, _ := target.(map[string]any)
			return RebaseChanges(fields, before, after)
		}
	case []any:
		if before, ok := before.([]any); ok {
			items, _ := target.([]any)
			return rebaseList(items, before, after)
		}
	}
	return after
}

func rebaseList(target, before, after []any) []any {
	result := []any{}
	targetIndexes := matchItems(before, target)
	for i, j := range matchItems(after, before) {
		switch isChanged := j < 0 || !reflect.DeepEqual(before[j], after[i]); {
		case j >= 0 && targetIndexes[j] >= 0 && isChanged:
			result = append(result, rebaseValue(target[targetIndexes[j]], before[j], after[i]))
		case j >= 0 && targetIndexes[j] >= 0:
			result = append(result, target[targetIndexes[j]])
		case isChanged:
			result = append(result, after[i])
		}
	}
	for i, item := range target {
		if !slices.Contains(targetIndexes, i) {
			result = append(result, item)
		}
	}
	return result
}

// matchItems returns the index in others of each of items, or -1. It prefers an equal item, then the first with the same
// name, which may be empty.
func matchItems(items, others []any) []int {
	getName := func(item any) any {
		fields, _ := item.(map[string]any)
		text, _ := fields["name"].(string)
		return text
	}
	indexes, isMatched := slices.Repeat([]int{-1}, len(items)), make([]bool, len(others))
	for _, isSame := range []func(a, b any) bool{reflect.DeepEqual, func(a, b any) bool { return getName(a) == getName(b) }} {
		for i, item := range items {
			for j := 0; j < len(others) && indexes[i] < 0; j++ {
				if !isMatched[j] && isSame(item, others[j]) {
					indexes[i], isMatched[j] = j, true
				}
			}
		}
	}
	return indexes
}

// KeepKnownFields returns a copy of object with only the fields that first or second has.
func KeepKnownFields(object, first, second map[string]any) map[string]any {
	result := map[string]any{}
	for key, value := range object {
		if first[key] != nil || second[key] != nil {
			result[key] = keepKnownValue(value, first[key], second[key])
		}
	}
	return result
}

func keepKnownValue(value, first, second any) any {
	switch value := value.(type) {
	case map[string]any:
		firstFields, _ := first.(map[string]any)
		secondFields, _ := second.(map[string]any)
		return KeepKnownFields(value, firstFields, secondFields)
	case []any:
		firstItems, _ := first.([]any)
		if secondItems, _ := second.([]any); len(secondItems) == len(value) {
			items := make([]any, len(value))
			for i, j := range matchItems(value, firstItems) {
				var firstItem any
				if j >= 0 {
					firstItem = firstItems[j]
				}
				items[i] = keepKnownValue(value[i], firstItem, secondItems[i])
			}
			return items
		}
	}
	return value
}
