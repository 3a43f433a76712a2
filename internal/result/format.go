package result

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// FormatLocation returns "file:line", or only file if line is 0.
func FormatLocation(file string, line int) string {
	if line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

// FormatFieldPath formats path for a message, as in spec.tolerations[1] or metadata.labels["a.b/c"].
func FormatFieldPath(path []string) string {
	var text strings.Builder
	for _, segment := range path {
		switch {
		case segment == "" || strings.ContainsAny(segment, "./ []"):
			text.WriteString("[" + strconv.Quote(segment) + "]")
		case strings.Trim(segment, "0123456789") == "":
			text.WriteString("[" + segment + "]")
		default:
			text.WriteString("." + segment)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// FormatJSON formats value for a message, as one line of JSON.
func FormatJSON(value any) string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(line.String(), "\n")
}

// NeedsEscape reports whether r is a control character or a noncharacter that a JSON encoder does not escape.
func NeedsEscape(r rune) bool {
	return r > '~' && (unicode.In(r, unicode.Cc, unicode.Bidi_Control) || r == 0xFFFE || r == 0xFFFF)
}

// EscapeJSON replaces each character of document for which NeedsEscape is true with its \u escape.
func EscapeJSON(document []byte) []byte {
	if !bytes.ContainsFunc(document, NeedsEscape) {
		return document
	}
	var escaped bytes.Buffer
	for _, r := range string(document) {
		if NeedsEscape(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}
