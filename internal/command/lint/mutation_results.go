package lint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/path/parser"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// checkMutationResults admits an example for each mutator with all of policies, and reports a mutator that causes the
// API server to reject its example.
func (l *linter) checkMutationResults(ctx context.Context, policies []*manifest.Object) {
	sim, err := l.loader.Load(simulator.Options{Policies: policies, Server: true})
	if err != nil {
		return
	}
	classes := slices.DeleteFunc(slices.Clone(l.objects), func(o *manifest.Object) bool { return !o.Is("scheduling.k8s.io", "PriorityClass") })
	setsPriority := slices.ContainsFunc(l.mutators, func(m *mutator) bool { return m.startsWith("spec", "priority") })
	problems := parallel.Each(l.mutators, func(m *mutator) string {
		for _, kind := range m.listExampleKinds() {
			shared, found := findSharedExample(kind, m.matcher, &matcher{source: types.SourceTypeOriginal})
			if !found || !m.matchesSchema || setsPriority && m.startsWith("spec", "priorityClassName") {
				continue
			}
			request, _ := admission.NewRequest(admission.Webhook, m.buildObject(shared))
			verdict, err := sim.WithInventory(admission.NewInventory(slices.Concat(m.buildInventory(shared), classes))).Admit(ctx, request)
			for i := 0; err == nil && i < len(verdict.Violations); i++ {
				if v := verdict.Violations[i]; v.Action == admission.Deny && slices.Contains(v.Causes, admission.GetPolicyName(m.Object)) {
					message, _, _ := strings.Cut(v.Message, " (caused by ")
					return fmt.Sprintf("the API server rejects %s after this mutation: %s", shared, message)
				}
			}
		}
		return ""
	})
	for i, m := range l.mutators {
		if problems[i] != "" {
			l.addFinding(InvalidResult, m.Object, m.Origin.At("spec", "location"), "%s", problems[i])
		}
	}
}

// listExampleKinds returns the kinds to test m with: Pods and workloads, for which a valid example is easy to generate.
func (m *mutator) listExampleKinds() (kinds []schema.GroupVersionKind) {
	if m.GetKind() == "AssignMetadata" {
		return []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Pod")}
	}
	for _, entry := range m.ApplyTo {
		kinds = append(kinds, entry.Flatten()...)
	}
	return slices.DeleteFunc(kinds, func(kind schema.GroupVersionKind) bool { return !kube.HasPodSpec(kind.GroupKind()) })
}

// buildObject returns the object of e with a default container, and with any container that m's location names.
func (m *mutator) buildObject(e example) *manifest.Object {
	newContainers := func(name any) []any { return []any{map[string]any{"name": name, "image": placeholderName}} }
	podSpec := map[string]any{"containers": newContainers(placeholderName)}
	for i := 1; i+1 < len(m.nodes); i++ {
		item, ok := m.nodes[i].(*parser.List)
		if ok && !item.Glob && item.KeyField == "name" && strings.HasSuffix(m.getFieldName(i-1), "ontainers") {
			podSpec[m.getFieldName(i-1)] = newContainers(item.KeyValue)
		}
	}
	object, path := manifest.New(e.object.DeepCopy().Object), []string{"spec"}
	for _, workload := range kube.Workloads {
		if object.Is(workload.Group, workload.Kind) {
			path = append(slices.Clip(workload.Template), "spec")
		}
	}
	_ = unstructured.SetNestedMap(object.Object, podSpec, path...) // This cannot fail, because object has only metadata.
	return object
}

// buildInventory returns the Namespace of e, and any PriorityClass that m assigns, with a typical nonzero value.
func (m *mutator) buildInventory(e example) []*manifest.Object {
	objects := e.buildInventory()
	if class := toDocument(m.Object).Field("spec", "parameters", "assign").GetString("value"); m.startsWith("spec", "priorityClassName") {
		objects = append(objects, manifest.New(map[string]any{
			"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": map[string]any{"name": class}, "value": int64(1000),
		}))
	}
	return objects
}

func (e example) buildInventory() []*manifest.Object {
	if e.namespace == nil {
		return nil
	}
	namespace := newObject(corev1.SchemeGroupVersion.WithKind("Namespace"), e.namespace.Name, e.namespace.Labels)
	return []*manifest.Object{manifest.New(namespace.Object)}
}
