// Package readset describes which fields of a JSON input a policy can read, and caches the policy's results by the
// values of those fields. The Rego and CEL engines each build a read set by static analysis.
package readset

import "slices"

// Extent is a set of flags that say how much of a field's value a policy depends on. With no flag set, the policy
// depends on the field's presence and JSON type, on the value of a boolean or number, and on the length of a list.
type Extent uint8

const (
	// Size adds the keys of a map and the length of a string.
	Size Extent = 1 << iota
	// ListItems adds every item, if the value is a list.
	ListItems
	// Whole adds the entire value.
	Whole
	// Message adds the entire value for the text of a violation only. It cannot change whether there is a violation.
	Message
)

// Field is a node in the tree of fields that a policy can read. The zero value is the root of an empty tree.
// A tree is safe for concurrent use once the analysis that builds it has ended.
type Field struct {
	parent   *Field
	name     string
	children []*Field
	wildcard *Field
	extent   Extent
}

// Everything is the read set of a policy that depends on all of its input.
var Everything = &Field{extent: Whole}

// Child adds the map entry with the given name to the tree, and returns it.
func (f *Field) Child(name string) *Field {
	index := slices.IndexFunc(f.children, func(child *Field) bool { return child.name == name })
	if index < 0 {
		index = len(f.children)
		f.children = append(f.children, &Field{parent: f, name: name})
	}
	return f.children[index]
}

// Descendant calls Child for each name in path.
func (f *Field) Descendant(path ...string) *Field {
	for _, name := range path {
		f = f.Child(name)
	}
	return f
}

// Wildcard adds every map entry or list item to the tree, and returns the node that represents all of them.
func (f *Field) Wildcard() *Field {
	if f.wildcard == nil {
		f.wildcard = &Field{parent: f}
	}
	return f.wildcard
}

// Read records that the policy depends on extent of the field's value.
func (f *Field) Read(extent Extent) { f.extent |= extent }

// DistanceTo returns the number of steps from f down to the field at path under root, or -1 if f cannot be that field
// or one of its ancestors. A wildcard matches any name.
func (f *Field) DistanceTo(root *Field, path ...string) int {
	if f.parent == nil {
		if f != root {
			return -1
		}
		return len(path)
	}
	remaining := f.parent.DistanceTo(root, path...)
	if remaining <= 0 || f != f.parent.wildcard && f.name != path[len(path)-remaining] {
		return -1
	}
	return remaining - 1
}

// AppendAbsentFields appends each field under f that no wildcard leads to and that value lacks.
// It omits the descendants of such a field.
func (f *Field) AppendAbsentFields(absent []*Field, value any) []*Field {
	entries, _ := value.(map[string]any)
	for _, child := range f.children {
		if childValue, found := entries[child.name]; found {
			absent = child.AppendAbsentFields(absent, childValue)
		} else {
			absent = append(absent, child)
		}
	}
	return absent
}

// Path returns the names that lead from the root to f, which no wildcard must lead to.
func (f *Field) Path() []string {
	if f.parent == nil {
		return nil
	}
	return append(f.parent.Path(), f.name)
}
