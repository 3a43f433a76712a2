package lint

import (
	"context"
	"slices"
	"strings"

	expansionapi "github.com/open-policy-agent/gatekeeper/v3/apis/expansion/unversioned"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/match"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

type expansion struct {
	*manifest.Object
	expansionapi.ExpansionTemplateSpec
}

func (l *linter) addExpansion(object *manifest.Object) {
	var typed expansionapi.ExpansionTemplate
	if l.checkLoads(object) && object.DecodeInto(&typed) == nil {
		l.expansions = append(l.expansions, &expansion{object, typed.Spec})
		l.checkTemplateSource(l.expansions[len(l.expansions)-1])
	}
}

// checkExpansion reports a mutator that e skips, if a constraint then denies a workload whose Pods would be admitted.
func (l *linter) checkExpansion(ctx context.Context, e *expansion, mutators []*manifest.Object) {
	kind := schema.GroupVersionKind(e.GeneratedGVK)
	for _, m := range l.mutators {
		// Expansion passes no operation.
		if !match.AppliesGVKAndOperation(m.ApplyTo, kind, admissionv1.Create) || match.AppliesGVKAndOperation(m.ApplyTo, kind, "") {
			continue
		}
		for _, c := range l.constraints {
			if c.matcher.source == types.SourceTypeOriginal {
				continue
			}
			shared, found := findSharedExample(kind, m.matcher, &matcher{c.matcher.criteria, "", c.matcher.objectLabels, c.matcher.namespaceLabels})
			if found && (constraintProbe{l, c, shared}).deniesWorkload(ctx, e, m, mutators) {
				l.addFinding(SkippedInExpansion, m.Object, m.Origin.At("spec", "applyTo"),
					"%s skips a mutator that is only for CREATE, so %s denies workloads whose %ss this would fix; "+
						"give that constraint match.source: Original", e.Title(), c.Title(), kind.Kind)
			}
		}
	}
}

// constraintProbe evaluates an example with one constraint, so that a finding is based on an actual denial.
type constraintProbe struct {
	*linter
	constraint *constraint
	example    example
}

func (t constraintProbe) deniesWorkload(ctx context.Context, e *expansion, m *mutator, mutators []*manifest.Object) bool {
	generated := t.example.object.DeepCopy()
	if generated.GetKind() == "Pod" {
		generated.Object["spec"] = map[string]any{"containers": []any{map[string]any{"name": placeholderName, "image": placeholderName}}}
	}
	kinds := e.ApplyTo[0].Flatten()
	if len(kinds) == 0 {
		return false
	}
	workload := newObject(kinds[0], generated.GetName(), nil)
	workload.SetNamespace(generated.GetNamespace())
	if unstructured.SetNestedMap(workload.Object, generated.Object, strings.Split(e.TemplateSource, ".")...) != nil {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(mutators), func(other *manifest.Object) bool { return other == m.Object })

	countAfterMutation := t.countViolations(ctx, generated.Object, "", mutators)
	return t.countViolations(ctx, generated.Object, "", others) > countAfterMutation &&
		t.countViolations(ctx, workload.Object, "[Implied by ", append(slices.Clone(mutators), e.Object)) > countAfterMutation
}

// countViolations returns the number of violations of object whose message has prefix, or 0 if the evaluation fails.
func (t constraintProbe) countViolations(ctx context.Context, object map[string]any, prefix string, policies []*manifest.Object) int {
	// Remove match.source, so that the constraint also applies to the generated object.
	anySource := manifest.New(t.constraint.DeepCopy().Object)
	unstructured.RemoveNestedField(anySource.Object, "spec", "match", "source")
	sim, err := t.loader.Load(simulator.Options{Policies: append(slices.Clone(policies), t.constraint.template.Object, anySource)})
	if err != nil {
		return 0
	}
	request := admission.Request{Object: manifest.New(object), Header: admissionv1.AdmissionRequest{Operation: admissionv1.Create}}
	verdict, err := sim.WithInventory(admission.NewInventory(t.example.buildInventory())).Admit(ctx, request)
	if err != nil {
		return 0
	}
	return len(slices.DeleteFunc(verdict.Violations, func(v admission.Violation) bool { return !strings.HasPrefix(v.Message, prefix) }))
}
