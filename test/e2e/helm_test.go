//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

const chartDirectory = "charts/tenantgate"

// runInRepository runs a script in the root of the checkout.
func runInRepository(tb testing.TB, c *testcluster.Cluster, script string) testcluster.Result {
	tb.Helper()
	root, err := filepath.Abs("../..")
	requireNoError(tb, err)
	return c.RunShell(tb, fmt.Sprintf("cd '%s'\nREPOSITORY=tenantgate TAG=1\n%s", root, script))
}

func runHelm(tb testing.TB, c *testcluster.Cluster, arguments string) testcluster.Result {
	tb.Helper()
	return runInRepository(tb, c, "helm --namespace=tenantgate-system "+arguments)
}

func upgradeRelease(tb testing.TB, c *testcluster.Cluster, values string) testcluster.Result {
	tb.Helper()
	return runHelm(tb, c, "upgrade --install --create-namespace tenantgate "+chartDirectory+" --set=image.repository=tenantgate --values="+c.WriteFile(tb, values))
}

// runOffline runs a program in the root of the checkout, and returns all that it prints.
func runOffline(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = "../.."
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return string(output), err
}

// readMetric returns the value of series, or -1 if it is absent.
func readMetric(tb testing.TB, url, series string) float64 {
	tb.Helper()
	response, err := http.Get(url)
	requireNoError(tb, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	requireNoError(tb, err)
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			number, err := strconv.ParseFloat(value, 64)
			requireNoError(tb, err)
			return number
		}
	}
	return -1
}

func waitForReconcilerMetric(tb testing.TB, c *testcluster.Cluster, series string, expected float64) {
	tb.Helper()
	url := c.WaitForServer(tb, "keeper").MetricsURL
	testcluster.WaitUntil(tb, fmt.Sprint(series, " is ", expected), func() error {
		if actual := readMetric(tb, url, series); actual != expected {
			return fmt.Errorf("it is %v", actual)
		}
		return nil
	})
}

// addTenantWithNewPool returns the time from the creation of a namespace until its pods get placement. The pool has no
// Node until then.
func addTenantWithNewPool(tb testing.TB, c *testcluster.Cluster, id string) time.Duration {
	tb.Helper()
	start := time.Now()
	c.AddNamespace(tb, "tenant-"+id, newPinLabels("pool-"+id))
	testcluster.WaitUntil(tb, "the new pool's pods get placement", func() error { return checkInjectedPool(tb, c, "tenant-"+id, "pool-"+id) })
	elapsed := time.Since(start)
	addPool(tb, c, id)
	return elapsed
}

func waitForKubectl(t *testing.T, c *testcluster.Cluster, text string, args ...string) {
	t.Helper()
	testcluster.WaitUntil(t, fmt.Sprintf("kubectl %s prints %q", args, text), func() error {
		if actual := c.RunKubectl(t, args...); !strings.Contains(actual.Stdout, text) {
			return errors.New(actual.Stdout + actual.Stderr)
		}
		return nil
	})
}

func TestHelmChart(t *testing.T) {
	dist := t.TempDir()
	_, err := runOffline(t, "make", "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS=none")
	requireNoError(t, err)
	packaged := filepath.Join(dist, "tenantgate-1.2.3.tgz")
	for _, chart := range []string{chartDirectory, packaged} {
		_, err := runOffline(t, "helm", "lint", "--strict", chart)
		requireNoError(t, err)
	}
	template := func(flags ...string) (string, error) {
		return runOffline(t, "helm", append([]string{"template", "tenantgate", packaged, "--namespace=tenantgate-system", "--set=image.repository=ours"}, flags...)...)
	}
	for flag, expected := range map[string]string{
		"--set=settings.placement.poolkey=eks": "poolkey",
		"--set=settings.enforcement=block":     "enforcement",
		"--set=image.repository=":              "set image.repository",
		"--namespace=default":                  "--namespace tenantgate-system",
	} {
		if _, err := template(flag); checkDenial(err, expected) != nil {
			t.Errorf("%s: %v", flag, checkDenial(err, expected))
		}
	}
	digest := "sha256:" + strings.Repeat("0", 64)
	for flag, expected := range map[string]string{
		"--set=replicaCount=2":              `image: "ours:v1.2.3"`,
		"--set=image.digest=" + digest:      `image: "ours@` + digest,
		"--set=force=true":                  "- --force",
		"--set=tolerations[0].key=platform": `tolerations: [{"key":"platform"}]`,
		"--set=serviceMonitor.enabled=true": "kind: ServiceMonitor",
		"--set=prometheusRule.enabled=true": "alert: TenantgateNotProtected",
		`--set-json=settings.placement.workloads=[{"group": "example.com", "kind": "Run", "places": ["spec"]}]`: "- example.com",
		`--set-json=settings.exceptions=[{"namespaces": ["a"], "until": "2030-01-01", "reason": "a move"}]`:     "reason: a move",
		"--set=settings.serve.image=ours": "- escalate",
	} {
		if actual, err := template(flag); err != nil || !strings.Contains(actual, expected) {
			t.Errorf("%s does not give %q: %v", flag, expected, err)
		}
	}
	if actual, _ := template(); strings.Contains(actual, "escalate") || strings.Contains(actual, "--force") {
		t.Error("the default values force, or let the reconciler escalate")
	}
}

func TestHelmAlerts(t *testing.T) {
	_, err := runOffline(t, "promtool", "test", "rules", "test/e2e/testdata/alerts.promtool")
	requireNoError(t, err)
}

func TestHelmReleaseAndReconciler(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	events := []string{"events", "--namespace=tenantgate-system", "--for=deployment/tenantgate-keeper"}

	requirePassed(t, t.Run("the README's one install ends protected", func(t *testing.T) {
		runWhileAdmitting(t, c, false, func() { runInRepository(t, c, findCodeBlock(t, readme, "helm install")).ExpectExitCode(t, 0) })
		c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
		waitForReconcilerMetric(t, c, "tenantgate_protected", 1)
	}))

	requirePassed(t, t.Run("its pods are restricted", func(t *testing.T) {
		c.AddNamespace(t, "restricted", map[string]string{"pod-security.kubernetes.io/warn": "restricted"})
		created := runInRepository(t, c, `helm template tenantgate `+chartDirectory+` --namespace=tenantgate-system --set=image.repository=tenantgate \
			--show-only=templates/keeper.yaml --show-only=templates/hooks.yaml | sed s/tenantgate-system/restricted/ | kubectl create --dry-run=server -f -`)
		if created.ExpectExitCode(t, 0).ExpectOutput(t, "deployment.apps/tenantgate-keeper", "job.batch/tenantgate-install", "job.batch/tenantgate-uninstall").Stderr != "" {
			t.Error(created.Stderr)
		}
	}))

	requirePassed(t, t.Run("a new pool is served", func(t *testing.T) {
		t.Log("injected after", addTenantWithNewPool(t, c, "d"))
		waitForKubectl(t, c, "create Assign tenantgate-pin-pod-pool-d", events...)
	}))

	requirePassed(t, t.Run("drift is repaired", func(t *testing.T) {
		c.RunKubectl(t, "patch", "k8snodepoolpin", "node-pool-pin", "--type=merge", `--patch={"spec": {"enforcementAction": "dryrun"}}`).ExpectExitCode(t, 0)
		c.RunKubectl(t, "delete", "validatingadmissionpolicybinding", "tenantgate-pod-bindings", "--wait=false").ExpectExitCode(t, 0)
		waitForKubectl(t, c, "deny", "get", "k8snodepoolpin", "node-pool-pin", "--output=jsonpath={.spec.enforcementAction}")
		waitForKubectl(t, c, "create ValidatingAdmissionPolicyBinding tenantgate-pod-bindings", events...)
	}))

	requirePassed(t, t.Run("heartbeats and a tenant's own annotations cause no plan and no write", func(t *testing.T) {
		const heartbeatCount, maxExtraPlans = 20, 3 // A plan may still be due for the step before, or for the period.
		url, versions := c.WaitForServer(t, "keeper").MetricsURL, listLibraryVersions(t, c)
		before := readMetric(t, url, "tenantgate_keeper_plans_total")
		for i := range heartbeatCount {
			c.RunKubectl(t, "patch", "node", "node-a", "--subresource=status", fmt.Sprintf(`--patch={"status": {"nodeInfo": {"bootID": "%d"}}}`, i)).ExpectExitCode(t, 0)
			c.RunKubectl(t, "annotate", "--overwrite", "namespace", "tenant-a", fmt.Sprint("beat=", i)).ExpectExitCode(t, 0)
		}
		if plans := readMetric(t, url, "tenantgate_keeper_plans_total") - before; plans > maxExtraPlans || listLibraryVersions(t, c) != versions {
			t.Errorf("it made %v plans, and the library is now\n%s", plans, listLibraryVersions(t, c))
		}
	}))

	requirePassed(t, t.Run("it keeps to a later install, and an upgrade stops for a live workload", func(t *testing.T) {
		c.RunTenantgate(t, "install", "--enforcement=warn").ExpectExitCode(t, 0)
		waitForReconcilerMetric(t, c, "tenantgate_protected", 0)
		c.Apply(t, formatWorkload("Deployment", "tenant-b", "crawler", blanketToleration))
		upgradeRelease(t, c, "settings: {}").ExpectExitCode(t, 1)
		if log := c.ReadJobLog(t, "tenantgate-install"); !strings.Contains(log, "Deployment tenant-b/crawler") {
			t.Errorf("the Job's log is %s", log)
		}
		c.RunTenantgate(t, "settings").ExpectOutput(t, "enforcement: warn")
		upgradeRelease(t, c, "{force: true, settings: {exceptions: [{namespaces: [lab], until: 2100-01-01, reason: a move}]}}").ExpectExitCode(t, 0)
		waitForReconcilerMetric(t, c, `tenantgate_exception_expiry_timestamp_seconds{index="0",namespaces="lab"}`, 4102444800)
		waitForReconcilerMetric(t, c, "tenantgate_protected", 1)
	}))

	requirePassed(t, t.Run("it does not force", func(t *testing.T) {
		const stopped = `tenantgate_keeper_blocked{reason="Stopped"}`
		c.RunKubectl(t, "delete", "k8snoblankettolerations", "no-blanket-tolerations").ExpectExitCode(t, 0)
		waitForReconcilerMetric(t, c, stopped, 1)
		waitForKubectl(t, c, "Deployment tenant-b/crawler", events...)
		c.RunKubectl(t, "get", "k8snoblankettolerations", "no-blanket-tolerations").ExpectExitCode(t, 1)
		c.RunKubectl(t, "delete", "deployment", "crawler", "--namespace=tenant-b").ExpectExitCode(t, 0)
		addTenantWithNewPool(t, c, "e")
		waitForReconcilerMetric(t, c, stopped, 0)
	}))

	requirePassed(t, t.Run("an upgrade to lookup mode and its rollback deny no valid pod", func(t *testing.T) {
		runWhileAdmitting(t, c, true, func() {
			upgradeRelease(t, c, "settings: {placement: {mode: lookup}, serve: {image: tenantgate}}").ExpectExitCode(t, 0)
			c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
			runHelm(t, c, "rollback tenantgate 1").ExpectExitCode(t, 0)
		})
		c.RunKubectl(t, "get", "deployment", "tenantgate-pools", "--namespace=tenantgate-system").ExpectExitCode(t, 1)
		c.RunTenantgate(t, "status").ExpectExitCode(t, 0)
	}))

	requirePassed(t, t.Run("its permissions cover every pack, and it follows a range", func(t *testing.T) {
		c.AddNamespace(t, sourceNamespace, nil)
		upgradeRelease(t, c, "settings: {packs: [placement, nodeports, credentials, mesh, generate], serve: {image: tenantgate, controllers: [credentials]}}").ExpectExitCode(t, 0)
		c.RunKubectl(t, "annotate", "namespace", "tenant-a", "k8s.t-mobile.com/nodeportRange=31111-31119").ExpectExitCode(t, 0)
		waitForKubectl(t, c, "update ValidatingAdmissionPolicy tenantgate-node-port-range", events...)
		if log := c.WaitForServer(t, "keeper").ReadLog(t); strings.Contains(log, "cannot list") || strings.Contains(log, "cannot watch") {
			t.Errorf("the reconciler lacks a permission:\n%s", log)
		}
	}))

	requirePassed(t, t.Run("uninstall stops for tainted pools, and then leaves nothing", func(t *testing.T) {
		runHelm(t, c, "uninstall tenantgate").ExpectExitCode(t, 1)
		if log := c.ReadJobLog(t, "tenantgate-uninstall"); !strings.Contains(log, "pool pool-a") {
			t.Errorf("the Job's log is %s", log)
		}
		requireNoError(t, checkInjectedPool(t, c, "tenant-a", "pool-a"))
		runHelm(t, c, `rollback tenantgate "$(helm get metadata tenantgate -n tenantgate-system | sed -n 's/^REVISION: //p')"`).ExpectExitCode(t, 0)
		c.RunKubectl(t, "taint", "nodes", "--selector="+nodePoolKey+"!=shared", poolTaintKey+"-").ExpectExitCode(t, 0)
		runWhileAdmitting(t, c, false, func() { runHelm(t, c, "uninstall tenantgate").ExpectExitCode(t, 0) })
		if remaining := listLibraryVersions(t, c); remaining != "" {
			t.Errorf("it left\n%s", remaining)
		}
	}))
}
