//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

func parseStatus(t *testing.T, output testcluster.Result) result.Status {
	t.Helper()
	var status result.Status
	if err := json.Unmarshal([]byte(output.Stdout), &status); err != nil {
		t.Fatalf("%v\n%s%s", err, output.Stdout, output.Stderr)
	}
	if status.Protected {
		output.ExpectExitCode(t, 0)
	} else {
		output.ExpectExitCode(t, 1)
	}
	return status
}

const readOnlyUser = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules:
  - {verbs: [list], apiGroups: [""], resources: [namespaces, nodes, pods, services, serviceaccounts, replicationcontrollers]}
  - verbs: [list]
    resources: ["*"]
    apiGroups: [apps, batch, policy, rbac.authorization.k8s.io, admissionregistration.k8s.io, apiextensions.k8s.io,
      config.gatekeeper.sh, constraints.gatekeeper.sh, externaldata.gatekeeper.sh, mutations.gatekeeper.sh, syncset.gatekeeper.sh, templates.gatekeeper.sh]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: User, name: reader}]
`

const mutatorThatKeysTolerations = `
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: keyed-tolerations}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: "spec.tolerations[key: spot].operator"
  parameters: {assign: {value: Exists}}
`

func TestStatusReportsEachProblem(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{})
	c.Apply(t, readOnlyUser)
	reader := "--kubeconfig=" + testcluster.WriteKubeconfig(t, c.NewUserConfig("reader"))
	settings := "--settings=" + c.WriteFile(t, staticMode)
	// waitForProblems waits until the reported problems match exactly the expected prefixes.
	waitForProblems := func(t *testing.T, expected ...string) (status result.Status) {
		t.Helper()
		testcluster.WaitUntil(t, fmt.Sprintf("the problems are %q", expected), func() error {
			status = parseStatus(t, c.RunTenantgate(t, "status", "--output=json", settings, reader))
			if !slices.EqualFunc(status.Problems, expected, func(problem result.Finding, start string) bool {
				return strings.HasPrefix(problem.Subject+": "+problem.Problem, start) && problem.Remediation != ""
			}) {
				return fmt.Errorf("they are %q", status.Problems)
			}
			return nil
		})
		return status
	}

	c.RunTenantgate(t, "status").ExpectExitCode(t, 1).ExpectOutput(t, "not installed")
	c.Install(t, staticMode)
	c.RunTenantgate(t, "status", settings).ExpectExitCode(t, 0).ExpectOutput(t, "Protected")

	const install = "tenantgate install --pack placement"
	for _, tc := range []struct {
		name, cause, repair string
		problems            []string
	}{
		{
			"a pool with no nodes",
			"kubectl label --overwrite namespace tenant-a " + poolLabelKey + "=typo",
			"kubectl label --overwrite namespace tenant-a " + poolLabelKey + "=pool-a",
			[]string{
				"Assign tenantgate-pin-pod-typo: It is missing", "Assign tenantgate-pin-daemonset-typo: It is missing",
				`Namespace tenant-a: It is pinned to pool "typo", which has no nodes`,
			},
		},
		{
			"a pool label without the tenant label",
			"kubectl label namespace tenant-a " + tenantLabelKey + "-", "kubectl label namespace tenant-a " + tenantLabelKey + "=true",
			[]string{"Namespace tenant-a: It has a pool label but not the tenant label"},
		},
		{
			"an untainted pool",
			"kubectl taint node node-b " + poolTaintKey + "-", "kubectl taint node node-b " + poolTaintKey + "=pool-b:NoSchedule",
			[]string{"pool pool-b: It is not tainted on node-b"},
		},
		{
			"conflicting mutators",
			"kubectl apply -f " + c.WriteFile(t, mutatorThatKeysTolerations), "kubectl delete assign keyed-tolerations",
			[]string{"ModifySet tenantgate-tolerate-pod: It is not enforced: Gatekeeper reports"},
		},
		{
			// Gatekeeper does not check what its own account writes.
			"a template in error",
			`kubectl patch constrainttemplate k8snodepoolpin --as=system:serviceaccount:gatekeeper-system:gatekeeper-admin --type=json ` +
				`-p '[{"op": "replace", "path": "/spec/targets/0/code/0/source/rego", "value": "package broken {"}]'`,
			install,
			[]string{"ConstraintTemplate k8snodepoolpin: It differs from these settings", "ConstraintTemplate k8snodepoolpin: It is not enforced: Gatekeeper reports"},
		},
		{
			"missing sync", "kubectl delete syncset tenantgate-placement", install,
			[]string{"SyncSet tenantgate-placement: It is missing"},
		},
		{
			"a missing fallback policy", "kubectl delete validatingadmissionpolicybinding tenantgate-node-pool-pin", install,
			[]string{"ValidatingAdmissionPolicyBinding tenantgate-node-pool-pin: It is missing"},
		},
		{
			"a namespace exempted by hand",
			`kubectl patch k8snodepoolpin node-pool-pin --type=merge -p '{"spec": {"match": {"excludedNamespaces": ["tenant-a"]}}}'`, install,
			[]string{"K8sNodePoolPin node-pool-pin: It differs from these settings"},
		},
		{
			"a pinned namespace that Gatekeeper skips",
			"kubectl apply -f " + c.WriteFile(t, `{apiVersion: config.gatekeeper.sh/v1alpha1, kind: Config, metadata: {name: config, namespace: gatekeeper-system},
  spec: {match: [{excludedNamespaces: ["*-c"], processes: ["*"]}]}}`),
			"kubectl delete config config -n gatekeeper-system",
			[]string{"Gatekeeper: Its Config turns the process webhook off, in tenant-c", "Gatekeeper: Its Config turns the process sync off", "Gatekeeper: Its Config turns the process mutation-webhook off"},
		},
		{
			"a DaemonSet from before a relabel",
			"kubectl apply -f " + c.WriteFile(t, formatWorkload("DaemonSet", "tenant-a", "agent", "")) +
				"\nkubectl label --overwrite namespace tenant-a " + poolLabelKey + "=pool-b",
			"tenantgate install",
			[]string{"DaemonSet tenant-a/agent: Its template has the placement of an earlier pool"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c.RunShell(t, tc.cause).ExpectExitCode(t, 0)
			waitForProblems(t, tc.problems...)
			c.RunShell(t, tc.repair).ExpectExitCode(t, 0)
			waitForProblems(t)
		})
	}

	t.Run("pods that are off their pool, beyond the first page", func(t *testing.T) {
		c.AddNamespace(t, "platform", nil)
		c.AddNamespace(t, "unpinned", nil)
		for i := range 520 {
			pod := newMinimalPod("platform", fmt.Sprint("pod-", i))
			pod.Spec.NodeName = "node-c"
			requireNoError(t, c.Client.Create(t.Context(), pod))
		}
		for _, pod := range []*corev1.Pod{newMinimalPod("tenant-c", "stray"), newMinimalPod("unpinned", "guest")} {
			requireNoError(t, c.Client.Create(t.Context(), pod))
			requireNoError(t, c.Client.SubResource("binding").Create(t.Context(), pod, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: "node-b"}}))
		}
		c.RunKubectl(t, "label", "namespace", "unpinned", tenantLabelKey+"=true").ExpectExitCode(t, 0)
		status := waitForProblems(t,
			`Namespace tenant-c: It has pods off its pool "pool-c": stray on node-b.`,
			"Namespace unpinned: It has pods on other tenants' pools: guest on node-b.")
		if len(status.Notes) != 2 || !strings.HasSuffix(status.Notes[1].Problem, "and 517 more.") {
			t.Errorf("expected a note on the tenant with no pool, and one that counts the platform's 520 pods, got %q", status.Notes)
		}

		c.RunKubectl(t, "label", "--overwrite", "namespace", "tenant-c", poolLabelKey+"=pool-a").ExpectExitCode(t, 0)
		c.RunTenantgate(t, "check", "--cluster", settings, reader).ExpectExitCode(t, 1).ExpectOutput(t, "stray", `pinned to pool "pool-a"`)
	})
}
