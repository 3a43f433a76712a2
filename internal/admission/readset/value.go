package readset

import "slices"

// MaxConstants bounds the constants in one Value. A Value that would have more is unknown.
const MaxConstants = 64

// Constant is an engine's representation of a value that is known before any request.
type Constant[C any] interface{ Equal(other C) bool }

// Value is an abstract value: the union of everything that an expression can evaluate to. The zero value has no
// alternative, which means that the expression is undefined for every input.
//
// Moving a Value between variables, functions and collections reads nothing. An operation that inspects one must
// record the read on each of the fields that AllFields returns, unless it models the read more precisely.
type Value[C Constant[C]] struct {
	Constants []C
	// Fields are the input's fields, unchanged.
	Fields []*Field
	// Sources are the fields from which a string was built, where the operation does not depend on their content.
	Sources []*Field
	// Items are the elements of a list, or the values of a map, that the policy built.
	Items *Value[C]
	// Members are the elements of a set that the policy built. Unlike Items, their values decide their number and order.
	Members *Value[C]
	// Unknown is any value that depends only on reads that are already recorded.
	Unknown bool
}

// IsEmpty reports whether v has no alternative.
func (v Value[C]) IsEmpty() bool { return len(v.Constants) == 0 && v.IsConstant() }

// IsConstant reports whether every alternative of v is in v.Constants.
func (v Value[C]) IsConstant() bool {
	return !v.Unknown && v.Fields == nil && v.Sources == nil && v.Items == nil && v.Members == nil
}

// Join returns the union of v and other.
func (v Value[C]) Join(other Value[C]) Value[C] {
	v.Fields = appendMissing(v.Fields, other.Fields, func(a, b *Field) bool { return a == b })
	v.Sources = appendMissing(v.Sources, other.Sources, func(a, b *Field) bool { return a == b })
	v.Items = joinElements(v.Items, other.Items)
	v.Members = joinElements(v.Members, other.Members)
	v.Constants = appendMissing(v.Constants, other.Constants, C.Equal)
	v.Unknown = v.Unknown || other.Unknown || len(v.Constants) > MaxConstants
	if v.Unknown {
		v.Constants = nil
	}
	return v
}

func joinElements[C Constant[C]](a, b *Value[C]) *Value[C] {
	switch {
	case a == nil:
		return b
	case b == nil || a == b:
		return a
	}
	return new(a.Join(*b))
}

// appendMissing never writes to the array behind list, which other Values share.
func appendMissing[T any](list, more []T, equal func(a, b T) bool) []T {
	for _, item := range more {
		if !slices.ContainsFunc(list, func(existing T) bool { return equal(existing, item) }) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// AllFields returns every field that v is, contains or was built from. It may repeat a field.
func (v Value[C]) AllFields() []*Field {
	fields := slices.Concat(v.Fields, v.Sources)
	if v.Items != nil {
		fields = append(fields, v.Items.AllFields()...)
	}
	if v.Members != nil {
		fields = append(fields, v.Members.AllFields()...)
	}
	return fields
}
