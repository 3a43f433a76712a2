package regotest

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// newRedactor returns the Redactor for the Secrets that are literals in modules, or anywhere in data.
func newRedactor(modules map[string]*ast.Module, data any) *redact.Redactor {
	secrets := appendSecrets(nil, data)
	for _, module := range modules {
		ast.WalkTerms(module, func(term *ast.Term) bool {
			if _, isObject := term.Value.(ast.Object); !isObject {
				return false
			}
			literal, err := ast.JSON(term.Value)
			if err != nil {
				return false // It has a variable, but may contain a literal.
			}
			secrets = appendSecrets(secrets, literal)
			return true
		})
	}
	return redact.New(redact.NewIndex(secrets))
}

// appendSecrets appends the Secrets at any depth of a JSON value.
func appendSecrets(secrets []*manifest.Object, value any) []*manifest.Object {
	switch value := value.(type) {
	case map[string]any:
		if object := manifest.New(value); redact.IsSecret(object) {
			return append(secrets, object)
		}
		for _, field := range value {
			secrets = appendSecrets(secrets, field)
		}
	case []any:
		for _, item := range value {
			secrets = appendSecrets(secrets, item)
		}
	}
	return secrets
}
