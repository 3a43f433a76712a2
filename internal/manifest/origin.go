// Package manifest decodes YAML and JSON into documents and Kubernetes objects, each with its file and line.
package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/tenantgate/tenantgate/internal/result"
)

// Origin is the source location of a value.
type Origin struct {
	File string
	Line int
	// Overlay is the directory of the kustomization that produced the value, if any.
	Overlay string

	source *documentSource // nil for a value that was not read from a file
	path   []string        // from the document's root; list indexes are in decimal
}

// At returns the origin of the field at path below o, or of its nearest existing parent. It parses the document again,
// so that syntax trees are kept only for the few documents that need one.
func (o Origin) At(path ...string) Origin {
	if o.source == nil || len(path) == 0 {
		return o
	}
	o = o.Within(path...)
	o.Line, _ = o.source.findNode(o.source.getTree(), o.path)
	return o
}

// Within is like At but does not parse the document, so Line stays that of o.
func (o Origin) Within(path ...string) Origin {
	o.path = slices.Concat(o.path, path)
	return o
}

// TextLine returns the line on which the string at o starts. For a block scalar, that is the line after its key.
func (o Origin) TextLine() int {
	if o.source == nil {
		return o.Line
	}
	_, node := o.source.findNode(o.source.getTree(), o.path)
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return o.source.getLine(node) + 1
	}
	return o.source.getLine(node)
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// Errorf returns an error that starts with o's file and line.
func (o Origin) Errorf(format string, args ...any) error {
	return &Error{Origin: o, Err: fmt.Errorf(format, args...)}
}

// Error is an error at a location in the user's input.
type Error struct {
	Origin Origin
	Err    error
}

func (e *Error) Error() string { return e.ToNotice().Error() }

// ToNotice converts e to an entry of a report.
func (e *Error) ToNotice() result.Notice {
	return result.Notice{File: e.Origin.File, Line: e.Origin.Line, Reason: e.Err.Error()}
}

func (e *Error) Unwrap() error { return e.Err }

// findNode returns the line and node of the longest prefix of path that exists under node.
func (s *documentSource) findNode(node *yaml.Node, path []string) (int, *yaml.Node) {
	line := s.getLine(node)
	for _, element := range path {
		label, child := findChild(node, element)
		if child == nil {
			break
		}
		line, node = s.getLine(label), child
	}
	return line, node
}

// findChild returns the child of node with the key or index element, and the node that has its line: the key, or the
// list item itself.
func findChild(node *yaml.Node, element string) (label, child *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(element); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
		return nil, nil
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == element {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}
