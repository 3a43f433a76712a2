//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

func TestTenantWithAdminRoleInItsNamespace(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	c.RunShell(t, `
		kubectl create rolebinding owner --namespace=tenant-a --clusterrole=cluster-admin --user=tenant
		kubectl create clusterrole edit-namespaces --verb=get,create,patch --resource=namespaces
		kubectl create clusterrolebinding edit-namespaces --clusterrole=edit-namespaces --user=provisioner
	`).ExpectExitCode(t, 0)
	tenant := c.NewUserClient(t, "tenant")
	requireNoError(t, c.Client.Create(t.Context(), newMinimalPod("tenant-a", "web")))

	// All are dry runs, so the same attempts can be made before and after the install.
	relabelAttempts := map[string]func() error{}
	for _, subresource := range []string{"", "status", "finalize"} {
		for name, edit := range map[string]func(map[string]string){
			"change its pool":       func(labels map[string]string) { labels[poolLabelKey] = "pool-b" },
			"empty its pool":        func(labels map[string]string) { labels[poolLabelKey] = "" },
			"remove its pool":       func(labels map[string]string) { delete(labels, poolLabelKey) },
			"stop being a tenant":   func(labels map[string]string) { delete(labels, tenantLabelKey) },
			"remove every label":    func(labels map[string]string) { clear(labels) },
			"switch Gatekeeper off": func(labels map[string]string) { labels["admission.gatekeeper.sh/ignore"] = "yes" },
		} {
			relabelAttempts[name+" through namespaces/"+subresource] = func() error {
				var namespace corev1.Namespace
				requireNoError(t, tenant.Get(t.Context(), client.ObjectKey{Name: "tenant-a"}, &namespace))
				edit(namespace.Labels)
				if subresource == "" {
					return tenant.Update(t.Context(), &namespace, client.DryRunAll)
				}
				return tenant.SubResource(subresource).Update(t.Context(), &namespace, client.DryRunAll)
			}
		}
	}
	attemptBindings := func(user client.Client) map[string]error {
		binding := func() *corev1.Binding {
			return &corev1.Binding{Namespace: "tenant-a", Name: "web", Target: corev1.ObjectReference{Kind: "Node", Name: "node-b"}}
		}
		return map[string]error{
			"pods/binding": user.SubResource("binding").Create(t.Context(), newMinimalPod("tenant-a", "web"), binding(), client.DryRunAll),
			"bindings":     user.Create(t.Context(), binding(), client.DryRunAll),
		}
	}
	expectNoErrors := func(t *testing.T, outcomes map[string]error) {
		t.Helper()
		for name, err := range outcomes {
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}

	t.Run("can do all of it before the install", func(t *testing.T) {
		outcomes := attemptBindings(tenant)
		for name, attempt := range relabelAttempts {
			outcomes[name] = attempt()
		}
		// Gatekeeper guards this one way itself.
		delete(outcomes, "switch Gatekeeper off through namespaces/")
		expectNoErrors(t, outcomes)
	})

	c.Install(t, staticMode)

	for name, attempt := range relabelAttempts {
		t.Run("cannot "+name, func(t *testing.T) {
			requireNoError(t, checkDenial(attempt(), "ClusterRole tenantgate-namespace-labeler"))
		})
	}
	t.Run("cannot grant itself the permission", func(t *testing.T) {
		c.RunKubectl(t, "create", "rolebinding", "labeler", "--as=tenant", "--namespace=tenant-a", "--clusterrole=tenantgate-namespace-labeler", "--user=tenant").ExpectExitCode(t, 0)
		requireNoError(t, checkDenial(relabelAttempts["change its pool through namespaces/"](), poolLabelKey))
	})
	t.Run("cannot bind a pod, and the scheduler can", func(t *testing.T) {
		for _, err := range attemptBindings(tenant) {
			requireNoError(t, checkDenial(err, "Let the scheduler place the pod"))
		}
		expectNoErrors(t, attemptBindings(c.NewUserClient(t, "system:kube-scheduler")))
	})

	t.Run("cannot end its namespace", func(t *testing.T) {
		c.RunKubectl(t, "delete", "namespace", "tenant-a", "--as=tenant").ExpectExitCode(t, 1).ExpectOutput(t, "not enough to delete it")
		c.RunKubectl(t, "patch", "namespace", "tenant-a", "--as=tenant", "--type=merge", "--patch",
			`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`).ExpectExitCode(t, 1).ExpectOutput(t, "change its owners")
	})
	t.Run("cannot make it again once it is ended", func(t *testing.T) {
		c.RunKubectl(t, "create", "rolebinding", "owner", "--namespace=tenant-c", "--clusterrole=cluster-admin", "--user=tenant").ExpectExitCode(t, 0)
		c.RunKubectl(t, "delete", "namespace", "tenant-c", "--wait=false").ExpectExitCode(t, 0)
		var terminating corev1.Namespace
		requireNoError(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "tenant-c"}, &terminating))
		terminating.Spec.Finalizers = nil
		testcluster.WaitUntil(t, "its RoleBinding counts", func() error {
			return checkDenial(tenant.SubResource("finalize").Update(t.Context(), terminating.DeepCopy()), "not enough to change its finalizers")
		})
		// An administrator does so to a namespace that is stuck, and the RoleBinding stays.
		requireNoError(t, c.Client.SubResource("finalize").Update(t.Context(), &terminating))
		c.RunKubectl(t, "apply", "--server-side", "--as=tenant", "--filename="+c.WriteFile(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: tenant-c}")).
			ExpectExitCode(t, 1).ExpectOutput(t, "A RoleBinding left from an earlier namespace")
	})
	t.Run("Gatekeeper's Helm hook can label its own namespace", func(t *testing.T) {
		const hook = "--as=system:serviceaccount:gatekeeper-system:hook"
		c.RunShell(t, `
			kubectl create clusterrole hook --verb=get,update,patch --resource=namespaces --resource-name=gatekeeper-system
			kubectl create clusterrolebinding hook --clusterrole=hook --serviceaccount=gatekeeper-system:hook
			kubectl label namespace gatekeeper-system admission.gatekeeper.sh/ignore-
			until kubectl auth can-i patch namespace/gatekeeper-system `+hook+`; do sleep 1; done
			kubectl label namespace gatekeeper-system admission.gatekeeper.sh/ignore=no-self-managing --overwrite `+hook).ExpectExitCode(t, 0)
	})

	label := func(user client.Client, key, value string) error {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, key, value))
		return user.Patch(t.Context(), &corev1.Namespace{Name: "tenant-a"}, patch)
	}
	t.Run("can still write other labels", func(t *testing.T) { requireNoError(t, label(tenant, "team", "shop")) })
	t.Run("an administrator can relabel, and new pods follow", func(t *testing.T) {
		requireNoError(t, label(c.Client, poolLabelKey, "pool-b"))
		testcluster.WaitUntil(t, "pods follow", func() error { return checkInjectedPool(t, c, "tenant-a", "pool-b") })
	})
	t.Run("a provisioner needs the ClusterRole", func(t *testing.T) {
		provisioner := c.NewUserClient(t, "provisioner")
		create := func() error {
			return provisioner.Create(t.Context(), &corev1.Namespace{Name: "new", Labels: newPinLabels("pool-c")})
		}
		requireNoError(t, checkDenial(create(), tenantLabelKey+" and "+poolLabelKey))
		c.RunKubectl(t, "create", "clusterrolebinding", "labeler", "--clusterrole=tenantgate-namespace-labeler", "--user=provisioner").ExpectExitCode(t, 0)
		testcluster.WaitUntil(t, "the grant counts", create)
	})
}
