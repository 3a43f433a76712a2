//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// The other tests depend on real RBAC, controllers and scheduling.
func TestHarness(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Scheduler: true, Controllers: true})
	c.AddNode(t, "node", nil)
	c.AddNamespace(t, "shop", nil)

	if err := c.NewUserClient(t, "nobody").List(t.Context(), &corev1.PodList{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user with no role listed pods: %v", err)
	}

	c.Gatekeeper.Kill()
	if c.Gatekeeper.CheckReady() == nil {
		t.Error("Gatekeeper is ready after being killed")
	}
	c.Gatekeeper.Start(t)

	c.RunKubectl(t, "create", "deployment", "web", "--image=web", "--namespace=shop").ExpectExitCode(t, 0)
	testcluster.WaitUntil(t, "the Deployment's pod is scheduled", func() error {
		var pods corev1.PodList
		requireNoError(t, c.Client.List(t.Context(), &pods, client.MatchingFields{"spec.nodeName": "node"}))
		if len(pods.Items) != 1 {
			return fmt.Errorf("%d pods on the node", len(pods.Items))
		}
		return nil
	})
}
