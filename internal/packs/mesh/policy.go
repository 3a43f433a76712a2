package mesh

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

var managedLabel = labels.Set{"app.kubernetes.io/managed-by": "tenantgate"}

// GetManagedApp returns the app that policy selects, and whether the pack manages policy.
func (s Settings) GetManagedApp(policy *unstructured.Unstructured) (app string, isManaged bool) {
	app, _, _ = unstructured.NestedString(policy.Object, "spec", "selector", "matchLabels", s.AppLabel)
	action, _, _ := unstructured.NestedString(policy.Object, "spec", "action")
	if app == "" || action != "" && action != "ALLOW" {
		return "", false
	}
	if managedLabel.AsSelectorPreValidated().Matches(labels.Set(policy.GetLabels())) {
		return app, true
	}
	isOAMApp := func(owner metav1.OwnerReference) bool {
		return owner.Kind == "ApplicationConfiguration" && strings.HasPrefix(owner.APIVersion, "core.oam.dev/")
	}
	// A policy with no rules and no managedLabel was emptied by a user to deny all traffic. The controller adds the label
	// when it empties one.
	return app, len(getNestedMaps(policy.Object, "spec", "rules")) > 0 && slices.ContainsFunc(policy.GetOwnerReferences(), isOAMApp)
}

func (s Settings) newPolicy(namespace, app string) *unstructured.Unstructured {
	policy := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"action":   "ALLOW",
		"selector": s.buildSelector(app),
	}}}
	policy.SetGroupVersionKind(PolicyKind)
	policy.SetNamespace(namespace)
	policy.SetName(formatPolicyName(app))
	policy.SetLabels(managedLabel)
	return policy
}

// reconcilePolicy lists the principals in the first source of the first rule, and removes disallowed callers from
// every other source. Fields that only restrict a rule, such as paths, are retained.
func (c callerSet) reconcilePolicy(current *unstructured.Unstructured) Policy {
	desired := current.DeepCopy()
	c.settings.removeEnforcementBypasses(desired)
	spec, _ := desired.Object["spec"].(map[string]any)
	if len(c.listedPrincipals) > 0 {
		spec["rules"] = c.reconcileRules(getNestedMaps(spec, "rules"))
	} else {
		// A policy without rules denies all traffic. An empty principals list, or no policy, would allow all.
		delete(spec, "rules")
		desired.SetLabels(labels.Merge(desired.GetLabels(), managedLabel))
	}
	if reflect.DeepEqual(desired.Object, current.Object) {
		return Policy{Current: current, Desired: current}
	}
	return Policy{Current: current, Desired: desired, Revoked: c.listDisallowedCallers(current)}
}

// removeEnforcementBypasses removes the fields that would make Istio skip policy and leave the app unprotected.
func (s Settings) removeEnforcementBypasses(policy *unstructured.Unstructured) {
	unstructured.RemoveNestedField(policy.Object, "metadata", "annotations", "istio.io/dry-run")
	// Only the control plane of that revision reads a policy with this label.
	unstructured.RemoveNestedField(policy.Object, "metadata", "labels", "istio.io/rev")
	// A policy with another name may select a subset of its app. The generated policy must select the whole app.
	if app, _ := s.GetManagedApp(policy); policy.GetName() == formatPolicyName(app) {
		spec, _ := policy.Object["spec"].(map[string]any)
		spec["selector"] = s.buildSelector(app)
	}
}

func (s Settings) buildSelector(app string) map[string]any {
	return map[string]any{"matchLabels": map[string]any{s.AppLabel: app}}
}

func (c callerSet) reconcileRules(current []map[string]any) []any {
	if len(current) == 0 {
		current = []map[string]any{{}}
	}
	var rules []any
	for i, rule := range current {
		var from []any
		otherEntries := getNestedMaps(rule, "from")
		if i == 0 {
			firstSource := map[string]any{}
			if len(otherEntries) > 0 {
				firstSource, otherEntries = getSource(otherEntries[0]), otherEntries[1:]
			}
			c.setPrincipals(firstSource)
			from = append(from, map[string]any{"source": firstSource})
		}
		for _, entry := range otherEntries {
			if c.pruneSource(getSource(entry)) {
				from = append(from, entry)
			}
		}
		if len(from) > 0 {
			rule["from"] = from
			rules = append(rules, rule)
		}
	}
	return rules
}

func getSource(entry map[string]any) map[string]any {
	if source, ok := entry["source"].(map[string]any); ok {
		return source
	}
	return map[string]any{}
}

// getNestedMaps returns the list at path of a possibly unvalidated resource. A non-map item becomes an empty map,
// which is how Istio treats null.
func getNestedMaps(parent map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	items, _ := value.([]any)
	objects := make([]map[string]any, len(items))
	for i, item := range items {
		if objects[i], _ = item.(map[string]any); objects[i] == nil {
			objects[i] = map[string]any{}
		}
	}
	return objects
}
