package pack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/wildcard"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/tenantgate/tenantgate/internal/result"
)

// Exception exempts namespaces, or labelled objects in them, from policies.
type Exception struct {
	// Policies are kinds, or parts such as K8sNodePoolPin/nodeName. Empty means all.
	Policies   []string          `json:"policies,omitempty"`
	Namespaces []string          `json:"namespaces"`
	Labels     map[string]string `json:"labels,omitempty"`
	// Until is a date, which starts at midnight UTC, or a time.
	Until  string `json:"until,omitempty"`
	Reason string `json:"reason"`
}

// wholePolicy is the part name that covers every rule of a policy.
const wholePolicy = "all"

// maxExceptionTextLength keeps one policy's exceptions within the 100,000-character limit of a CEL expression.
const maxExceptionTextLength = 90_000

func parseUntil(text string) (time.Time, error) {
	if len(text) > len(time.DateOnly) {
		return time.Parse(time.RFC3339, text)
	}
	return time.Parse(time.DateOnly, text)
}

// ExpiresAt returns the expiry time in UTC, or nil if Until is empty.
func (e Exception) ExpiresAt() *time.Time {
	expiry, err := parseUntil(e.Until)
	if err != nil {
		return nil // The schema rejects every unparsable value except "".
	}
	return new(expiry.UTC())
}

// AppliesToNamespace reports whether e matches namespace and has not expired at now.
func (e Exception) AppliesToNamespace(namespace string, now time.Time) bool {
	expiry := e.ExpiresAt()
	return (expiry == nil || now.Before(*expiry)) &&
		slices.ContainsFunc(e.Namespaces, func(name string) bool { return wildcard.Wildcard(name).Matches(namespace) })
}

func (e Exception) getExceptedPart(policy *Policy) string {
	switch namesPolicy := len(e.Policies) == 0 || slices.Contains(e.Policies, policy.Kind); {
	// Authors control labels, so an exception with labels disables only policy.Part.
	case namesPolicy && (policy.Part == "" || len(e.Labels) == 0):
		return wholePolicy
	case namesPolicy, slices.Contains(e.Policies, policy.Kind+"/"+policy.Part):
		return policy.Part
	}
	return ""
}

// FindWholeException returns an exception that disables the whole policy of kind in namespace at now, or nil.
func (s *Settings) FindWholeException(kind, namespace string, now time.Time) *Exception {
	policy := s.Catalog.findPolicy(kind)
	for i, exception := range s.Exceptions {
		if exception.getExceptedPart(policy) == wholePolicy && exception.AppliesToNamespace(namespace, now) {
			return &s.Exceptions[i]
		}
	}
	return nil
}

// ListExceptionStates returns each exception with its state at now: active, expiring or expired.
func (s *Settings) ListExceptionStates(now time.Time) []result.Exception {
	const expiryWarningPeriod = 14 * 24 * time.Hour
	var states []result.Exception
	for _, e := range s.Exceptions {
		state := result.Exception{Policies: e.Policies, Namespaces: e.Namespaces, Labels: e.Labels, Until: e.ExpiresAt(), Reason: e.Reason, State: result.Active}
		switch {
		case state.Until == nil:
		case !now.Before(*state.Until):
			state.State = result.Expired
		case state.Until.Sub(now) < expiryWarningPeriod:
			state.State = result.Expiring
		}
		states = append(states, state)
	}
	return states
}

// buildExceptionParameters returns the exceptions of policy in the format that rego/lib/exception and exception.yaml
// parse, or nil. No field can contain a space or a line break.
func (s *Settings) buildExceptionParameters(policy *Policy) map[string]any {
	const header = "# namespace until part labels\n"
	var names, patterns strings.Builder
	for _, exception := range s.Exceptions {
		part, until := exception.getExceptedPart(policy), "never"
		if part == "" {
			continue
		}
		if expiry := exception.ExpiresAt(); expiry != nil {
			until = expiry.Format(time.RFC3339)
		}
		for _, namespace := range exception.Namespaces {
			lines := &names
			if strings.Contains(namespace, "*") {
				lines = &patterns
			}
			fmt.Fprintln(lines, namespace, until, part, cmp.Or(labels.Set(exception.Labels).String(), "*"))
		}
	}
	if names.Len()+patterns.Len() == 0 {
		return nil
	}
	return map[string]any{"exceptions": header + names.String(), "exceptionPatterns": header + patterns.String()}
}

// checkExceptions validates what the schema cannot express: label keys and total length.
func (s *Settings) checkExceptions() error {
	for i, exception := range s.Exceptions {
		for _, key := range slices.Sorted(maps.Keys(exception.Labels)) {
			if validationErrors := content.IsLabelKey(key); len(validationErrors) > 0 {
				return s.Origin.At("exceptions", strconv.Itoa(i), "labels", key).
					Errorf("exceptions[%d].labels: %q is not a valid label-key: %s", i, key, validationErrors[0])
			}
		}
	}
	for _, policy := range s.Catalog.Policies() {
		for _, text := range s.buildExceptionParameters(policy) {
			if len(fmt.Sprint(text)) > maxExceptionTextLength {
				return s.Origin.At("exceptions").Errorf("the exceptions from %s exceed the limit of %d characters; combine namespaces with *",
					policy.Kind, maxExceptionTextLength)
			}
		}
	}
	return nil
}

func (c Catalog) buildExceptionSchema() *spec.Schema {
	var policies []any
	for _, policy := range c.Policies() {
		policies = append(policies, policy.Kind)
		if policy.Part != "" {
			policies = append(policies, policy.Kind+"/"+policy.Part)
		}
	}
	return newClosedObjectSchema(map[string]spec.Schema{
		"policies": *spec.ArrayProperty(spec.StringProperty().WithEnum(policies...)).WithMinItems(1).WithDescription("The policies, by kind. Defaults to all."),
		"namespaces": *spec.ArrayProperty(spec.StringProperty().WithPattern(`^(\*?[-a-z0-9]+\*?|\*)$`)).WithMinItems(1).
			WithDescription("The namespaces. A name may start or end with *."),
		"labels": *spec.MapProperty(spec.StrFmtProperty("label-value")).WithMinProperties(1).
			WithDescription("Only pods, templates and other objects with all these labels."),
		"until":  *spec.StrFmtProperty("date-or-time").WithDescription("The date, or RFC 3339 time, on which it expires. A date starts at midnight UTC."),
		"reason": *spec.StringProperty().WithPattern(`\S`).WithDescription("Why it is needed."),
	}).WithRequired("namespaces", "reason")
}
