package manifest

import (
	"bytes"
	"encoding/json"

	"go.yaml.in/yaml/v2"

	"github.com/tenantgate/tenantgate/internal/result"
)

// FormatFieldPath formats path for a message, as in spec.tolerations[1] or metadata.labels["a.b/c"].
func FormatFieldPath(path []string) string { return result.FormatFieldPath(path) }

// FormatJSON formats value for a message, as one line of JSON.
func FormatJSON(value any) string { return result.FormatJSON(value) }

// YAML encodes o as one document of a stream. It uses yaml/v2, the only encoder that quotes every string that kubectl
// would decode as another type.
func (o *Object) YAML() ([]byte, error) {
	document, err := yaml.Marshal(o.Object)
	// The encoder cannot escape a bidirectional control character. JSON can, and is valid YAML.
	if err == nil && bytes.ContainsFunc(document, result.NeedsEscape) {
		document, err = json.Marshal(o.Object)
		document = append(result.EscapeJSON(document), '\n')
	}
	return append([]byte("---\n"), document...), err
}
