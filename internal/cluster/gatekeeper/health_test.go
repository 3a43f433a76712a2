package gatekeeper

import (
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil"
)

// The cluster tests run one Gatekeeper process, so only this test covers multiple replicas.
func TestHealthAsksEveryReadyWebhookPod(t *testing.T) {
	const (
		first  = "{id: first, operations: [mutation-webhook, webhook], observedGeneration: 2}"
		second = "{id: second, operations: [mutation-webhook, webhook], observedGeneration: 2}"
	)
	twoReadyPods := State{InCluster: true, Ready: []string{"first", "second"}}
	for _, c := range []struct {
		name       string
		byPod      string
		gatekeeper State
		expected   Health
	}{
		{"all have it", first + "," + second, twoReadyPods, Health{}},
		{"one has not reported", first, twoReadyPods, Health{Reason: "1 of 2 Gatekeeper pods have loaded it"}},
		{"one has the version before", first + ", {id: second, operations: [webhook], observedGeneration: 1}", twoReadyPods, Health{Reason: "1 of 2 Gatekeeper pods have loaded it"}},
		{"one has an error", first + ", {id: second, operations: [webhook], observedGeneration: 2, errors: [{message: conflict}]}", twoReadyPods, Health{`Gatekeeper reports "conflict"`, true}},
		{"a pod that is gone had an error", first + "," + second + ", {id: gone, operations: [webhook], observedGeneration: 2, errors: [{message: x}]}", twoReadyPods, Health{}},
		{"none is ready", first, State{InCluster: true}, Health{Reason: "no Gatekeeper pod has loaded it, or the audit pod has not reported so"}},
		{"only audit has it", "{id: audit, operations: [audit, status], observedGeneration: 2}", State{}, Health{Reason: "no Gatekeeper pod has loaded it, or the audit pod has not reported so"}},
		{"Gatekeeper runs elsewhere", first, State{}, Health{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			mutator := testutil.ParseObjects(t, "{apiVersion: mutations.gatekeeper.sh/v1, kind: Assign, metadata: {name: a}, status: {byPod: ["+c.byPod+"]}}")[0]
			mutator.SetGeneration(2)
			if actual := GetHealth(mutator, c.gatekeeper); actual != c.expected {
				t.Errorf("got %+v, expected %+v", actual, c.expected)
			}
		})
	}
}

func TestProviderStaysHealthyWhileGatekeeperLoadsANewRevision(t *testing.T) {
	provider := testutil.ParseObjects(t, `{apiVersion: externaldata.gatekeeper.sh/v1beta1, kind: Provider, metadata: {name: a},
  status: {byPod: [{id: first, operations: [mutation-webhook], observedGeneration: 1}]}}`)[0]
	provider.SetGeneration(2)
	if health := GetHealth(provider, State{}); health != (Health{}) {
		t.Errorf("GetHealth returned %+v, expected no reason", health)
	}
}
