package readset

import (
	"strconv"
	"sync"
)

// Specializer holds one analysis for each combination of values at a few string fields of the input, such as the kind
// and the operation. An analysis that knows those values can skip the branches for other kinds and operations.
// The zero value is empty and safe for concurrent use.
type Specializer[A any] struct {
	analyses sync.Map // the values, joined -> func() A
}

// Fact is the value of a string field in every input that an analysis is used for.
type Fact struct {
	Path  []string
	Value string
}

// Get returns the analysis for input's values at paths, and calls analyze the first time that it sees those values.
// A path at which input has no string gives no Fact.
func (s *Specializer[A]) Get(input map[string]any, paths [][]string, analyze func([]Fact) A) A {
	key, facts := make([]byte, 0, 64), make([]Fact, 0, len(paths))
	for _, path := range paths {
		var value any = input
		for _, name := range path {
			entries, _ := value.(map[string]any)
			value = entries[name]
		}
		if text, isString := value.(string); isString {
			key = append(strconv.AppendInt(key, int64(len(text)), 10), ':')
			key = append(key, text...)
			facts = append(facts, Fact{path, text})
		}
		key = append(key, ',')
	}
	stored, found := s.analyses.Load(string(key))
	if !found {
		stored, _ = s.analyses.LoadOrStore(string(key), sync.OnceValue(func() A { return analyze(facts) }))
	}
	getAnalysis, _ := stored.(func() A)
	return getAnalysis()
}
