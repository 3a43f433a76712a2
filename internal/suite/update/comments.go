package update

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// yamlComment is one comment of a YAML text, from its "#" to the end of its line, without trailing whitespace.
type yamlComment struct {
	offset int
	text   string
}

// offsetMarker is a noncharacter, which text for interchange does not contain, and which YAML allows.
const offsetMarker = "\ufdd0"

var markedOffset = regexp.MustCompile(offsetMarker + `(\d+)` + offsetMarker)

// findComments returns the comments of text in order. The parser drops some comments and reports no offsets, so
// findComments tags each "#" with its offset and parses the result: a tag that is in no scalar is in a comment.
func findComments(text string) ([]yamlComment, error) {
	var tagged strings.Builder
	var candidates []int
	for offset := range len(text) {
		tagged.WriteByte(text[offset])
		if text[offset] == '#' {
			fmt.Fprint(&tagged, offsetMarker, strconv.Itoa(offset), offsetMarker)
			candidates = append(candidates, offset)
		}
	}
	documents, err := parseDocuments(tagged.String())
	if err != nil {
		return nil, fmt.Errorf("finding comments: %w", err)
	}
	inScalar := map[string]bool{}
	for _, document := range documents {
		walkNodes(document, func(node *yaml.Node) {
			for _, match := range markedOffset.FindAllStringSubmatch(node.Value, -1) {
				inScalar[match[1]] = true
			}
		})
	}
	var comments []yamlComment
	commentEnd := 0
	for _, offset := range candidates {
		if offset >= commentEnd && !inScalar[strconv.Itoa(offset)] {
			line, _, _ := strings.Cut(text[offset:], "\n")
			comments = append(comments, yamlComment{offset, strings.TrimSpace(line)})
			commentEnd = offset + len(line)
		}
	}
	return comments, nil
}

// findMissingComments returns the comments that text lacks. A comment that is given twice must occur twice.
func findMissingComments(comments []yamlComment, text string) (missing []yamlComment, err error) {
	present, err := findComments(text)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, comment := range present {
		counts[comment.text]++
	}
	for _, comment := range comments {
		counts[comment.text]--
		if counts[comment.text] < 0 {
			missing = append(missing, comment)
		}
	}
	return missing, nil
}
