package readset

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// keyEncoder serializes the parts of an input that a read set covers. The encoding is injective: every value has a type
// tag and a length, so 1 and 1.0 differ.
type keyEncoder struct {
	buffer []byte
	// wholeExtents are the extents under which a field is encoded entirely.
	wholeExtents Extent
	// unsupported is set by a value that is not decoded JSON.
	unsupported bool
}

// computeKey returns the digest of what root covers in input. ok is false if input is not decoded JSON.
func computeKey(root *Field, input map[string]any, wholeExtents Extent) (digest [sha256.Size]byte, ok bool) {
	encoder := keyEncoder{buffer: append(make([]byte, 0, 512), byte(wholeExtents)), wholeExtents: wholeExtents}
	encoder.encodeField(root, input)
	return sha256.Sum256(encoder.buffer), !encoder.unsupported
}

func (e *keyEncoder) encodeField(field *Field, value any) {
	if field.extent&e.wholeExtents != 0 {
		e.encodeValue(value)
		return
	}
	switch value := value.(type) {
	case map[string]any:
		e.encodeMapField(field, value)
	case []any:
		e.encodeListField(field, value)
	case string:
		length := 0
		if field.extent&Size != 0 {
			length = utf8.RuneCountInString(value)
		}
		e.encodeHeader('S', length)
	default:
		e.encodeValue(value)
	}
}

func (e *keyEncoder) encodeMapField(field *Field, entries map[string]any) {
	var keys []string
	if field.extent&Size != 0 || field.wildcard != nil {
		keys = sortKeys(entries)
	}
	e.encodeHeader('M', len(keys))
	for _, key := range keys {
		e.encodeString('k', key)
		if field.wildcard != nil {
			e.encodeField(field.wildcard, entries[key])
		}
	}
	for _, child := range field.children {
		if value, found := entries[child.name]; found {
			e.encodeField(child, value)
		} else {
			e.buffer = append(e.buffer, '-')
		}
	}
}

func (e *keyEncoder) encodeListField(field *Field, items []any) {
	if field.extent&ListItems != 0 {
		e.encodeValue(items)
		return
	}
	e.encodeHeader('L', len(items))
	if field.wildcard != nil {
		for _, item := range items {
			e.encodeField(field.wildcard, item)
		}
	}
}

func (e *keyEncoder) encodeValue(value any) {
	switch value := value.(type) {
	case nil:
		e.buffer = append(e.buffer, '~')
	case bool:
		e.buffer = strconv.AppendBool(e.buffer, value)
	case int64:
		e.buffer = binary.AppendVarint(append(e.buffer, 'i'), value)
	case float64:
		e.buffer = binary.AppendUvarint(append(e.buffer, 'd'), math.Float64bits(value))
	case json.Number:
		e.encodeString('n', string(value))
	case string:
		e.encodeString('s', value)
	case []any:
		e.encodeHeader('l', len(value))
		for _, item := range value {
			e.encodeValue(item)
		}
	case map[string]any:
		e.encodeHeader('m', len(value))
		for _, key := range sortKeys(value) {
			e.encodeString('k', key)
			e.encodeValue(value[key])
		}
	default:
		e.unsupported = true
	}
}

func (e *keyEncoder) encodeHeader(tag byte, length int) {
	e.buffer = binary.AppendVarint(append(e.buffer, tag), int64(length))
}

func (e *keyEncoder) encodeString(tag byte, text string) {
	e.encodeHeader(tag, len(text))
	e.buffer = append(e.buffer, text...)
}

func sortKeys(entries map[string]any) []string {
	keys := slices.AppendSeq(make([]string, 0, len(entries)), maps.Keys(entries))
	slices.Sort(keys)
	return keys
}
