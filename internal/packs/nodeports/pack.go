// Package nodeports builds the fallback policy that restricts each namespace to its node port ranges.
package nodeports

import (
	"cmp"
	_ "embed"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Hooks are the Go parts of the pack.
var Hooks = pack.Hooks{Name: "nodeports", Build: buildPack}

//go:embed fallback.yaml
var fallbackPolicy []byte

func buildPack(b *pack.Builder) error {
	allocatedRanges := [][2]int{}
	if b.Values["unannotated"] == "any" {
		annotation, _ := b.Values["annotation"].(string)
		allocatedRanges = mergeAllocatedRanges(b.ClusterObjects, annotation)
	}
	b.AddNative(pack.StageFallbackPolicies, fallbackPolicy, map[string]any{"allocatedRanges": allocatedRanges})
	return nil
}

// mergeAllocatedRanges returns the union of the ranges of all namespaces, with adjacent ranges merged to keep the list short.
func mergeAllocatedRanges(clusterObjects []*manifest.Object, annotation string) [][2]int {
	annotations := map[string]string{} // For duplicate Namespaces, the last takes precedence.
	for _, object := range clusterObjects {
		if object.Is("", "Namespace") {
			annotations[object.GetName()] = object.GetAnnotations()[annotation]
		}
	}
	var ranges [][2]int
	for _, text := range annotations {
		ranges = append(ranges, parseValidRanges(text)...)
	}
	slices.SortFunc(ranges, func(a, b [2]int) int { return a[0] - b[0] })
	merged := [][2]int{}
	for _, next := range ranges {
		if last := len(merged) - 1; last >= 0 && next[0] <= merged[last][1]+1 {
			merged[last][1] = max(merged[last][1], next[1])
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

var rangeItemPattern = regexp.MustCompile(`^\s*0*([1-9]\d{0,4})\s*(?:-\s*0*([1-9]\d{0,4})\s*)?$`)

// parseValidRanges parses annotation as rego/lib/portrange does: an invalid item does not invalidate the others.
func parseValidRanges(annotation string) (ranges [][2]int) {
	for item := range strings.SplitSeq(annotation, ",") {
		if bounds := rangeItemPattern.FindStringSubmatch(item); bounds != nil {
			first, _ := strconv.Atoi(bounds[1])
			last, _ := strconv.Atoi(cmp.Or(bounds[2], bounds[1]))
			if first <= last && last <= math.MaxUint16 {
				ranges = append(ranges, [2]int{first, last})
			}
		}
	}
	return ranges
}
