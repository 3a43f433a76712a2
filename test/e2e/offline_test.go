//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

var offlineSeed = flag.Uint64("offline-seed", 1, "the seed of TestOfflineAnswersAsTheServerDoes")

const roundLabel = "example.com/round"

func TestOfflineAnswersAsTheServerDoes(t *testing.T) {
	const rounds, objectsEach = 10, 220
	source := sample.New(*offlineSeed, 1, 3)
	c := testcluster.Start(t, testcluster.Options{Controllers: true, MutatingAdmissionPolicy: true})
	objects, choices := readObjects(t, "testdata/offline-objects.yaml"), readObjects(t, "testdata/offline-policies.yaml")
	var namespaces []string
	for round := range rounds {
		for _, variant := range []string{"plain", "limited", "guarded"} {
			namespaces = append(namespaces, fmt.Sprintf("%s-%d", variant, round))
			objects = append(objects, buildNamespaceObjects(t, variant, round)...)
		}
	}
	for round := range rounds {
		for _, policy := range choices {
			if source.Chance(30) {
				objects = append(objects, scopeToRound(t, source, policy, round)...)
			}
		}
	}
	comparer := replay.NewComparer(t, c, objects)

	for i := range rounds * objectsEach {
		object := generateObject(t, source, fmt.Sprint("object-", i), namespaces[i%len(namespaces)])
		user := sample.OneOf(source, "admin", "developer")
		if object.GetKind() == "PodDisruptionBudget" {
			user = "admin"
		}
		admitted := comparer.Compare(t, user, object, nil)
		if admitted && source.Chance(30) && slices.Contains([]string{"Pod", "Widget", "Service"}, object.GetKind()) {
			stored := manifest.New(object.DeepCopy().Object)
			requireNoError(t, c.Client.Create(t.Context(), &stored.Unstructured, client.FieldOwner("test")))
			stored.SetManagedFields(nil)
			comparer.Compare(t, user, generateEdit(t, source, stored), stored)
		}
	}
	t.Log(comparer.Outcomes)
	for _, outcome := range []string{"admitted", "mutated", "warned", "invalid", "built-in plugin", "native policy", "Gatekeeper", "update"} {
		if comparer.Outcomes[outcome] < 20 {
			t.Errorf("too few requests were compared as %q", outcome)
		}
	}
	t.Run("rarer requests", func(t *testing.T) { compareEdgeCases(t, c) })
	t.Run("a workload's pod", func(t *testing.T) { compareControllerPods(t, c) })
}

func readObjects(t *testing.T, path string) []*manifest.Object {
	t.Helper()
	input, err := manifest.Read([]string{path}, nil)
	requireNoError(t, err)
	return input.Objects
}

func buildNamespaceObjects(t *testing.T, variant string, round int) []*manifest.Object {
	t.Helper()
	labels := map[string]string{"guarded": ", pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/warn: restricted"}
	text := `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s-%[2]d, labels: {%[3]s: "%[2]d"%[4]s}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s-%[2]d}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: quiet, namespace: %[1]s-%[2]d}, automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}
`
	if variant == "limited" {
		text += `---
{apiVersion: v1, kind: LimitRange, metadata: {name: limits, namespace: %[1]s-%[2]d}, spec: {limits: [{type: Container, max: {cpu: 400m}, defaultRequest: {cpu: 10m}}]}}
`
	}
	return testutil.ParseObjects(t, fmt.Sprintf(text, variant, round, roundLabel, labels[variant]))
}

// scopeToRound restricts a policy to the namespaces of round, so that all rounds can be enforced at once.
func scopeToRound(t *testing.T, source *sample.Source, written *manifest.Object, round int) []*manifest.Object {
	t.Helper()
	policy := manifest.New(written.DeepCopy().Object)
	policy.SetName(fmt.Sprint(written.GetName(), "-", round))
	selector := map[string]any{"matchLabels": map[string]any{roundLabel: strconv.Itoa(round)}}
	if !native.IsPolicyOrBinding(policy) {
		requireNoError(t, unstructured.SetNestedMap(policy.Object, selector, "spec", "match", "namespaceSelector"))
		requireNoError(t, unstructured.SetNestedField(policy.Object, "Namespaced", "spec", "match", "scope"))
		return []*manifest.Object{policy}
	}
	more := ""
	if policy.GetKind() == native.Validating {
		more = ", validationActions: [" + sample.OneOf(source, "Deny", "Deny", "Warn", "Audit") + "], paramRef: {name: limits, namespace: default, parameterNotFoundAction: Deny}"
	}
	return append(testutil.ParseObjects(t, fmt.Sprintf("{apiVersion: %s, kind: %sBinding, metadata: {name: %s}, spec: {policyName: %[3]s, matchResources: {namespaceSelector: %s}%s}}",
		policy.GetAPIVersion(), policy.GetKind(), policy.GetName(), manifest.FormatJSON(selector), more)), policy)
}
