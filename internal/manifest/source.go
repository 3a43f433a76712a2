package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// documentSource is the undecoded text of one document.
type documentSource struct {
	file      string
	firstLine int
	data      []byte
	isJSON    bool
	isList    bool
	// list is the List that the document is an item of, if any. In YAML, data then includes the item's dash.
	list *Document

	// err is the result of decode if the document exceeds the alias total of its Parser.
	err error

	once sync.Once
	tree *yaml.Node
}

// splitDocuments splits data at its document markers, as kubectl does, so that the documents can be parsed in parallel.
func splitDocuments(file string, data []byte) ([]*documentSource, error) {
	var sources []*documentSource
	for line := 1; len(data) > 0; {
		end := findNextMarker(data)
		sources = appendJSON(sources, &documentSource{file: file, firstLine: line, data: data[:end]})
		if len(sources) > maxDocuments {
			return nil, sources[maxDocuments].newDocumentLimitError()
		}
		line += bytes.Count(data[:end], []byte("\n"))
		data = data[end:]
	}
	return sources, nil
}

func (s *documentSource) newDocumentLimitError() error {
	return s.newOrigin(s.firstLine).Errorf("the input has more than the limit of %d documents", maxDocuments)
}

// findNextMarker returns the offset of the next line that starts a document, or len(data).
func findNextMarker(data []byte) int {
	const marker = "\n---"
	for from := 0; ; {
		i := bytes.Index(data[from:], []byte(marker))
		if i < 0 {
			return len(data)
		}
		start := from + i + 1
		from += i + len(marker)
		if from == len(data) || bytes.IndexByte([]byte(" \t\r\n"), data[from]) >= 0 {
			return start
		}
	}
}

func (s *documentSource) newOrigin(line int) Origin {
	return Origin{File: s.file, Line: line, source: s}
}

func (s *documentSource) getLine(node *yaml.Node) int { return s.firstLine + node.Line - 1 }

func (s *documentSource) getTree() *yaml.Node {
	s.once.Do(func() {
		// For JSON that is not valid YAML, every field is reported at the first line.
		root, _ := s.parse()
		s.tree = cmp.Or(root, &yaml.Node{Line: 1})
	})
	return s.tree
}

// parse returns the document's root, or nil if the document is empty.
func (s *documentSource) parse() (_ *yaml.Node, err error) {
	defer s.newOrigin(s.firstLine).RecoverPanic(&err)
	if len(s.data) > maxListBytes || len(s.data) > maxDocumentBytes && !s.isList {
		return nil, s.newOrigin(s.firstLine).Errorf("the document is larger than the limit of %d MiB, or %d MiB for a List",
			maxDocumentBytes>>20, maxListBytes>>20)
	}
	isSequenceItem := s.list != nil && !s.isJSON
	decoder := yaml.NewDecoder(bytes.NewReader(s.data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, s.newSyntaxError(err)
		case root != nil, isSequenceItem && len(document.Content[0].Content) != 1:
			return nil, s.newOrigin(s.getLine(&document)).Errorf(
				"a document must start with --- on a line of its own, and lines must end in LF or CRLF")
		}
		root = document.Content[0]
		if isSequenceItem {
			root = root.Content[0]
		}
	}
}

func (s *documentSource) newSyntaxError(err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return s.newOrigin(s.firstLine).Errorf("invalid YAML: %w", err)
	}
	line, cause := syntax.Mark.Line, syntax.Message
	// These would quote a value that starts with * or !, and it may be a Secret's.
	if strings.HasPrefix(cause, "unknown anchor") {
		cause = "unknown anchor; quote a value that starts with *"
	} else if strings.HasSuffix(cause, "in a YAML tag") || strings.HasPrefix(cause, "cannot construct") {
		cause = "invalid tag; quote a value that starts with !"
	}
	if syntax.Stage == yaml.ReaderStage {
		line = 1 + bytes.Count(s.data[:min(syntax.Mark.Index, len(s.data))], []byte("\n"))
		cause, _, _ = strings.Cut(cause, " (value: ") // The byte may be part of a Secret's value.
		cause += "; save the file as UTF-8"
	}
	// The parser reports an unclosed bracket or quote at the end of the document, so use the line that opens it.
	if syntax.ContextMsg != "" && line > bytes.Count(bytes.TrimRight(s.data, "\r\n"), []byte("\n"))+1 {
		line, cause = syntax.ContextMark.Line, cause+" "+syntax.ContextMsg
	}
	return s.newOrigin(s.firstLine+max(line, 1)-1).Errorf("invalid YAML: %s%s", cause, s.findHint(line))
}

// findHint returns a likely cause of a syntax error at line, or "". It does not quote the line, which may hold a
// Secret's value.
func (s *documentSource) findHint(line int) string {
	lines := bytes.SplitN(s.data, []byte("\n"), line+1)
	context := bytes.Join(lines[min(max(line-2, 0), len(lines)):min(line, len(lines))], []byte("\n"))
	for _, entry := range [][2]string{
		{"\t", "indent with spaces, not tabs"},
		{"\u00a0", "there is a no-break space here"},
		{"```", "remove the Markdown fence"},
		{"{{", "if this is a template, render it first"},
		{"${", "there is " + substitutionHint},
	} {
		if bytes.Contains(context, []byte(entry[0])) {
			return "; " + entry[1]
		}
	}
	return ""
}
