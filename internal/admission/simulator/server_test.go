package simulator_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/policytest"
)

func TestAllStages(t *testing.T) { policytest.Run(t, "testdata/server") }

// The default rules are duplicated in Go, so this test fails if a Gatekeeper upgrade changes them.
func TestDefaultWebhooksMatchGatekeeperManifest(t *testing.T) {
	var configurations []*manifest.Object
	resources := []string{
		"pods", "pods/status", "namespaces/finalize", "deployments/status", "certificatesigningrequests/status",
	}
	for _, object := range must(manifest.Read([]string{testutil.GatekeeperPath(t, "deploy/gatekeeper.yaml")}, nil)).Objects {
		if strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
			configurations = append(configurations, object)
			rules := convertTo[registrationv1.ValidatingWebhookConfiguration](object).Webhooks[0].Rules
			if !reflect.DeepEqual(rules, simulator.DefaultRules) {
				t.Errorf("%s has the rules %v, and the default is %v", object.Title(), rules, simulator.DefaultRules)
			}
			resources = append(resources, rules[0].Resources[1:]...)
		}
	}
	if len(configurations) != 2 {
		t.Fatalf("found %d webhook configurations, expected 2", len(configurations))
	}
	policies := slices.Concat(newRegoPolicy(t, `violation[{"msg": "seen"}] { true }`), testutil.ParseObjects(t, labelMutator))
	namespaces := testutil.ParseObjects(t, `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: v1, kind: Namespace, metadata: {name: ignored, labels: {admission.gatekeeper.sh/ignore: "true"}}}`)
	for name, supplied := range map[string][]*manifest.Object{"default": nil, "supplied": configurations} {
		options := simulator.Options{Policies: slices.Concat(policies, supplied), Objects: namespaces, Server: true}
		sim := must(new(simulator.Loader).Load(options))
		for _, namespace := range []string{"shop", "missing", "ignored", "gatekeeper-system"} {
			for _, path := range resources {
				object := testutil.ParseObjects(t, "{apiVersion: a.example.com/v1, kind: A, metadata: {name: a}}")[0]
				object.SetNamespace(namespace)
				request := must(admission.NewRequest(admission.Webhook, object))
				request.Header.Resource.Resource, request.Header.SubResource, _ = strings.Cut(path, "/")
				verdict := must(sim.Admit(t.Context(), request))
				expected := (namespace == "shop" || namespace == "missing") &&
					(path == "pods" || slices.Contains(simulator.DefaultRules[0].Resources, path))
				isValidated, isMutated := len(verdict.Matched) > 0, len(verdict.Patch) > 0
				if isValidated != expected || isMutated != expected {
					t.Errorf("%s webhooks, %s in %s: expected sent=%t, got %+v",
						name, path, namespace, expected, verdict)
				}
			}
		}
	}
}

const labelMutator = `
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: seen}
spec: {location: metadata.labels.seen, parameters: {assign: {value: "yes"}}}`

func TestAccessReviewsReachNoWebhook(t *testing.T) {
	policies := slices.Concat(newRegoPolicy(t, `violation[{"msg": "seen"}] { true }`), testutil.ParseObjects(t, labelMutator))
	sim := must(new(simulator.Loader).Load(simulator.Options{Policies: policies, Server: true}))
	for _, text := range []string{
		"{apiVersion: authentication.k8s.io/v1, kind: TokenReview, metadata: {name: a}}",
		"{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, metadata: {name: a}}",
	} {
		request := must(admission.NewRequest(admission.Webhook, testutil.ParseObjects(t, text)[0]))
		verdict := must(sim.Admit(t.Context(), request))
		if len(verdict.Matched)+len(verdict.Patch) > 0 || !strings.HasPrefix(verdict.SkipReason, "no webhook is called") {
			t.Errorf("%s: expected no webhook call, got %+v", text, verdict)
		}
	}
}
