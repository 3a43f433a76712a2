package update

import (
	"cmp"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

// tableFile replaces the text of the expect of each stale case, and keeps every other byte. Encoding the whole file
// again would lose its blank lines and layout.
type tableFile struct {
	path       string
	staleCases []staleCase

	yamlText
	comments []yamlComment
	edits    []textEdit
	// removedAnchors are the anchored nodes inside a replaced expect.
	removedAnchors map[*yaml.Node]bool
	replaced       []*yaml.Node
	output         []byte
}

const byteOrderMark = "\ufeff"

func (f *tableFile) rewrite() ([]result.Update, error) {
	origin := manifest.Origin{File: f.path}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, origin.Errorf("--update writes only UTF-8; save the file as that")
	}
	// The parser treats these characters as line breaks, so its line numbers would differ from yamlText's.
	if strings.ContainsAny(strings.ReplaceAll(string(data), "\r\n", ""), "\r\u0085\u2028\u2029") {
		return nil, origin.Errorf("--update needs lines that end in LF or CRLF, and no other line separator")
	}
	text, hasByteOrderMark := strings.CutPrefix(string(data), byteOrderMark)
	f.yamlText, f.removedAnchors = newYAMLText(text), map[*yaml.Node]bool{}
	documents, err := parseDocuments(text)
	if err != nil {
		return nil, origin.Errorf("%w", err)
	}
	f.comments, err = findComments(text)
	if err != nil {
		return nil, origin.Errorf("%w", err)
	}
	updates := make([]result.Update, len(f.staleCases))
	for i, c := range f.staleCases {
		updates[i], err = f.rewriteCase(documents, c)
		if err != nil {
			return nil, c.Origin.Errorf("cannot update the case: %w", err)
		}
	}
	for _, document := range documents {
		if err := f.moveAnchors(document); err != nil {
			return nil, origin.Errorf("%w", err)
		}
	}
	f.output = []byte(f.applyEdits(f.edits))
	if !f.verifyOutput() {
		return nil, origin.Errorf("--update does not support this file's layout, and changed nothing; " +
			"write each case's expect as a block of its own")
	}
	missing, err := findMissingComments(f.comments, string(f.output))
	if err != nil {
		return nil, origin.Errorf("%w", err)
	}
	if len(missing) > 0 {
		origin.Line = 1 + strings.Count(text[:missing[0].offset], "\n")
		return nil, origin.Errorf("--update would lose this comment, and changed nothing; move it above the case")
	}
	if hasByteOrderMark {
		f.output = append([]byte(byteOrderMark), f.output...)
	}
	return updates, nil
}

func parseDocuments(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

func (f *tableFile) rewriteCase(documents []*yaml.Node, c staleCase) (result.Update, error) {
	caseNode := findCase(documents, c)
	if caseNode == nil {
		return result.Update{}, errors.New("it is written through an alias")
	}
	inFlow := caseNode.Style&yaml.FlowStyle != 0
	key, old := findField(caseNode, "expect")
	edit, prefix := f.findExpectRange(caseNode, key, old)
	before := f.text[edit.start:edit.end]
	comments := f.listComments(edit.start, edit.end)

	expect := &yaml.Node{Kind: yaml.MappingNode}
	if old != nil {
		f.replaced = append(f.replaced, old)
		walkNodes(old, func(node *yaml.Node) { f.removedAnchors[node] = node.Anchor != "" })
		if !c.Expect.IsEmpty() {
			expect = copyNode(old, func(text string) bool {
				return slices.ContainsFunc(comments, func(c yamlComment) bool { return c.text == strings.TrimSpace(text) })
			})
		}
	}
	c.updateExpect(expect)
	if inFlow || expect.Style&yaml.FlowStyle != 0 {
		expect = copyNode(expect, nil)
		expect.Style = yaml.FlowStyle
	}
	after, err := encodeExpectation(expect)
	if err != nil {
		return result.Update{}, err
	}
	indent := strings.Repeat(" ", caseNode.Content[0].Column-1)
	edit.text = prefix + strings.ReplaceAll(after, "\n", "\n"+indent)
	f.edits = append(f.edits, edit)
	// A comment whose line was removed moves above the expect.
	missing, err := findMissingComments(comments, after)
	if err != nil {
		return result.Update{}, err
	}
	for _, comment := range missing {
		start := f.lines[key.Line-1]
		f.edits = append(f.edits, textEdit{start, start, indent + comment.text + "\n"})
	}
	before = strings.ReplaceAll(strings.ReplaceAll(before, "\r", ""), "\n"+indent, "\n")
	before, beforeErr := redactExpectation(c.redactor, old, before)
	after, afterErr := redactExpectation(c.redactor, expect, after)
	update := result.Update{File: f.path, Line: c.Origin.Line, Name: c.Name, Before: before, After: after}
	return update, errors.Join(beforeErr, afterErr)
}

// encodeExpectation returns the YAML of the field "expect" with the given value. The encoder writes invalid YAML for
// some comments, such as one after a key whose list is empty. The result then has no comments.
func encodeExpectation(value *yaml.Node) (string, error) {
	key := &yaml.Node{Kind: yaml.ScalarNode, Value: "expect"}
	field := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
	text, err := encodeNode(field)
	if err != nil {
		return "", err
	}
	if _, err := parseDocuments(text); err != nil {
		return encodeNode(copyNode(field, nil))
	}
	return text, nil
}

// listComments returns the comments that start at or after the offset start, and before end.
func (f *tableFile) listComments(start, end int) []yamlComment {
	compareOffset := func(comment yamlComment, offset int) int { return cmp.Compare(comment.offset, offset) }
	first, _ := slices.BinarySearchFunc(f.comments, start, compareOffset)
	last, _ := slices.BinarySearchFunc(f.comments, end, compareOffset)
	return f.comments[first:last]
}

func findCase(documents []*yaml.Node, c staleCase) *yaml.Node {
	for _, document := range documents {
		if _, cases := findField(document, "cases"); cases != nil {
			for _, caseNode := range cases.Content {
				_, name := findField(caseNode, "name")
				if name != nil && caseNode.Line == c.Origin.Line && cmp.Or(name.Alias, name).Value == c.Name {
					return caseNode
				}
			}
		}
	}
	return nil
}

// findExpectRange returns the range of the expect field of caseNode. If key is nil, it returns the empty range where
// the field is inserted, and the text that must precede it.
func (f *tableFile) findExpectRange(caseNode, key, old *yaml.Node) (edit textEdit, prefix string) {
	switch {
	case key != nil:
		return textEdit{start: f.getOffset(key), end: f.findValueEnd(key, old)}, ""
	case caseNode.Style&yaml.FlowStyle != 0:
		end := len(strings.TrimRight(f.text[:f.findClosingBracket(caseNode)-1], " \t\r\n"))
		// The new field goes before any comments that precede the closing brace.
		for _, comment := range slices.Backward(f.listComments(f.getOffset(caseNode), end)) {
			if comment.offset+len(comment.text) == end {
				end = len(strings.TrimRight(f.text[:comment.offset], " \t\r\n"))
			}
		}
		if f.text[end-1] == ',' {
			return textEdit{start: end, end: end}, " "
		}
		return textEdit{start: end, end: end}, ", "
	}
	last := caseNode.Content[len(caseNode.Content)-2]
	end := f.findBlockEnd(last)
	return textEdit{start: end, end: end}, "\n" + strings.Repeat(" ", last.Column-1)
}

// moveAnchors moves each removed anchor, with its old value, to its first remaining alias under node.
func (f *tableFile) moveAnchors(node *yaml.Node) error {
	if slices.Contains(f.replaced, node) {
		return nil
	}
	if f.removedAnchors[node.Alias] {
		delete(f.removedAnchors, node.Alias)
		value := copyNode(node, nil)
		value.Anchor = node.Value
		text, err := encodeNode(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{value}})
		if err != nil {
			return err
		}
		f.edits = append(f.edits, textEdit{f.getOffset(node), f.findValueEnd(nil, node), text[1 : len(text)-1]})
	}
	for _, child := range node.Content {
		if err := f.moveAnchors(child); err != nil {
			return err
		}
	}
	return nil
}

// verifyOutput reports whether each stale case in f.output matches its verdict, and every other value is unchanged.
func (f *tableFile) verifyOutput() bool {
	before, err := manifest.Parse(f.path, []byte(f.text), manifest.Kubectl)
	after, afterErr := manifest.Parse(f.path, f.output, manifest.Kubectl)
	if err != nil || afterErr != nil || len(before) != len(after) {
		return false
	}
	for i, document := range before {
		for j, caseNode := range document.Field("cases").Items() {
			index := slices.IndexFunc(f.staleCases, func(c staleCase) bool {
				return c.Origin.Line == caseNode.Origin.Line && c.Name == caseNode.GetString("name")
			})
			if index < 0 {
				continue
			}
			var expect table.Expectation
			updated := after[i].Field("cases", strconv.Itoa(j), "expect")
			if updated.Decode(&expect) != nil || expect.IsEmpty() || expect.ListFailures(f.staleCases[index].verdict, nil) != nil {
				return false
			}
			fields, _ := caseNode.Value.(map[string]any)
			fields["expect"] = updated.Value
		}
		if !reflect.DeepEqual(document.Value, after[i].Value) {
			return false
		}
	}
	return true
}
