//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

// The warnings show what Rego saw of managedFields and of the inventory.
const edgeCaseObjects = `
{apiVersion: v1, kind: Namespace, metadata: {name: rare}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: rare}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: synced, namespace: rare}, spec: {limits: [{type: Pod, max: {cpu: "9"}}]}}
---
{apiVersion: syncset.gatekeeper.sh/v1alpha1, kind: SyncSet, metadata: {name: rare}, spec: {gvks: [{version: v1, kind: LimitRange}]}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: witness}
spec:
  crd: {spec: {names: {kind: Witness}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package witness
        violation[{"msg": msg}] { msg := sprintf("wrote %v", [input.review.object.metadata.managedFields[_].fieldsV1]) }
        violation[{"msg": msg}] { data.inventory.namespace.rare.v1[kind][name]; msg := sprintf("sees %v %v", [kind, name]) }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Witness
metadata: {name: witness}
spec: {enforcementAction: warn, match: {scope: Namespaced, namespaces: [rare]}}
`

func compareEdgeCases(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	comparer := replay.NewComparer(t, c, testutil.ParseObjects(t, edgeCaseObjects))
	c.WaitForSync(t)
	const claim = "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a, namespace: rare}, spec: {devices: {requests: [{name: a, exactly: %s}]}}}"
	const class = "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: a}, spec: {selectors: [{cel: {expression: %s}}]}}"
	for text, admitted := range map[string]bool{
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: rare, labels: {a: b}}, data: {a: b}}":                                       true,
		"{apiVersion: v1, kind: Service, metadata: {name: a, namespace: rare}, spec: {type: NodePort, ports: [{port: 80}]}}":                          true,
		"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: rare}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]}}": true,

		fmt.Sprintf(claim, "{deviceClassName: a}"):                    true,
		fmt.Sprintf(claim, "{deviceClassName: a, count: -1}"):         false,
		fmt.Sprintf(claim, "{deviceClassName: a, adminAccess: true}"): false,
		fmt.Sprintf(class, "device.driver == 'a'"):                    true,
		fmt.Sprintf(class, "device.drivr == 'a'"):                     false,
		generateSigningRequest(t, "developers"):                       true,
		generateSigningRequest(t, "system:masters"):                   false,
	} {
		if comparer.Compare(t, "admin", testutil.ParseObjects(t, text)[0], nil) != admitted {
			t.Errorf("expected admitted to be %t for %s", admitted, text)
		}
	}
}

func generateSigningRequest(t *testing.T, group string) string {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	requireNoError(t, err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "a", Organization: []string{group}}}, key)
	requireNoError(t, err)
	return "{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: a}, spec: {usages: [client auth], " +
		"signerName: kubernetes.io/kube-apiserver-client, request: " + manifest.FormatJSON(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})) + "}}"
}

// compareControllerPods leaves out the values that a controller picks, and a CronJob, which would take a minute.
func compareControllerPods(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	c.AddNamespace(t, "controlled", nil)
	c.AddNode(t, "xxxxx", nil)
	offline, err := new(simulator.Loader).Load(simulator.Options{Server: true})
	requireNoError(t, err)
	admit := func(object *manifest.Object) *manifest.Object {
		request, _ := admission.NewRequest(admission.Webhook, object)
		verdict, err := offline.Admit(t.Context(), request)
		requireNoError(t, err)
		return verdict.Stored
	}
	const selected = "selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: a, image: a}]}}"
	for name, text := range map[string]string{
		"web":   "apiVersion: apps/v1, kind: Deployment, spec: {" + selected + "}",
		"agent": "apiVersion: apps/v1, kind: DaemonSet, spec: {" + selected + "}",
		"store": "apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: stores, " + selected + "}",
		"crawl": "apiVersion: batch/v1, kind: Job, spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}",
	} {
		workload := testutil.ParseObjects(t, fmt.Sprintf("{metadata: {name: %[1]s, namespace: controlled}, "+text+"}", name))[0]
		c.ApplyObjects(t, workload.DeepCopy())
		var pods corev1.PodList
		testcluster.WaitUntil(t, name+" has a pod", func() error {
			requireNoError(t, c.Client.List(t.Context(), &pods, client.InNamespace("controlled"), client.MatchingLabels{"app": name}))
			if len(pods.Items) == 0 {
				return errors.New("none yet")
			}
			return nil
		})
		var simulatedPod corev1.Pod
		requireNoError(t, admit(offline.BuildPod(admit(workload))).DecodeInto(&simulatedPod))
		added := func(pod corev1.Pod) []any {
			return []any{slices.Sorted(maps.Keys(pod.Labels)), pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.Affinity, pod.Spec.Tolerations}
		}
		if diff := cmp.Diff(added(pods.Items[0]), added(simulatedPod)); diff != "" {
			t.Errorf("%s (-its controller +offline):\n%s", workload.Title(), diff)
		}
	}
}
