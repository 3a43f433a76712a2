package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// prefixLength is the length in bytes from which a value matches anywhere in a text. A shorter value matches only
// as a whole word: replacing each "a" of a message would destroy the message, and reveal the value.
const prefixLength = 6

// Index holds the search patterns for the values of a set of Secrets. It is immutable once built.
type Index struct {
	patterns map[string]bool
	// byPrefix lists the patterns of at least prefixLength bytes by their first prefixLength bytes.
	byPrefix map[string][]string
}

// NewIndex indexes the Secrets among objects, which may contain nil. It returns nil if there is no Secret.
func NewIndex(objects []*manifest.Object) *Index {
	if !slices.ContainsFunc(objects, IsSecret) {
		return nil
	}
	index := &Index{patterns: map[string]bool{}, byPrefix: map[string][]string{}}
	for _, object := range objects {
		if IsSecret(object) {
			index.addSecret(object.Object)
		}
	}
	return index
}

func (x *Index) addSecret(secret map[string]any) {
	visitScalars(secret["stringData"], x.addValue)
	visitScalars(secret["data"], func(encoded string) {
		x.addPatterns(encoded)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			x.addValue(string(decoded))
		}
	})
	annotation, _ := manifest.GetValue(secret, []string{"metadata", "annotations", corev1.LastAppliedConfigAnnotation})
	visitScalars(annotation, func(text string) {
		x.addPatterns(text)
		// The annotation may hold earlier values.
		var applied map[string]any
		if json.Unmarshal([]byte(text), &applied) == nil {
			x.addSecret(applied)
		}
	})
}

// addValue adds a decoded value, its encodings, and the parts that a policy is likely to extract: its lines and,
// for JSON such as .dockerconfigjson, its scalars.
func (x *Index) addValue(value string) {
	x.addPatterns(value)
	x.addPatterns(strings.TrimSpace(value))
	x.addPatterns(strings.ToLower(value))
	x.addPatterns(strings.ToUpper(value))
	for _, encoding := range []*base64.Encoding{
		base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding,
	} {
		x.addPattern(encoding.EncodeToString([]byte(value)))
	}
	// Go and CEL format bytes as a list of decimal numbers.
	x.addPattern(fmt.Sprintf("%d", []byte(value)))

	addPart := func(part string) {
		if len(part) >= prefixLength {
			x.addPatterns(part)
		}
	}
	for line := range strings.Lines(value) {
		addPart(strings.TrimSpace(line))
	}
	var document map[string]any
	if json.Unmarshal([]byte(value), &document) == nil {
		visitScalars(document, addPart)
	}
}

// addPatterns adds text as it is, and as Go, Rego and JSON escape it in a string literal, once or twice.
func (x *Index) addPatterns(text string) {
	x.addPattern(text)
	x.addPattern(string([]rune(text))) // A JSON round trip replaces each byte of invalid UTF-8.
	for _, escaped := range escapeText(text) {
		x.addPattern(escaped)
		for _, escapedTwice := range escapeText(escaped) {
			x.addPattern(escapedTwice)
		}
	}
}

// escapeText returns the escaped forms of text that differ from it.
func escapeText(text string) (forms []string) {
	htmlSafe, _ := json.Marshal(text) // A string always encodes.
	for _, literal := range []string{strconv.Quote(text), manifest.FormatJSON(text), string(htmlSafe)} {
		if form := literal[1 : len(literal)-1]; form != text && !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return forms
}

func (x *Index) addPattern(pattern string) {
	if strings.TrimSpace(pattern) == "" || pattern == "[]" || x.patterns[pattern] {
		return
	}
	x.patterns[pattern] = true
	if len(pattern) >= prefixLength {
		x.byPrefix[pattern[:prefixLength]] = append(x.byPrefix[pattern[:prefixLength]], pattern)
	}
}

// findMatchLength returns the length of the longest pattern at offset in text, or 0.
func (x *Index) findMatchLength(text string, offset int) (length int) {
	for end := offset + 1; end < offset+prefixLength && end <= len(text); end++ {
		if x.patterns[text[offset:end]] && isWordBoundary(text, offset) && isWordBoundary(text, end) {
			length = end - offset
		}
	}
	rest := text[offset:]
	for _, pattern := range x.byPrefix[rest[:min(prefixLength, len(rest))]] {
		common := prefixLength
		for common < min(len(pattern), len(rest)) && pattern[common] == rest[common] {
			common++
		}
		// OPA truncates a long value with an ellipsis.
		if common == len(pattern) || strings.HasPrefix(rest[common:], "...") {
			length = max(length, common)
		}
	}
	return length
}

// isWordBoundary reports whether offset is not between two ASCII letters or digits.
func isWordBoundary(text string, offset int) bool {
	return offset == 0 || offset == len(text) || !isAlphanumeric(text[offset-1]) || !isAlphanumeric(text[offset])
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// visitScalars calls visit with the text of each non-null scalar in a JSON value.
func visitScalars(value any, visit func(string)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, field := range value {
			visitScalars(field, visit)
		}
	case []any:
		for _, item := range value {
			visitScalars(item, visit)
		}
	default:
		visit(fmt.Sprint(value))
	}
}
