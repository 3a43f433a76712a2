package celengine

import (
	"context"
	"maps"
	"slices"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
)

// CEL leaves the order of a map's keys unspecified, and cel-go iterates in Go's random order. A message that lists
// labels would then differ between runs, so the input's maps iterate in sorted order.

type sortingProgram struct{ celgo.Program }

func (p sortingProgram) ContextEval(ctx context.Context, variables any) (ref.Val, *celgo.EvalDetails, error) {
	if activation, ok := variables.(celgo.Activation); ok {
		input, _ := ctx.Value(inputKey{}).(map[string]any)
		variables = sortingActivation{activation, input}
	}
	return p.Program.ContextEval(ctx, variables)
}

// inputKey is the context key of the variables that are already decoded JSON, by name.
type inputKey struct{}

type sortingActivation struct {
	celgo.Activation
	input map[string]any
}

func (a sortingActivation) ResolveName(name string) (any, bool) {
	if entries, isMap := a.input[name].(map[string]any); isMap && name != cel.RequestVarName {
		return sortingAdapter{}.NativeToValue(entries), true
	}
	return a.Activation.ResolveName(name)
}

type sortingAdapter struct{}

func (a sortingAdapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case map[string]any:
		return &sortedMap{types.NewStringInterfaceMap(a, value), value}
	case []any:
		return types.NewDynamicList(a, value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

type sortedMap struct {
	traits.Mapper
	entries map[string]any
}

func (m *sortedMap) IsZeroValue() bool { return len(m.entries) == 0 }

func (m *sortedMap) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, slices.Sorted(maps.Keys(m.entries))).Iterator()
}
