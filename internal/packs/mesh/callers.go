package mesh

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// callerSet describes the callers that one app's policy may allow.
type callerSet struct {
	settings  Settings
	namespace string
	// listedPrincipals are the principals of the policy's first source.
	listedPrincipals sets.Set[string]
	// Other sources may name any account in the namespaces members, or any of externalPrincipals.
	members, externalPrincipals sets.Set[string]
}

// Only these fields of a source identify the calling workload. Istio requires all that are set to match.
const (
	principals      = "principals"
	namespaces      = "namespaces"
	serviceAccounts = "serviceAccounts"
)

var identityFields = []string{principals, namespaces, serviceAccounts}

// setPrincipals writes listedPrincipals to source, unless it has the same set in another order.
func (c callerSet) setPrincipals(source map[string]any) {
	// Istio rejects these fields in combination with principals.
	delete(source, serviceAccounts)
	delete(source, "notServiceAccounts")
	c.retainAllowedValues(source, namespaces)

	current := sets.New[string]()
	for _, value := range getValues(source, principals) {
		current.Insert(fmt.Sprint(value))
	}
	if !current.Equal(c.listedPrincipals) {
		sorted := make([]any, len(c.listedPrincipals))
		for i, principal := range sets.List(c.listedPrincipals) {
			sorted[i] = principal
		}
		source[principals] = sorted
	}
}

// pruneSource removes disallowed callers from source, and reports whether source can be retained. It cannot if a
// whole list was removed, because the remaining fields would match more callers.
func (c callerSet) pruneSource(source map[string]any) bool {
	for _, field := range identityFields {
		if !c.retainAllowedValues(source, field) {
			return false
		}
	}
	return !isOpen(source)
}

// retainAllowedValues removes disallowed callers from field. If none remains, it deletes field and returns false.
func (c callerSet) retainAllowedValues(source map[string]any, field string) bool {
	values := getValues(source, field)
	if len(values) == 0 {
		return true
	}
	values = slices.DeleteFunc(values, func(value any) bool { return !c.isAllowedCaller(field, value) })
	source[field] = values
	if len(values) == 0 {
		delete(source, field)
	}
	return len(values) > 0
}

// principalPattern captures the domain and namespace of an account, or of a wildcard limited to one namespace.
var principalPattern = regexp.MustCompile(`^([-a-z0-9._]+)/ns/([-a-z0-9]+)/(?:sa/[-a-z0-9.]+|(?:sa/[-a-z0-9.]*)?\*)$`)

func (c callerSet) isAllowedCaller(field string, value any) bool {
	name, _ := value.(string)
	switch field {
	case namespaces:
		return c.members.Has(name)
	case serviceAccounts:
		if strings.Contains(name, "*") {
			return false // Istio does not support wildcards in this field.
		}
		namespace, account, isQualified := strings.Cut(name, "/")
		if !isQualified {
			namespace, account = c.namespace, name
		}
		name = c.settings.formatPrincipal(namespace, account)
	}
	name = c.settings.canonicalizePrincipal(name)
	parts := principalPattern.FindStringSubmatch(name)
	return c.externalPrincipals.Has(name) || parts != nil && c.settings.isMeshDomain(parts[1]) && c.members.Has(parts[2])
}

func (c callerSet) listDisallowedCallers(policy *unstructured.Unstructured) []string {
	const everyone = "everyone"
	disallowedCallers := sets.New[string]()
	for _, rule := range getNestedMaps(policy.Object, "spec", "rules") {
		from := getNestedMaps(rule, "from")
		if len(from) == 0 {
			disallowedCallers.Insert(everyone)
		}
		for _, entry := range from {
			source := getSource(entry)
			if isOpen(source) {
				disallowedCallers.Insert(everyone)
			}
			for _, field := range identityFields {
				for _, value := range getValues(source, field) {
					if !c.isAllowedCaller(field, value) {
						disallowedCallers.Insert(fmt.Sprintf("%q", value))
					}
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(disallowedCallers))
}

func isOpen(source map[string]any) bool {
	return !slices.ContainsFunc(identityFields, func(field string) bool { return len(getValues(source, field)) > 0 })
}

func getValues(source map[string]any, field string) []any {
	values, _ := source[field].([]any)
	return values
}
