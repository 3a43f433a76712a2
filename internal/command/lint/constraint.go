package lint

import (
	"slices"
	"strconv"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

type constraint struct {
	*manifest.Object
	template *template
	matcher  *matcher
}

// addConstraint lints the constraint object. It skips the rules that need a template if l.templates has none for its kind.
func (l *linter) addConstraint(object *manifest.Object) {
	// With no template at all, the templates are assumed to be installed separately.
	if kind := object.GetKind(); len(l.templateKinds) > 0 && !slices.Contains(l.templateKinds, kind) {
		l.addFinding(NoTemplate, object, object.Origin.At("kind"), "no template among these files defines the kind %s%s",
			kind, manifest.FormatSuggestion(kind, l.templateKinds))
	}
	var criteria match.Match
	document := toDocument(object).Field("spec", "match")
	document.Value = runtime.DeepCopyJSONValue(document.Value)
	if err := document.Decode(&criteria); err != nil {
		l.addErrorFinding(UnknownMatchField, object, err)
		return
	}
	l.checkMatchKinds(object, &criteria)

	c := &constraint{Object: object, matcher: newMatcher(&criteria)}
	templates := slices.DeleteFunc(slices.Clone(l.templates), func(t *template) bool { return t.kind != object.GetKind() })
	if l.checkParameterValues(c, templates) && len(templates) > 0 && l.checkLoads(object, templates[len(templates)-1].Object) {
		c.template = templates[len(templates)-1]
		l.constraints = append(l.constraints, c)
	}
}

func (l *linter) checkMatchKinds(object *manifest.Object, criteria *match.Match) {
	for i, entry := range criteria.Kinds {
		l.checkKinds(object, entry.APIGroups, entry.Kinds, "spec", "match", "kinds", strconv.Itoa(i))
	}
}
