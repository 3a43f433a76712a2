package manifest

import (
	"bytes"
	"encoding/json"
	"math"

	kubejson "sigs.k8s.io/json"
)

// appendJSON appends a source for each JSON object at the start of rest, and one for any remainder. YAML has no such
// streams, and lacks some of JSON's escapes.
func appendJSON(sources []*documentSource, rest *documentSource) []*documentSource {
	for len(sources) <= maxDocuments {
		trimmed := bytes.TrimLeft(rest.data, " \t\r\n")
		if len(trimmed) == 0 {
			break
		}
		decoder := json.NewDecoder(bytes.NewReader(trimmed))
		if trimmed[0] != '{' || decoder.Decode(&struct{}{}) != nil {
			return append(sources, rest)
		}
		line := rest.firstLine + bytes.Count(rest.data[:len(rest.data)-len(trimmed)], []byte("\n"))
		value := trimmed[:decoder.InputOffset()]
		sources = append(sources, &documentSource{file: rest.file, firstLine: line, data: value, isJSON: true})
		rest = &documentSource{file: rest.file, firstLine: line + bytes.Count(value, []byte("\n")), data: trimmed[len(value):]}
	}
	return sources
}

// decodeJSON decodes s if it is valid JSON. Otherwise the YAML parser must be used, because its errors have a line.
func (s *documentSource) decodeJSON() (value any, ok bool) {
	if !s.isJSON || len(s.data) > maxDocumentBytes {
		return nil, false
	}
	duplicateErrors, err := kubejson.UnmarshalStrict(s.data, &value, kubejson.DisallowDuplicateFields)
	return normalizeNumbers(value), err == nil && len(duplicateErrors) == 0
}

// normalizeNumbers converts integral floats in value, such as 2.0, to int64 in place, as kubectl does.
func normalizeNumbers(value any) any {
	switch typed := value.(type) {
	case float64:
		if typed == math.Trunc(typed) && math.Abs(typed) < math.MaxInt64 {
			return int64(typed)
		}
	case []any:
		for i, item := range typed {
			typed[i] = normalizeNumbers(item)
		}
	case map[string]any:
		for key, field := range typed {
			typed[key] = normalizeNumbers(field)
		}
	}
	return value
}
