package readset_test

import (
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

type object = map[string]any

func TestCacheKeyCoversExactlyTheExtent(t *testing.T) {
	for name, test := range map[string]struct {
		extent        readset.Extent
		reuse         readset.Reuse
		first, second any
		expectHit     bool
	}{
		"presence ignores text":          {0, readset.SameFields, "a", "bb", true},
		"presence includes the type":     {0, readset.SameFields, "a", object{}, false},
		"presence includes a boolean":    {0, readset.SameFields, true, false, false},
		"presence includes list length":  {0, readset.SameFields, []any{"a"}, []any{"a", "a"}, false},
		"size ignores text":              {readset.Size, readset.SameFields, "a", "é", true},
		"size includes length":           {readset.Size, readset.SameFields, "a", "bb", false},
		"size includes keys":             {readset.Size, readset.SameFields, object{"a": "x"}, object{"b": "x"}, false},
		"list items ignore a map":        {readset.ListItems, readset.SameFields, object{"a": "x"}, object{"a": "y"}, true},
		"list items include a list":      {readset.ListItems, readset.SameFields, []any{"a"}, []any{"b"}, false},
		"whole separates number types":   {readset.Whole, readset.SameFields, int64(1), 1.0, false},
		"whole separates adjacent texts": {readset.Whole, readset.SameFields, []any{"ab", "c"}, []any{"a", "bc"}, false},
		"message without a violation":    {readset.Message, readset.SameDecision, "a", "b", true},
		"message with a violation":       {readset.Message, readset.SameFields, "a", "b", false},
		"never":                          {0, readset.Never, "a", "a", false},
		"not JSON":                       {readset.Whole, readset.SameFields, 1, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			root := &readset.Field{}
			root.Child("items").Wildcard().Read(test.extent)
			var cache readset.Cache[int]
			evaluate := func(item any, result int) (int, bool) {
				input := object{"items": []any{item}, "unread": result}
				return cache.GetOrEvaluate(root, input, func() (int, readset.Reuse) { return result, test.reuse })
			}
			evaluate(test.first, 1)
			if result, hit := evaluate(test.second, 2); hit != test.expectHit || hit != (result == 1) {
				t.Errorf("expected hit to be %t, got %t with result %d", test.expectHit, hit, result)
			}
		})
	}
}
