//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster/replay"
)

func TestNodePortTables(t *testing.T) {
	replay.RunTables(t, testcluster.Start(t, testcluster.Options{}), "../../testdata/nodeports")
}

// Tables are replayed as dry runs, which do not allocate ports. These requests do.
func TestNodePortsAndGenerateWithoutKyverno(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	const settings = "packs: [nodeports, generate]"
	c.Install(t, settings)
	c.AddNamespace(t, "edge", nil)
	annotate := func(ports string) {
		c.RunKubectl(t, "annotate", "--overwrite", "namespace", "edge", "k8s.t-mobile.com/nodeportRange="+ports).ExpectExitCode(t, 0)
	}
	service := func(name string, nodePort int32) *corev1.Service {
		return &corev1.Service{
			Namespace: "edge", Name: name,
			Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}},
		}
	}
	waitForDenial := func(object *corev1.Service, pattern string) {
		testcluster.WaitUntil(t, "Service "+object.Name+" is denied", func() error {
			err := c.Client.Create(t.Context(), object.DeepCopy())
			if err == nil {
				requireNoError(t, c.Client.Delete(t.Context(), object))
				return errors.New("it was admitted")
			}
			if !regexp.MustCompile(pattern).MatchString(err.Error()) {
				return err
			}
			return nil
		})
	}

	annotate("30001-30010")
	waitForDenial(service("picked", 0), `is left out, .* but namespace edge may use only 30001-30010.*allocateLoadBalancerNodePorts`)
	named := service("named", 30010)
	requireNoError(t, c.Client.Create(t.Context(), named))

	annotate("30001-30005")
	waitForDenial(service("late", 30009), "may use only 30001-30005")
	named.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
	if err := c.Client.Status().Update(t.Context(), named); err != nil {
		t.Errorf("a narrowed range blocks a status write: %v", err)
	}

	c.Gatekeeper.Kill()
	c.Gatekeeper.Start(t) // returns once it is ready
	waitForDenial(service("restarted", 30009), "may use only 30001-30005")
	c.Install(t, settings)
	testcluster.WaitUntil(t, "status finds the cluster protected", func() error {
		if result := c.RunTenantgate(t, "status", "--settings="+c.WriteFile(t, settings)); result.ExitCode != 0 {
			return fmt.Errorf("%s%s", result.Stdout, result.Stderr)
		}
		return nil
	})
}

// One namespace reserves about 90% of the allocatable ports, which exposes a verdict that depends on the allocated
// port.
func TestNodePortRangesHoldWithAndWithoutGatekeeper(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: edge, annotations: {k8s.t-mobile.com/nodeportRange: 30100-32500}}}")
	c.AddNamespace(t, "plain", nil)
	c.Install(t, "packs: [nodeports]")
	service := func(namespace string, nodePorts ...int32) *corev1.Service {
		service := &corev1.Service{Namespace: namespace, Name: "web", Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort}}
		for i, port := range nodePorts {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: fmt.Sprint("p", i), Port: int32(80 + i), NodePort: port})
		}
		return service
	}
	tryCommand := func(t *testing.T, service *corev1.Service) error {
		t.Helper()
		err := c.Client.Create(t.Context(), service)
		if err == nil {
			requireNoError(t, c.Client.Delete(t.Context(), service))
		}
		return err
	}
	const takenMessage = "that port is in another namespace's"
	checkRanges := func(t *testing.T) {
		t.Helper()
		for range 15 {
			requireNoError(t, tryCommand(t, service("plain", 0, 30001)))
			requireNoError(t, checkDenial(tryCommand(t, service("edge", 0)), "is left out"))
		}
		local := service("plain", 0)
		local.Spec.Type, local.Spec.ExternalTrafficPolicy = corev1.ServiceTypeLoadBalancer, corev1.ServiceExternalTrafficPolicyLocal
		requireNoError(t, tryCommand(t, local))
		requireNoError(t, tryCommand(t, service("edge", 30100)))
		requireNoError(t, checkDenial(tryCommand(t, service("edge", 30001)), "may use only 30100-32500"))
		requireNoError(t, checkDenial(tryCommand(t, service("plain", 30001, 30100)), takenMessage))
		c.RunKubectl(t, "apply", "--server-side", "--filename="+c.WriteFile(t,
			"{apiVersion: v1, kind: Service, metadata: {name: web, namespace: plain}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30100}]}}")).
			ExpectExitCode(t, 1).ExpectOutput(t, takenMessage)

		// A client may send managedFields of its own, or clear them.
		stored := service("plain", 30001)
		requireNoError(t, c.Client.Create(t.Context(), stored))
		unowned := metav1.ManagedFieldsEntry{
			Manager: "other", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:type":{}}}`),
		}
		unreadable := unowned
		unreadable.APIVersion = "a/b/c"
		for _, output := range []metav1.ManagedFieldsEntry{{}, unowned, unreadable} {
			moved := stored.DeepCopy()
			moved.Spec.Ports[0].NodePort, moved.ManagedFields = 30100, []metav1.ManagedFieldsEntry{output}
			requireNoError(t, checkDenial(c.Client.Update(t.Context(), moved), takenMessage))
		}
		stored.Spec.Ports = service("plain", 30001, 0).Spec.Ports
		requireNoError(t, c.Client.Update(t.Context(), stored))
		requireNoError(t, c.Client.Delete(t.Context(), stored))
	}
	c.Gatekeeper.Kill()
	t.Run("the fallback policy alone", checkRanges)
	c.RemoveFallbackPolicies(t)
	testcluster.WaitUntil(t, "nothing else denies", func() error { return tryCommand(t, service("plain", 30100)) })
	c.Gatekeeper.Start(t)
	testcluster.WaitUntil(t, "Gatekeeper is back", func() error { return checkDenial(tryCommand(t, service("plain", 30100)), takenMessage) })
	t.Run("Gatekeeper alone", checkRanges)
}
