package manifest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	kubejson "sigs.k8s.io/json"
)

// Decode stores d.Value in the struct that target points to. An unknown or wrongly typed field is an error at its line.
func (d Document) Decode(target any) error {
	if mismatch := (typeChecker{strict: true}).check(d.Value, reflect.TypeOf(target)); mismatch != nil {
		return mismatch.locate(d.Origin)
	}
	encoded, err := json.Marshal(d.Value)
	if err == nil {
		err = kubejson.UnmarshalCaseSensitivePreserveInts(encoded, target)
	}
	if err != nil {
		return d.Origin.Errorf("%w", err)
	}
	return nil
}

// typeChecker checks a JSON value against a Go type. A JSON decoder does not report the index of an invalid list item,
// which is needed to find its line. Like the API server, typeChecker removes a null field.
type typeChecker struct {
	// strict makes an unknown field an error.
	strict bool
}

type typeError struct {
	path  []string
	cause string
}

func (e *typeError) prependPath(element string) *typeError {
	e.path = slices.Insert(e.path, 0, element)
	return e
}

func (e *typeError) locate(origin Origin) error {
	if len(e.path) == 0 {
		return origin.Errorf("%s", e.cause)
	}
	return origin.At(e.path...).Errorf("%s: %s", FormatFieldPath(e.path), e.cause)
}

func (c typeChecker) check(value any, expected reflect.Type) *typeError {
	for expected.Kind() == reflect.Pointer {
		expected = expected.Elem()
	}
	if value == nil {
		return nil
	}
	switch expected.Kind() {
	case reflect.String:
		return checkType[string](value, "a string")
	case reflect.Bool:
		return checkType[bool](value, "true or false")
	case reflect.Int, reflect.Int32, reflect.Int64:
		if number, ok := value.(int64); ok && expected.OverflowInt(number) {
			return &typeError{cause: fmt.Sprintf("%d is out of range", number)}
		}
		return checkType[int64](value, "an integer")
	case reflect.Float64:
		if _, isInteger := value.(int64); !isInteger {
			return checkType[float64](value, "a number")
		}
	case reflect.Slice:
		return c.checkList(value, expected.Elem())
	case reflect.Map:
		return c.checkMap(value, expected)
	case reflect.Struct:
		if !getLayout(expected).isUnmarshaler {
			return c.checkMap(value, expected)
		}
		encoded, err := json.Marshal(value)
		if decoder, ok := reflect.TypeAssert[json.Unmarshaler](reflect.New(expected)); ok && err == nil {
			err = decoder.UnmarshalJSON(encoded)
		}
		if err != nil && isVariable(value) {
			return &typeError{cause: substitutionHint}
		} else if err != nil {
			return &typeError{cause: fmt.Sprintf("%s is not valid here: %v", describeType(value), err)}
		}
	default:
	}
	return nil
}

func (c typeChecker) checkList(value any, item reflect.Type) *typeError {
	if item.Kind() == reflect.Uint8 {
		// The value may be a Secret's, so the error omits it.
		text, ok := value.(string)
		if isVariable(value) {
			return &typeError{cause: substitutionHint}
		} else if _, err := base64.StdEncoding.DecodeString(text); !ok || err != nil {
			return &typeError{cause: "want a string in base64"}
		}
		return nil
	}
	list, ok := value.([]any)
	if !ok {
		return checkType[[]any](value, "a list")
	}
	for i, entry := range list {
		if mismatch := c.check(entry, item); mismatch != nil {
			return mismatch.prependPath(strconv.Itoa(i))
		}
	}
	return nil
}

func (c typeChecker) checkMap(value any, expected reflect.Type) *typeError {
	fields, ok := value.(map[string]any)
	if !ok {
		return checkType[map[string]any](value, "a map")
	}
	var first *typeError
	var firstKey string
	for key := range fields {
		if mismatch := c.checkEntry(fields, key, expected); mismatch != nil && (first == nil || key < firstKey) {
			first, firstKey = mismatch, key
		}
	}
	if first == nil {
		return nil
	}
	return first.prependPath(firstKey)
}

func (c typeChecker) checkEntry(fields map[string]any, key string, parent reflect.Type) *typeError {
	if parent.Kind() == reflect.Map {
		if fields[key] == nil && parent.Elem().Kind() == reflect.String {
			fields[key] = ""
		}
		return c.check(fields[key], parent.Elem())
	}
	fieldTypes := getLayout(parent).fields
	expected, found := fieldTypes[key]
	switch {
	case !found && c.strict:
		return &typeError{cause: "unknown field" + FindClosestName(key, slices.Sorted(maps.Keys(fieldTypes)))}
	case !found:
		return nil
	case fields[key] == nil:
		delete(fields, key)
		return nil
	}
	return c.check(fields[key], expected)
}

// FindClosestName returns a suffix for an error about the unknown name. It suggests the closest of knownNames, or lists
// them all.
func FindClosestName(name string, knownNames []string) string {
	return cmp.Or(FormatSuggestion(name, knownNames), "; expected one of "+strings.Join(knownNames, ", "))
}

// FormatSuggestion returns `; did you mean "x"?` for the closest of knownNames within an edit distance of 2 from name,
// or "".
func FormatSuggestion(name string, knownNames []string) string {
	for distance := range 3 {
		for _, candidate := range knownNames {
			if levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)) == distance {
				return fmt.Sprintf("; did you mean %q?", candidate)
			}
		}
	}
	return ""
}

func checkType[T any](value any, expected string) *typeError {
	if _, ok := value.(T); ok {
		return nil
	}
	if isVariable(value) {
		return &typeError{cause: substitutionHint}
	}
	// This text is also the message of an Invalid violation, which users' tables match.
	cause := fmt.Sprintf("want %s, got %s", expected, describeType(value))
	switch value.(type) {
	case bool, int64, float64:
		if expected == "a string" {
			cause += "; quote it"
		}
	}
	return &typeError{cause: cause}
}

// describeType names the type of value. It never includes the value, which may be a Secret's.
func describeType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	default:
		return "a number"
	}
}

// structLayout describes the JSON form of a struct type.
type structLayout struct {
	fields        map[string]reflect.Type
	isUnmarshaler bool
}

// layoutCache memoizes getLayout, a pure function of the type.
var layoutCache sync.Map

func getLayout(t reflect.Type) *structLayout {
	cached, _ := layoutCache.Load(t)
	if layout, ok := cached.(*structLayout); ok {
		return layout
	}
	layout := &structLayout{
		fields:        map[string]reflect.Type{},
		isUnmarshaler: reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()),
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(layout.fields, getLayout(field.Type).fields)
		case name != "" && name != "-":
			layout.fields[name] = field.Type
		}
	}
	layoutCache.Store(t, layout)
	return layout
}
