// Package redact removes the values of Secrets from what a report shows.
//
// The values are those of data, stringData and the last-applied annotation. In an object or a patch they are
// redacted by field path. In free text, such as a policy's message, they are found by searching for each encoding.
package redact

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Placeholder replaces a redacted value. No output format escapes it.
const Placeholder = "[redacted]"

// sensitivePaths are the fields of a Secret that hold its values.
var sensitivePaths = [][]string{
	{"data"},
	{"stringData"},
	{"metadata", "annotations", corev1.LastAppliedConfigAnnotation},
}

// IsSecret reports whether object, which may be nil, is a Secret.
func IsSecret(object *manifest.Object) bool { return object != nil && object.Is("", "Secret") }

// Redactor redacts the values of a set of Secrets. A nil Redactor redacts nothing. Its methods modify no argument,
// and are safe for concurrent use.
type Redactor struct {
	indexes []*Index
	// subjectIsSecret is true if the objects and patches to redact are those of a Secret.
	subjectIsSecret bool
}

// New returns the Redactor for one request. versions are the versions of the request's object (old, new, mutated),
// and may contain nil. otherSecrets, which may be nil, holds the other Secrets that a policy could have read.
// New returns nil if there is no Secret.
func New(otherSecrets *Index, versions ...*manifest.Object) *Redactor {
	subjectIndex := NewIndex(versions)
	if subjectIndex == nil && otherSecrets == nil {
		return nil
	}
	indexes := slices.DeleteFunc([]*Index{subjectIndex, otherSecrets}, func(index *Index) bool { return index == nil })
	return &Redactor{indexes: indexes, subjectIsSecret: subjectIndex != nil}
}

// RedactText replaces each occurrence of a Secret's value in text with Placeholder.
func (r *Redactor) RedactText(text string) string {
	if r == nil {
		return text
	}
	var redacted strings.Builder
	matchEnd := 0
	for offset := range len(text) {
		length := 0
		for _, index := range r.indexes {
			length = max(length, index.findMatchLength(text, offset))
		}
		// Overlapping matches share one Placeholder.
		if offset >= matchEnd && length > 0 {
			redacted.WriteString(Placeholder)
		} else if offset >= matchEnd {
			redacted.WriteByte(text[offset])
		}
		matchEnd = max(matchEnd, offset+length)
	}
	return redacted.String()
}

// RedactField returns a redacted copy of value, which is the JSON value at path in the request's object. The keys
// of data and stringData are kept. An empty path means the whole object.
func (r *Redactor) RedactField(path []string, value any) any {
	if r == nil {
		return value
	}
	return r.redactValue(path, value, r.subjectIsSecret)
}

// RedactJSON returns a redacted copy of a JSON value that is not a field of the object, such as a violation's details.
func (r *Redactor) RedactJSON(value any) any {
	if r == nil {
		return value
	}
	return r.redactValue(nil, value, false)
}

func (r *Redactor) redactValue(path []string, value any, inSecret bool) any {
	isSensitive := inSecret && isSensitivePath(path)
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			redactedKey := key
			if !isSensitive {
				redactedKey = r.RedactText(key)
			}
			redactedField := r.redactValue(append(slices.Clip(path), key), field, inSecret)
			if redactedKey != key {
				redactedField = Placeholder // Redacted keys can collide, and map order must not pick the value.
			}
			fields[redactedKey] = redactedField
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = r.redactValue(append(slices.Clip(path), strconv.Itoa(i)), item, inSecret)
		}
		return items
	case string:
		if !isSensitive {
			return r.RedactText(value)
		}
	default:
		if text := manifest.FormatJSON(value); !isSensitive && r.RedactText(text) == text {
			return value
		}
	}
	return Placeholder
}

func isSensitivePath(path []string) bool {
	return slices.ContainsFunc(sensitivePaths, func(prefix []string) bool {
		return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
	})
}

// RedactChange returns change with its old and new values redacted. See result.Change.Unredacted.
func (r *Redactor) RedactChange(change result.Change) result.Change {
	redacted := change
	path := change.SplitPath()
	redacted.Value = r.RedactField(path, change.Value)
	redacted.Old = r.RedactField(path, change.Old)
	// A policy can use a value as the key of a label or an annotation.
	if len(path) == 3 && path[0] == "metadata" && !isSensitivePath(path) && r.RedactText(path[2]) != path[2] {
		redacted.Path = "/metadata/" + path[1] + "/" + Placeholder
	}
	if !reflect.DeepEqual(redacted, change) {
		redacted.Original = new(change.Unredacted())
	}
	return redacted
}

// RedactViolation returns violation with its message and details redacted. See result.Violation.Unredacted.
func (r *Redactor) RedactViolation(violation result.Violation) result.Violation {
	redacted := violation
	redacted.Message = r.RedactText(violation.Message)
	redacted.Details = r.RedactJSON(violation.Details)
	if !reflect.DeepEqual(redacted, violation) {
		redacted.Original = new(violation.Unredacted())
	}
	return redacted
}

// RedactError returns an error with the redacted message of err, which errors.Is and errors.As see through.
func (r *Redactor) RedactError(err error) error {
	if r == nil || err == nil {
		return err
	}
	return &redactedError{message: r.RedactText(err.Error()), cause: err}
}

type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string { return e.message }

func (e *redactedError) Unwrap() error { return e.cause }
