//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

const runnerSetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: autoscalingrunnersets.actions.github.com}
spec:
  group: actions.github.com
  scope: Namespaced
  names: {kind: AutoscalingRunnerSet, plural: autoscalingrunnersets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func TestRunnerSetListenerStaysOnItsTenantsPool(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	c.AddNamespace(t, "arc-systems", nil)
	c.Apply(t, runnerSetDefinition)
	c.Install(t, staticMode+"placement: {exemptNamespaces: [arc-systems]}\n")

	formatListener := func(pool, fields string) string {
		return fmt.Sprintf("listenerTemplate: {spec: {nodeSelector: {%s: %s}, %s}}", nodePoolKey, pool, fields)
	}
	const poolToleration = "tolerations: [{key: " + poolTaintKey + ", operator: Exists}]"
	checkVerdicts := func(t *testing.T) {
		t.Helper()
		for spec, expectedDenial := range map[string]string{
			"maxRunners: 1":                                                        "",
			formatListener("pool-a", poolToleration):                               "",
			formatListener("pool-b", poolToleration):                               "The listener runs in its controller's namespace",
			"listenerTemplate: {spec: {containers: [{name: sidecar}]}}":            "spec.listenerTemplate.spec.nodeSelector",
			formatListener("pool-a", "nodeName: node-b"):                           "spec.listenerTemplate.spec.nodeName",
			formatListener("pool-a", `tolerations: [{key: "", operator: Exists}]`): "tolerates every taint",
		} {
			runnerSet := testcluster.ParseObjects(t, `
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata: {name: ci, namespace: tenant-a}
spec: {`+spec+`}`)[0]
			err := c.Client.Create(t.Context(), runnerSet, client.DryRunAll)
			if expectedDenial != "" {
				err = checkDenial(err, expectedDenial)
			}
			if err != nil {
				t.Errorf("%s: %v", spec, err)
			}
		}
	}

	listener := newMinimalPod("arc-systems", "listener")
	listener.Spec.NodeSelector = map[string]string{nodePoolKey: "pool-a"}
	listener.Spec.Tolerations = []corev1.Toleration{{Key: poolTaintKey, Operator: corev1.TolerationOpExists}}
	requireNoError(t, c.Client.Create(t.Context(), listener, client.DryRunAll))

	c.Gatekeeper.Kill()
	t.Run("fallback policies alone", checkVerdicts)
	c.Gatekeeper.Start(t)
	c.RemoveFallbackPolicies(t)
	t.Run("Gatekeeper alone", checkVerdicts)
}
