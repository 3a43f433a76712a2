package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

func TestStatus(t *testing.T) {
	webhook := func(kind, fields string) string {
		path := map[string]string{"Mutating": "mutate", "Validating": "admit"}[kind]
		key, _, _ := strings.Cut(fields, ":")
		rest := strings.Replace(fakecluster.MatchAll, key+":", "replaced:", 1)
		return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: a, clientConfig: {url: "https://gatekeeper/v1/%s"}, %s, %s}]}`, kind, strings.ToLower(kind), path, rest, fields)
	}
	config := func(namespace, name, processes string) string {
		return fmt.Sprintf("{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {namespace: %s, name: %s}, spec: {match: [{excludedNamespaces: [tenant-a], processes: [%s]}]}}",
			namespace, name, processes)
	}
	node := func(name, pool, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {cloud.google.com/gke-nodepool: %s}}, spec: {%s}}", name, pool, spec)
	}
	pinTo := func(pool string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: tenant-a, labels: {actions-gateway.com/node-pool: " + pool + "}}}"
	}
	pod := func(fields string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {namespace: tenant-a, name: web}, spec: {" + fields + "}}"
	}
	const selected = "nodeSelector: {cloud.google.com/gke-nodepool: pool-a"
	for name, c := range map[string]struct {
		change          string
		problems, notes []string
	}{
		"nothing": {},
		"a namespaceSelector": {
			change:   webhook("Mutating", "namespaceSelector: {matchLabels: {managed: x}}"),
			problems: []string{"Gatekeeper: Its mutating webhook is skipped by its namespaceSelector, in tenant-a."},
		},
		"a namespaceSelector that excludes others": {change: webhook("Validating", "namespaceSelector: {matchExpressions: [{key: ops, operator: DoesNotExist}]}")},
		"an objectSelector that a tenant can bypass": {
			change:   webhook("Validating", "objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}"),
			problems: []string{"Gatekeeper: Its validating webhook is skipped by its objectSelector"},
		},
		"an objectSelector on the mutating webhook": {change: webhook("Mutating", "objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}")},
		"rules for pods alone": {
			change:   webhook("Mutating", `rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods]}]`),
			problems: []string{"Gatekeeper: Its mutating webhook has no rule for CREATE of daemonsets.apps"},
		},
		"a condition that excludes controllers": {
			change:   webhook("Validating", `matchConditions: [{name: a, expression: '!("system:serviceaccounts:kube-system" in request.userInfo.groups)'}]`),
			problems: []string{"Gatekeeper: Its validating webhook is skipped for pods by its matchConditions"},
		},
		"a condition that excludes leases": {change: webhook("Mutating", `matchConditions: [{name: a, expression: 'request.resource.resource != "leases"'}]`)},
		"the Config": {
			change:   config("gatekeeper-system", "config", "webhook, sync"),
			problems: []string{"Gatekeeper: Its Config turns the process webhook off", "Gatekeeper: Its Config turns the process sync off"},
		},
		"Configs that Gatekeeper does not read": {change: config("default", "config", `"*"`) + "\n---\n" + config("gatekeeper-system", "other", `"*"`)},
		"another taint": {
			change:   node("node-a", "pool-a", "taints: [{key: tenantgate.dev/pool, effect: NoSchedule}, {key: old, effect: NoExecute}]"),
			problems: []string{"pool pool-a: A pinned pod fits none of its nodes: it does not tolerate the taint old:NoExecute"},
		},
		"one such node among others": {change: node("gpu", "pool-a", "taints: [{key: tenantgate.dev/pool, effect: NoSchedule}, {key: gpu, effect: NoSchedule}]")},
		"a drained pool":             {change: node("node-a", "pool-a", "unschedulable: true"), problems: []string{"pool pool-a: All its nodes are cordoned"}},
		"an untainted node":          {change: node("new", "pool-a", ""), problems: []string{"pool pool-a: It is not tainted on new"}},
		"a listed pool at zero":      {change: pinTo("listed"), notes: []string{"pool listed: It is scaled to zero"}},
		"a mistyped pool": {
			change:   pinTo("typo"),
			problems: []string{"Assign tenantgate-pin-pod-typo: It is missing", "Assign tenantgate-pin-daemonset-typo: It is missing", `Namespace tenant-a: It is pinned to pool "typo", which has no nodes`},
		},
		"a pool that nobody uses":                 {change: node("new", "new", ""), notes: []string{"Assign tenantgate-pin-pod-new: It is missing, and", "Assign tenantgate-pin-daemonset-new: It is missing, and"}},
		"a tenant with no pool":                   {change: pinTo("null"), notes: []string{"Namespace tenant-a: It is a tenant with no pool"}},
		"a pod with a selector and no toleration": {change: pod(selected + "}"), problems: []string{`Namespace tenant-a: It has pods that lack the toleration of pool "pool-a"`}},
		"a pod that asks for too much": {
			change: pod(selected + ", disk: ssd}, tolerations: [{key: tenantgate.dev/pool, operator: Exists}]"),
			notes:  []string{`Namespace tenant-a: It has pods that fit no node of pool "pool-a"`},
		},
		"a DaemonSet without placement": {change: fakecluster.FormatWorkload("DaemonSet", "agent", ""), problems: []string{"DaemonSet tenant-a/agent: Its template does not have the placement"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakecluster.New(t, fakecluster.Tenant)
			fake.Install("placement: {pools: [listed]}")
			fake.Add(c.change)
			found := fake.ReadStatus()
			fake.ExpectFindings("problems", found.Problems, c.problems...)
			fake.ExpectFindings("notes", found.Notes, c.notes...)
			if found.Protected != (c.problems == nil) {
				t.Errorf("protected: %t", found.Protected)
			}
		})
	}
}

func TestStatusOfExceptions(t *testing.T) {
	soon := time.Now().Add(48 * time.Hour).Format(time.DateOnly)
	for fields, c := range map[string]struct {
		state    string
		problems []string
	}{
		"until: " + soon:                      {result.Expiring, []string{"Namespace tenant-a: Its pin is excepted (why)"}},
		"policies: [K8sNodePoolPin]":          {result.Active, []string{"Namespace tenant-a: Its pin is excepted (why)"}},
		"until: 2020-01-01":                   {state: result.Expired},
		"labels: {app: a}":                    {state: result.Active},
		"policies: [K8sNodePoolPin/nodeName]": {state: result.Active},
	} {
		fake := fakecluster.New(t, fakecluster.Tenant)
		fake.Install("exceptions: [{namespaces: ['*-a'], reason: why, " + fields + "}]")
		found := fake.ReadStatus()
		if fake.ExpectFindings(fields, found.Problems, c.problems...); len(found.Exceptions) != 1 || found.Exceptions[0].State != c.state {
			t.Errorf("%s: got %v, expected one that %s", fields, found.Exceptions, c.state)
		}
	}
}

func TestStatusNamesTheNearestPool(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.Add("{apiVersion: v1, kind: Namespace, metadata: {name: tenant-a, labels: {actions-gateway.com/node-pool: pol-a}}}")
	fake.Install("{}")
	fake.ExpectFindings("problems", fake.ReadStatus().Problems, `Namespace tenant-a: It is pinned to pool "pol-a", which has no nodes, so its pods stay Pending; did you mean "pool-a"?`)
}

func TestPinnedNamespacesNeedThePack(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	fake.ExpectFindings("before", fake.ReadStatus().Problems, "tenantgate: It is not installed")
	fake.Install("packs: [nodeports]")
	fake.ExpectFindings("after", fake.ReadStatus().Problems, "Namespace tenant-a: Its labels pin it, but the placement pack is not installed")
}
