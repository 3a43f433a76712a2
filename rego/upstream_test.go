package rego_test

import (
	"testing"

	constraintclient "github.com/open-policy-agent/frameworks/constraint/pkg/client"
	regodriver "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/reviews"
	"github.com/open-policy-agent/gatekeeper/v3/apis"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/gator/reader"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
)

// upstreamClient is one pack loaded into the client that Gatekeeper's webhook uses, so that benchmarks reflect a cluster.
type upstreamClient struct{ client *constraintclient.Client }

func newUpstreamClient(tb testing.TB, packName string) upstreamClient {
	tb.Helper()
	driver, err := regodriver.New()
	requireNoError(tb, err)
	client, err := constraintclient.NewClient(
		constraintclient.Targets(&target.K8sValidationTarget{}), constraintclient.Driver(driver),
		constraintclient.EnforcementPoints(util.WebhookEnforcementPoint),
	)
	requireNoError(tb, err)
	library, err := pack.Build(packs.Catalog().DefaultSettings(), nil)
	requireNoError(tb, err)
	scheme := runtime.NewScheme()
	requireNoError(tb, apis.AddToScheme(scheme))
	for _, item := range library.Items {
		switch {
		case item.Pack != packName:
		case item.Stage == pack.StageTemplates:
			template, err := reader.ToTemplate(scheme, item.Object.DeepCopy())
			requireNoError(tb, err)
			_, err = client.AddTemplate(tb.Context(), template)
			requireNoError(tb, err)
		case item.Stage == pack.StageConstraints:
			_, err := client.AddConstraint(tb.Context(), item.Object.DeepCopy())
			requireNoError(tb, err)
		}
	}
	return upstreamClient{client}
}

func (s upstreamClient) syncObject(tb testing.TB, object *unstructured.Unstructured) {
	tb.Helper()
	_, err := s.client.AddData(tb.Context(), object)
	requireNoError(tb, err)
}

// reviewObject returns the violation messages for object. namespace may be nil.
func (s upstreamClient) reviewObject(tb testing.TB, object, namespace *unstructured.Unstructured) []string {
	tb.Helper()
	options := []reviews.ReviewOpt{reviews.EnforcementPoint(util.WebhookEnforcementPoint)}
	if namespace != nil {
		options = append(options, reviews.Namespace(namespace.Object))
	}
	responses, err := s.client.Review(tb.Context(), target.AugmentedUnstructured{Object: *object, Source: types.SourceTypeOriginal}, options...)
	requireNoError(tb, err)
	var messages []string
	for _, result := range responses.Results() {
		messages = append(messages, result.Msg)
	}
	return messages
}

func (s upstreamClient) benchmarkReview(b *testing.B, name string, object, namespace *unstructured.Unstructured, violations int) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			if messages := s.reviewObject(b, object, namespace); len(messages) != violations {
				b.Fatalf("expected %d violations, got %q", violations, messages)
			}
		}
	})
}

func parseObject(tb testing.TB, text string) *unstructured.Unstructured {
	tb.Helper()
	object := &unstructured.Unstructured{}
	requireNoError(tb, yaml.Unmarshal([]byte(text), object))
	return object
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
