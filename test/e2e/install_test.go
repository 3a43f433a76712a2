//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// runWhileAdmitting calls change, and fails if a valid pod is denied or gets the wrong pool during the call. If
// requiresPlacement is true, it also fails for a pod without placement.
func runWhileAdmitting(t *testing.T, c *testcluster.Cluster, requiresPlacement bool, change func()) {
	t.Helper()
	var stop atomic.Bool
	var sender sync.WaitGroup
	admitted := 0
	sender.Go(func() {
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		for ; !stop.Load(); admitted++ {
			<-ticker.C
			pod := newMinimalPod("tenant-a", "next")
			if admitted%2 == 1 {
				// The pod of a mutated DaemonSet already has this selector.
				pod.Spec.NodeSelector = map[string]string{nodePoolKey: "pool-a"}
			}
			if err := c.Client.Create(t.Context(), pod, client.DryRunAll); err != nil {
				t.Errorf("a valid pod was denied after %d were admitted: %v", admitted, err)
				return
			}
			for _, pool := range pod.Spec.NodeSelector {
				if pool != "pool-a" {
					t.Errorf("a pod got the selector %v", pod.Spec.NodeSelector)
					return
				}
			}
			if requiresPlacement && len(pod.Spec.NodeSelector) == 0 {
				t.Error("a pod was admitted without placement")
				return
			}
		}
	})
	defer func() {
		stop.Store(true)
		sender.Wait()
		t.Logf("%d pods admitted meanwhile", admitted)
	}()
	change()
}

// listLibraryVersions lists each object with the library's label and its generation.
// Kubernetes 1.30 returns an empty list of native policies as an item, which has no uid.
func listLibraryVersions(t *testing.T, c *testcluster.Cluster) string {
	t.Helper()
	const kinds = "constrainttemplates,assign,assignmetadata,modifyset,syncsets,providers,validatingadmissionpolicies,validatingadmissionpolicybindings," +
		"clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets,services,deployments,poddisruptionbudgets"
	return c.RunKubectl(t, "get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/managed-by=tenantgate",
		`--output=jsonpath={range .items[?(@.metadata.uid)]}{.kind}/{.metadata.name} {.metadata.uid} {.metadata.generation}{"\n"}{end}`).ExpectExitCode(t, 0).Stdout
}

func TestPodsAreAdmittedThroughEveryChange(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{Controllers: true})
	for _, id := range tenantIDs {
		c.RunKubectl(t, "label", "node", "node-"+id, "example.com/pool=pool-"+id).ExpectExitCode(t, 0)
	}
	const movedLookup = staticMode + "serve: {image: tenantgate-next}\nplacement: {mode: lookup, poolKey: example.com/pool, taintKey: example.com/taint}\n"

	for _, step := range []struct {
		name, settings    string
		requiresPlacement bool
		has, lacks        string
	}{
		{"install", staticMode, false, "tenantgate-pin-pod-pool-a", "Deployment"},
		{"add a pool", staticMode + "placement: {pools: [spare]}", true, "tenantgate-pin-pod-spare", "Deployment"},
		{"static to lookup", lookupMode, true, "Provider/tenantgate-pools", "tenantgate-pin-"},
		{"a new image and new keys", movedLookup, true, "tenantgate-lookup-pod-2-pool", "tenantgate-was-"},
		{"lookup to static with the old keys", staticMode, true, "tenantgate-pin-pod-pool-a", "tenantgate-pools"},
		{"roll back to dryrun", staticMode + "enforcement: dryrun", false, "k8snodepoolpin", "Assign/"},
		{"straight to lookup", lookupMode, false, "tenantgate-lookup-pod-1-namespace", "tenantgate-pin-"},
	} {
		t.Run(step.name, func(t *testing.T) {
			runWhileAdmitting(t, c, step.requiresPlacement, func() { c.Install(t, step.settings, "--force="+fmt.Sprint(step.lacks == "Assign/")) })
			before := listLibraryVersions(t, c)
			if !strings.Contains(before, step.has) || strings.Contains(before, step.lacks) || strings.Contains(before, "tenantgateprobe") {
				t.Errorf("expected %s and no %s or probe among:\n%s", step.has, step.lacks, before)
			}
			c.RunTenantgate(t, "install").ExpectExitCode(t, 0).ExpectOutput(t, "Nothing to change")
			if after := listLibraryVersions(t, c); after != before {
				t.Errorf("a second install changed\n%s\nto\n%s", before, after)
			}
		})
	}
	t.Run("uninstall", func(t *testing.T) {
		c.RunTenantgate(t, "uninstall").ExpectExitCode(t, 1).ExpectOutput(t, "kubectl taint nodes -l "+nodePoolKey+"=pool-a "+poolTaintKey+"-")
		c.RunKubectl(t, "taint", "nodes", "--selector="+nodePoolKey+"!=shared", poolTaintKey+"-").ExpectExitCode(t, 0)
		runWhileAdmitting(t, c, false, func() {
			c.RunTenantgate(t, "uninstall").ExpectExitCode(t, 0).ExpectOutput(t, "delete Namespace tenantgate-system")
		})
		if remaining := listLibraryVersions(t, c); remaining != "" {
			t.Errorf("left behind:\n%s", remaining)
		}
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", ""))
	})
}

func TestInstallSafetyChecks(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	install := func(t *testing.T, settings string, flags ...string) testcluster.Result {
		t.Helper()
		return c.RunTenantgate(t, append([]string{"install", "--settings=" + c.WriteFile(t, settings)}, flags...)...)
	}
	expectNoLibrary := func(t *testing.T) {
		t.Helper()
		if created := listLibraryVersions(t, c); created != "" {
			t.Fatalf("it made:\n%s", created)
		}
	}

	t.Run("a dry run lists the changes and makes none", func(t *testing.T) {
		install(t, staticMode, "--dry-run").ExpectExitCode(t, 0).ExpectOutput(t, "create Assign tenantgate-pin-pod-pool-b", "create K8sNodePoolPin node-pool-pin")
		expectNoLibrary(t)
	})

	t.Run("it uses the context that is named", func(t *testing.T) {
		config, err := clientcmd.LoadFromFile(c.Kubeconfig)
		requireNoError(t, err)
		nobody := config.AuthInfos["test"].DeepCopy()
		nobody.Impersonate = "nobody"
		config.AuthInfos["nobody"], config.Contexts["nobody"] = nobody, &clientcmdapi.Context{Cluster: "test", AuthInfo: "nobody"}
		config.CurrentContext = "nobody"
		text, err := clientcmd.Write(*config)
		requireNoError(t, err)
		kubeconfig := "--kubeconfig=" + c.WriteFile(t, string(text))
		install(t, staticMode, "--dry-run", kubeconfig).ExpectExitCode(t, 2).ExpectOutput(t, `User "nobody" cannot list`)
		install(t, staticMode, "--dry-run", kubeconfig, "--context=test").ExpectExitCode(t, 0)
	})

	t.Run("it stops before a write that could not work", func(t *testing.T) {
		install(t, "placement: {poolKey: eks}").ExpectExitCode(t, 2).ExpectOutput(t, "no Node has the label eks.amazonaws.com/nodegroup")
		install(t, "placement: {mode: lookup}").ExpectExitCode(t, 2).ExpectOutput(t, "serve.image")
		install(t, "placement: {native: true}").ExpectExitCode(t, 2).ExpectOutput(t, "does not serve MutatingAdmissionPolicy")
		c.RunKubectl(t, "create", "clusterrole", "tenantgate-namespace-labeler", "--verb=get", "--resource=pods").ExpectExitCode(t, 0)
		install(t, staticMode).ExpectExitCode(t, 2).ExpectOutput(t, "ClusterRole tenantgate-namespace-labeler is on the cluster and is not tenantgate's")
		c.RunKubectl(t, "delete", "clusterrole", "tenantgate-namespace-labeler").ExpectExitCode(t, 0)
		c.Apply(t, mutatorThatKeysTolerations)
		install(t, staticMode).ExpectExitCode(t, 2).ExpectOutput(t, "tenantgate-tolerate-pod", "Change or delete Assign keyed-tolerations first")
		c.RunKubectl(t, "delete", "assign", "keyed-tolerations").ExpectExitCode(t, 0)
		expectNoLibrary(t)
	})

	t.Run("it will not break a live workload unless told to", func(t *testing.T) {
		c.Apply(t, formatWorkload("Deployment", "tenant-a", "legacy", blanketToleration)+formatWorkload("Deployment", "tenant-a", "fine", "")+`---
apiVersion: v1
kind: Pod
metadata:
  namespace: tenant-b
  name: runner-1
  ownerReferences: [{apiVersion: example.com/v1, kind: Runner, name: runner, uid: "1", controller: true}]
spec: {containers: [{name: app, image: app}], nodeName: node-b, `+blanketToleration+`}`)
		denied := install(t, staticMode).ExpectExitCode(t, 1).ExpectOutput(t, "Deployment tenant-a/legacy", "Runner tenant-b/runner", "--enforcement warn", "--force")
		if strings.Contains(denied.Stdout, "fine") || strings.Contains(denied.Stdout, "nodeName") {
			t.Errorf("it lists what would be admitted:\n%s", denied.Stdout)
		}
		expectNoLibrary(t)

		next := func() error {
			pod := newMinimalPod("tenant-a", "legacy")
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			return c.Client.Create(t.Context(), pod, client.DryRunAll)
		}
		c.Install(t, staticMode, "--enforcement=warn")
		requireNoError(t, next())
		c.RunTenantgate(t, "status", "--enforcement=warn").ExpectExitCode(t, 1).ExpectOutput(t, "denies nothing")
		install(t, staticMode).ExpectExitCode(t, 1)
		c.Install(t, staticMode, "--force")
		requireNoError(t, checkDenial(next(), "Name the taint key"))

		// An existing denial does not block a new pool.
		addPool(t, c, "d")
		c.Install(t, staticMode).ExpectOutput(t, "create Assign tenantgate-pin-pod-pool-d")
		c.RunShell(t, "kubectl delete deployments --all -n tenant-a; kubectl delete pods --all -n tenant-b --force").ExpectExitCode(t, 0)
	})

	t.Run("packs come and go one at a time", func(t *testing.T) {
		before := listLibraryVersions(t, c)
		c.Install(t, "", "--pack=nodeports").ExpectOutput(t, "create ValidatingAdmissionPolicy tenantgate-label-lock-nodeports")
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))
		c.RunTenantgate(t, "uninstall", "--pack=nodeports").ExpectExitCode(t, 0)
		if after := listLibraryVersions(t, c); after != before {
			t.Errorf("adding and removing a pack changed\n%s\nto\n%s", before, after)
		}
	})

	t.Run("it prunes only what it made, and uninstall leaves the user's own", func(t *testing.T) {
		c.Apply(t, userCopies)
		c.RunKubectl(t, "delete", "node", "node-d").ExpectExitCode(t, 0)
		c.Install(t, staticMode).ExpectOutput(t, "delete Assign tenantgate-pin-pod-pool-d")
		c.RunTenantgate(t, "uninstall", "--dry-run", "--force").ExpectExitCode(t, 0).ExpectOutput(t, "delete K8sNodePoolPin node-pool-pin")
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))

		c.RunTenantgate(t, "uninstall", "--force").ExpectExitCode(t, 0).ExpectOutput(t, "keep ConstraintTemplate k8snoblankettolerations: deleting it would delete K8sNoBlanketTolerations mine")
		c.RunShell(t, "kubectl delete assign/my-copy k8snoblankettolerations/mine").ExpectExitCode(t, 0)
		c.RunTenantgate(t, "uninstall").ExpectExitCode(t, 0)
		expectNoLibrary(t)
	})

	t.Run("it can be killed at any stage and run again", func(t *testing.T) {
		runWhileAdmitting(t, c, false, func() {
			for _, stage := range []string{"sync:", "mutators:", "templates:", "constraints:", "backstops:"} {
				run := c.NewProcess(t, testcluster.BuildTenantgate(t), "install", "--pack=placement", "--kubeconfig="+c.Kubeconfig)
				run.Start(t)
				testcluster.WaitUntil(t, "install reaches "+stage, func() error {
					if log := run.ReadLog(t); !strings.Contains(log, stage) {
						return fmt.Errorf("it has printed:\n%s", log)
					}
					return nil
				})
				run.Kill()
				if stage != "backstops:" { // The last one's Lease is left to expire.
					c.RunKubectl(t, "delete", "lease", "tenantgate-install", "--namespace=kube-system").ExpectExitCode(t, 0)
				}
			}
			c.Install(t, staticMode)
		})
		c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
		if created := listLibraryVersions(t, c); strings.Contains(created, "tenantgateprobe") {
			t.Errorf("a probe is left among:\n%s", created)
		}
	})

	t.Run("two at once take turns", func(t *testing.T) {
		c.RunShell(t, `
			tenantgate install --pack=nodeports --timeout=2m & first=$!
			tenantgate install --pack=mesh --timeout=2m
			wait $first
			tenantgate status`).ExpectExitCode(t, 0).ExpectOutput(t, "waiting for another install", "Protected by mesh, nodeports, placement")
		install(t, staticMode).ExpectExitCode(t, 1).ExpectOutput(t, "pack mesh: It would be removed")
		c.Install(t, staticMode, "--force").ExpectOutput(t, "delete K8sNodePortRange")
	})

	t.Run("it waits until Gatekeeper has synced", func(t *testing.T) {
		c.RunShell(t, `
			kubectl patch clusterrole gatekeeper-manager-role --type=json -p '[{"op": "test", "path": "/rules/1/apiGroups", "value": ["*"]},
				{"op": "replace", "path": "/rules/1/apiGroups", "value": ["", "apps"]}]'`).ExpectExitCode(t, 0)
		install(t, "", "--pack=generate", "--timeout=30s").ExpectExitCode(t, 2).ExpectOutput(t, "sync: timed out", "Gatekeeper has synced 0 of", "safe to run the same command again")
	})

	t.Run("it denies a Gatekeeper whose mutators have no operations", func(t *testing.T) {
		c.RunShell(t, `for version in 0 1 2; do
			kubectl patch crd assign.mutations.gatekeeper.sh --type=json -p '[{"op": "remove",
				"path": "/spec/versions/'$version'/schema/openAPIV3Schema/properties/spec/properties/applyTo/items/properties/operations"}]'
		done`).ExpectExitCode(t, 0)
		install(t, staticMode).ExpectExitCode(t, 2).ExpectOutput(t, "older than v3.23")
	})
}

// userCopies are a user's constraint of a library kind, and a copy of a library mutator with its labels.
const userCopies = `
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: K8sNoBlanketTolerations
metadata: {name: mine}
spec: {match: {namespaces: [elsewhere]}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: my-copy
  labels: {app.kubernetes.io/managed-by: tenantgate, tenantgate.dev/pack: placement}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}]
  match: {namespaces: [elsewhere]}
  location: spec.nodeSelector.disk
  parameters: {assign: {value: ssd}}
`
