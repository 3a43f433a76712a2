package manifest

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

// span is the byte range of one item of a List.
type span struct{ start, end int }

// splitObjects is splitDocuments that also splits each List into its items, so that they are decoded in parallel and
// never all at once.
func splitObjects(file string, data []byte) ([]*documentSource, error) {
	documents, err := splitDocuments(file, data)
	sources := make([]*documentSource, 0, len(documents))
	for _, document := range documents {
		sources = append(sources, document.splitList()...)
		if len(sources) > maxDocuments {
			return nil, sources[maxDocuments].newDocumentLimitError()
		}
	}
	return sources, err
}

// splitList returns a source for each item if s is a List, and otherwise s alone. A scan finds the candidate ranges.
// The parser then verifies that they are inside a List, and that no item refers to an anchor in another.
func (s *documentSource) splitList() []*documentSource {
	findItems := findYAMLItems
	if s.isJSON {
		findItems = findJSONItems
	}
	spans, placeholder := findItems(s.data)
	if len(spans) == 0 {
		return []*documentSource{s}
	}
	envelopeData := slices.Concat(s.data[:spans[0].start], placeholder, s.data[spans[len(spans)-1].end:])
	envelope := &documentSource{data: envelopeData, isJSON: s.isJSON}
	list, _ := envelope.decode(Kubectl)
	remainingItems, _ := GetValue(list.Value, []string{"items"})
	s.isList = strings.HasSuffix(list.GetString("kind"), "List") && reflect.DeepEqual(remainingItems, []any{int64(0)})
	// Beyond maxDocuments, the items are returned only so that the caller reports the limit.
	if !s.isList && len(spans) <= maxDocuments {
		return []*documentSource{s}
	}
	items := make([]*documentSource, len(spans))
	line, lineOffset := s.firstLine, 0
	for i, item := range spans {
		line += bytes.Count(s.data[lineOffset:item.start], []byte("\n"))
		lineOffset = item.start
		items[i] = &documentSource{file: s.file, firstLine: line, data: s.data[item.start:item.end], isJSON: s.isJSON, list: &list}
	}
	if slices.Contains(parallel.Each(items, (*documentSource).isSelfContained), false) {
		return []*documentSource{s}
	}
	return items
}

func (s *documentSource) isSelfContained() bool {
	if s.isJSON || !bytes.Contains(s.data, []byte("*")) {
		return true
	}
	_, err := s.parse()
	return err == nil
}

// findYAMLItems returns the ranges of the entries of a top-level `items`, and the text of an entry 0 to replace them
// with.
func findYAMLItems(data []byte) (spans []span, placeholder []byte) {
	if !bytes.Contains(data, []byte("items:")) {
		return nil, nil
	}
	isInItems, offset, itemIndent := false, 0, 0
	for line := range bytes.Lines(data) {
		content := bytes.TrimLeft(line, " ")
		switch indent := len(line) - len(content); {
		case !isInItems:
			isInItems = string(bytes.TrimRight(line, " \r\n")) == "items:"
		case len(spans) <= maxDocuments && (spans == nil || indent == itemIndent) && bytes.HasPrefix(content, []byte("- ")):
			spans = append(spans, span{offset, offset + len(line)})
			itemIndent, placeholder = indent, slices.Concat(line[:indent], []byte("- 0\n"))
		case spans != nil && (indent > itemIndent || len(bytes.TrimSpace(content)) == 0 || content[0] == '#'):
			spans[len(spans)-1].end += len(line)
		case spans != nil:
			return spans, placeholder
		}
		offset += len(line)
	}
	return spans, placeholder
}

// findJSONItems is findYAMLItems for a valid JSON object.
func findJSONItems(data []byte) (spans []span, placeholder []byte) {
	if !bytes.Contains(data, []byte(`"items"`)) {
		return nil, nil
	}
	var value json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		if key, _ := decoder.Token(); key == "items" {
			break
		}
		err = decoder.Decode(&value)
	}
	opening, _ := decoder.Token()
	for opening == json.Delim('[') && len(spans) <= maxDocuments && decoder.More() && decoder.Decode(&value) == nil {
		end := int(decoder.InputOffset())
		spans = append(spans, span{end - len(value), end})
	}
	return spans, []byte("0")
}
