package simulator

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

const readerPolicy = `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: reader}
spec:
  crd: {spec: {names: {kind: Reader}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package reader
      violation[{"msg": "found"}] { %s }
---
{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Reader, metadata: {name: reader}}`

const podAndService = `apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec: {containers: [{name: web, image: web}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}
`

func TestPodsAreDecodedOnlyForPoliciesThatReadThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(podAndService), 0o600); err != nil {
		t.Fatal(err)
	}
	var input []manifest.Entry
	for _, part := range manifest.ReadParts(fileutil.File{Path: path}, nil, kube.HasPodSpec) {
		input = append(input, part.Entries...)
	}
	newRequest := func(o *manifest.Object) (admission.Request, error) {
		return admission.NewRequest(admission.Webhook, o)
	}
	for body, expectsDecoding := range map[string]bool{
		`data.inventory.namespace[_][_].Service[_].spec.ports[_].protocol == "TCP"`:     false,
		`data.inventory.namespace.shop.v1[input.review.kind.kind].web`:                  false,
		`data.inventory.cluster[_][_].shop.status.phase == "Active"`:                    false,
		`data.inventory.namespace[_][_].Pod[_].spec.serviceAccountName == "default"`:    true,
		`data.inventory.namespace.shop.v1.Pod.web.spec.restartPolicy == "Always"`:       true,
		`kinds := data.inventory.namespace.shop.v1; object.get(kinds, "Pod", {}).web`:   true,
		`data.inventory.namespace[_][_][_][_].spec.containers[_].imagePullPolicy != ""`: true,
	} {
		sim, err := new(Loader).Load(Options{
			Policies: testutil.ParseObjects(t, fmt.Sprintf(readerPolicy, body)),
			Input:    input, NewRequest: newRequest, CompareDuplicates: true, Server: true,
		})
		if err != nil {
			t.Fatal(err)
		}
		service, _ := input[2].Load()
		request, _ := newRequest(service)
		verdict, err := sim.Admit(t.Context(), request)
		if err != nil || verdict.Allowed() {
			t.Errorf("%s: expected a violation, got %+v and the error %v", body, verdict, err)
		}
		isDecoded := sim.store.index.byKind[schema.GroupKind{Kind: "Pod"}].isResolved.Load()
		if isDecoded != expectsDecoding {
			t.Errorf("%s: Pods decoded: %t, expected %t", body, isDecoded, expectsDecoding)
		}
	}
}
