package update

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// yamlText finds the end offsets of nodes, because the parser reports only their start.
type yamlText struct {
	text string
	// lines are the offsets at which lines start.
	lines []int
}

type textEdit struct {
	start, end int
	text       string
}

func newYAMLText(text string) yamlText {
	lines := []int{0}
	for line := range strings.Lines(text) {
		lines = append(lines, lines[len(lines)-1]+len(line))
	}
	return yamlText{text, lines}
}

// applyEdits returns the text with edits applied. Inserted lines get the text's line endings.
func (y yamlText) applyEdits(edits []textEdit) string {
	slices.SortStableFunc(edits, func(a, b textEdit) int { return cmp.Compare(a.start, b.start) })
	var result strings.Builder
	position, usesCRLF := 0, strings.Contains(y.text, "\r\n")
	for _, edit := range edits {
		if usesCRLF {
			edit.text = strings.ReplaceAll(edit.text, "\n", "\r\n")
		}
		result.WriteString(y.text[position:max(position, edit.start)] + edit.text)
		position = max(position, edit.end)
	}
	return result.String() + y.text[position:]
}

func (y yamlText) getLine(number int) string {
	if number >= len(y.lines) {
		return ""
	}
	return strings.TrimRight(y.text[y.lines[number-1]:y.lines[number]], "\r\n")
}

// getOffset returns the byte offset of node. The parser's columns count characters.
func (y yamlText) getOffset(node *yaml.Node) int {
	characters := []rune(y.getLine(node.Line))
	return y.lines[min(node.Line, len(y.lines))-1] + len(string(characters[:min(node.Column-1, len(characters))]))
}

// findValueEnd returns the end offset of value, which must be a collection, an alias or null.
func (y yamlText) findValueEnd(key, value *yaml.Node) int {
	switch {
	case value.Kind == yaml.AliasNode:
		return y.getOffset(value) + len("*"+value.Value)
	case value.Kind == yaml.ScalarNode && value.Value == "":
		return y.getOffset(key) + strings.Index(y.text[y.getOffset(key):], ":") + 1
	case value.Kind == yaml.ScalarNode:
		return y.getOffset(value) + len(value.Value)
	case value.Style&yaml.FlowStyle != 0:
		return y.findClosingBracket(value)
	}
	return y.findBlockEnd(key)
}

// findBlockEnd returns the end offset of the last line that belongs to key, a key of a block mapping.
func (y yamlText) findBlockEnd(key *yaml.Node) int {
	last := key.Line
	for number := last + 1; number < len(y.lines); number++ {
		content := strings.TrimLeft(y.getLine(number), " ")
		if content == "" || content[0] == '#' {
			continue
		}
		// A list item or a closing bracket may be in the same column as its key.
		column := len(y.getLine(number)) - len(content) + 1
		if column < key.Column || column == key.Column && !strings.ContainsAny(content[:1], "-]}") {
			break
		}
		last = number
	}
	return y.lines[last-1] + len(y.getLine(last))
}

// findClosingBracket returns the offset after the bracket that ends node, a flow collection.
func (y yamlText) findClosingBracket(node *yaml.Node) int {
	depth, start := 0, y.getOffset(node)
	for i, token := range scanTokens(y.text[start:]) {
		switch token {
		case "{", "[":
			depth++
		case "}", "]":
			depth--
			if depth == 0 {
				return start + i + 1
			}
		}
	}
	return len(y.text)
}

// tokenPattern matches a comment, a bracket or a quoted string. A quote opens a string only at the start of a value.
var tokenPattern = regexp.MustCompile(`(?:^|\s)#[^\r\n]*|[][{}]|'(?:[^']|'')*'|"(?:[^"\\]|\\(?s:.))*"`)

// scanTokens yields the offset and text of each bracket and comment that is outside quoted strings.
func scanTokens(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for position := 0; ; {
			found := tokenPattern.FindStringIndex(text[position:])
			if found == nil {
				return
			}
			start, token := position+found[0], text[position+found[0]:position+found[1]]
			position += found[1]
			if prefix := strings.TrimRight(text[:start], " \r\n"); token[0] != '\'' && token[0] != '"' {
				if !yield(start, strings.TrimSpace(token)) {
					return
				}
			} else if prefix != "" && !strings.ContainsAny(prefix[len(prefix)-1:], "[{,:-") {
				position = start + 1
			}
		}
	}
}

func walkNodes(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walkNodes(child, visit)
	}
}

// copyNode returns a deep copy of node with aliases expanded and no anchors. It keeps only the comment lines that
// keepComment accepts, because the parser also attaches adjacent comments. A nil keepComment keeps none.
func copyNode(node *yaml.Node, keepComment func(comment string) bool) *yaml.Node {
	copied := *cmp.Or(node.Alias, node)
	copied.Anchor, copied.Content = "", slices.Clone(copied.Content)
	for _, comment := range []*string{&copied.HeadComment, &copied.LineComment, &copied.FootComment} {
		isDropped := func(line string) bool { return keepComment == nil || line == "" || !keepComment(line) }
		lines := slices.DeleteFunc(strings.Split(*comment, "\n"), isDropped)
		*comment = strings.Join(lines, "\n")
	}
	for i, child := range copied.Content {
		copied.Content[i] = copyNode(child, keepComment)
	}
	return &copied
}

func encodeNode(node *yaml.Node) (string, error) {
	text, err := yaml.Dump(node, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return strings.TrimRight(string(text), "\n"), err
}
