//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// firstRelease is the commit that fixed the formats of tenantgate.dev/v1alpha1.
const firstRelease = "edfb52a"

func buildRelease(t *testing.T, commit string) (program string) {
	t.Helper()
	source := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git -C ../.. archive "$1" | tar -x -C "$2"; cd "$2"; go build -o tenantgate ./cmd/tenantgate`, "sh", commit, source)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s, which needs the whole git history: %v\n%s", commit, err, output)
	}
	return filepath.Join(source, "tenantgate")
}

const releasedSettings = `apiVersion: tenantgate.dev/v1alpha1
credentials:
  maxServices: 5
enforcement: deny
kind: Settings
mesh:
  appLabel: example.com/app
  createPolicies: true
nodeports:
  annotation: example.com/ports
packs:
- credentials
- generate
- mesh
- nodeports
- placement
placement:
  exemptNamespaces:
  - ops-*
  - kube-system
  - gatekeeper-system
  poolKey: agentpool
  poolLabel: example.com/pool
  pools:
  - pool-a
  - spare
  taintKey: example.com/reserved
  tenantLabel: example.com/tenant
policies:
  K8sPoolAffinityConflict: dryrun
serve:
  image: tenantgate
`

func TestInstallWithoutFlagsUpgradesFirstRelease(t *testing.T) {
	released := buildRelease(t, firstRelease)
	c := testcluster.Start(t, testcluster.Options{})
	labels := map[string]string{"agentpool": "pool-a", "kubernetes.azure.com/agentpool": "pool-a", nodePoolKey: "pool-a"}
	c.AddNode(t, "node-a", labels, corev1.Taint{Key: otherTaint, Effect: corev1.TaintEffectNoSchedule})
	c.AddNamespace(t, "tenant-a", map[string]string{customTenantKey: "true", customPoolKey: "pool-a"})
	c.AddNamespace(t, "appconfigmgrv2-system", nil)
	withAlias := "--settings=" + c.WriteFile(t, strings.Replace(releasedSettings, "poolKey: agentpool", "poolKey: aks", 1))
	c.RunShell(t, released+" install "+withAlias).ExpectExitCode(t, 0)
	c.Apply(t, formatWorkload("DaemonSet", "tenant-a", "agent", ""))
	selector := func() string {
		return c.RunKubectl(t, "get", "daemonset/agent", "-n", "tenant-a", "-o", "jsonpath={.metadata.generation} {.spec.template.spec.nodeSelector}").ExpectExitCode(t, 0).Stdout
	}

	if diff := cmp.Diff(releasedSettings, c.RunTenantgate(t, "settings").ExpectExitCode(t, 0).Stdout); diff != "" {
		t.Errorf("the recovered settings differ:\n%s", diff)
	}
	runWhileAdmitting(t, c, true, func() {
		// One shared lock replaces the policies and bindings of the two packs that lock no key.
		if plan := c.RunTenantgate(t, "install").ExpectExitCode(t, 0).Stdout; strings.Count(plan, "delete ") != 4 || strings.Contains(plan, "restamp ") {
			t.Errorf("the upgrade took something away:\n%s", plan)
		}
	})
	if diff := cmp.Diff(releasedSettings, c.RunTenantgate(t, "settings").ExpectExitCode(t, 0).Stdout); diff != "" {
		t.Errorf("the stored settings differ:\n%s", diff)
	}
	if actual := selector(); actual != `1 {"agentpool":"pool-a"}` {
		t.Errorf("the DaemonSet is at %s", actual)
	}
	if synced := c.RunKubectl(t, "get", "syncsets", "-o", "jsonpath={..gvks}").ExpectExitCode(t, 0).Stdout; strings.Contains(synced, "Verrazzano") {
		t.Errorf("a kind that is not served is still synced: %s", synced)
	}
	c.WaitForServer(t, "credentials")
	c.WaitForServer(t, "mesh")
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
	c.RunTenantgate(t, "check", "--cluster").ExpectExitCode(t, 0)
	c.RunTenantgate(t, "install").ExpectExitCode(t, 0).ExpectOutput(t, "Nothing to change")

	// The same file now means AKS's longer key.
	runWhileAdmitting(t, c, true, func() {
		c.RunTenantgate(t, "install", withAlias).ExpectExitCode(t, 0).ExpectOutput(t, "restamp DaemonSet tenant-a/agent")
	})
	if actual := selector(); actual != `2 {"kubernetes.azure.com/agentpool":"pool-a"}` {
		t.Errorf("the DaemonSet is at %s", actual)
	}
	c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
}

func TestRenderWithoutFlagsKeepsFirstReleaseSettings(t *testing.T) {
	released, out := buildRelease(t, firstRelease), t.TempDir()
	settings, cluster := filepath.Join(out, "settings.yaml"), filepath.Join(out, "cluster.yaml")
	requireNoError(t, os.WriteFile(settings, []byte(releasedSettings), 0o600))
	requireNoError(t, os.WriteFile(cluster, []byte("apiVersion: v1\nkind: Namespace\nmetadata: {name: a}"), 0o600))
	for _, command := range [][]string{{released, "--settings=" + settings}, {testcluster.BuildTenantgate(t)}} {
		if output, err := exec.CommandContext(t.Context(), command[0], append([]string{"render", "--out=" + out, cluster}, command[1:]...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	record, err := os.ReadFile(filepath.Join(out, "constraints/shared/tenantgate-settings.yaml"))
	requireNoError(t, err)
	if diff := cmp.Diff(releasedSettings, testcluster.ParseObjects(t, string(record))[0].GetAnnotations()["tenantgate.dev/settings"]); diff != "" {
		t.Error(diff)
	}
}
