//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

const registryPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: registries}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  matchConditions: [{name: as-gatekeeper, expression: "request.namespace != 'gatekeeper-system'"}]
  validations: [{expression: "object.spec.containers.all(c, c.image.startsWith('example.com/') || c.image.startsWith('docker.io/'))"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: registries}, spec: {policyName: registries, validationActions: [Deny]}}
`

func TestDiffAndProposedFilesOnACluster(t *testing.T) {
	c := startWithTenants(t, testcluster.Options{Scheduler: true, Controllers: true})
	const settings = "packs: [placement, nodeports]\n"
	const service = "{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: tenant-a}, spec: {type: NodePort, ports: [{port: 80}]}}"
	c.RunKubectl(t, "apply", "--filename="+c.WriteFile(t, fmt.Sprintf(service, "older"))).ExpectExitCode(t, 0)
	c.RunShell(t, `
		kubectl annotate namespace tenant-a k8s.t-mobile.com/nodeportRange=30001-30002
		kubectl create clusterrolebinding admin --clusterrole=cluster-admin --user=admin`).ExpectExitCode(t, 0)
	c.Install(t, settings)
	c.RunShell(t, `
		kubectl create deployment web --namespace=tenant-a --image=docker.io/web --replicas=3
		kubectl create job once --namespace=tenant-a --image=docker.io/once
		kubectl run own --namespace=tenant-b --image=example.com/own
		kubectl run older --namespace=tenant-b --image=quay.io/older
		kubectl wait --for=jsonpath={.status.replicas}=3 --timeout=3m deployment/web --namespace=tenant-a
		kubectl wait --for=condition=PodScheduled --timeout=3m pods --all --namespace=tenant-b`).ExpectExitCode(t, 0)
	diff := func(t *testing.T, to string) testcluster.Result {
		t.Helper()
		return c.RunTenantgate(t, "diff", "--cluster", "--to="+to)
	}

	t.Run("the stored settings are the old side", func(t *testing.T) {
		diff(t, c.WriteFile(t, "")).ExpectExitCode(t, 0).ExpectOutput(t, "no change")
		diff(t, c.WriteFile(t, "placement: {poolKey: example.com/pool}")).ExpectExitCode(t, 1).ExpectOutput(t, "Deployment web: other mutations", "4 with other mutations")
		diff(t, c.WriteFile(t, "packs: [placement]")).ExpectExitCode(t, 1).ExpectOutput(t, "Service older: newly admitted", "objects: 1 newly admitted\n")
	})

	t.Run("so are the installed policies", func(t *testing.T) {
		const policies = "../../docs/change/policies"
		diff(t, policies).ExpectExitCode(t, 1).ExpectOutput(t, "Pod older: newly refused", "objects: 1 newly refused\n")
		c.RunKubectl(t, "apply", "--filename="+policies+"/template.yaml").ExpectExitCode(t, 0)
		constraint, err := os.ReadFile(policies + "/constraint.yaml")
		requireNoError(t, err)
		testcluster.WaitUntil(t, "the constraint is stored", func() error {
			if result := c.RunKubectl(t, "apply", "--filename="+policies+"/constraint.yaml"); result.ExitCode != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
		diff(t, policies).ExpectExitCode(t, 0).ExpectOutput(t, "no change")
		diff(t, c.WriteFile(t, registryPolicy)).ExpectExitCode(t, 0).ExpectOutput(t, "no change")
		c.RunTenantgate(t, "diff", "--cluster", "--to="+policies+"/template.yaml", "--to="+c.WriteFile(t, strings.Replace(string(constraint), ", docker.io/", "", 1))).
			ExpectExitCode(t, 1).ExpectOutput(t, "Deployment web: newly refused", "Job once: newly refused", "objects: 2 newly refused\n")
		c.Apply(t, registryPolicy)
		diff(t, policies).ExpectExitCode(t, 1).ExpectOutput(t, "Pod older: other violations", "- deny ValidatingAdmissionPolicy/registries")
	})

	t.Run("a proposed file gets the verdict of the server's dry run", func(t *testing.T) {
		c.Apply(t, "{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: tenant-b}, spec: {limits: [{type: Container, max: {cpu: '1'}}]}}")
		c.RunKubectl(t, "create", "clusterrole", "namespaces", "--verb=get,patch", "--resource=namespaces").ExpectExitCode(t, 0)
		c.RunKubectl(t, "create", "clusterrolebinding", "dev", "--clusterrole=namespaces", "--user=dev").ExpectExitCode(t, 0)
		const pod = "{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: %s}, spec: {containers: [{name: a, image: example.com/a, resources: {limits: {cpu: '2'}}}]}}"
		const relabelled = "{apiVersion: v1, kind: Namespace, metadata: {name: tenant-a, annotations: {k8s.t-mobile.com/nodeportRange: '30005'}}}"
		for _, proposal := range []struct {
			user, text string
			exit       int
		}{
			{"admin", fmt.Sprintf(pod, "tenant-a"), 0},
			{"admin", fmt.Sprintf(pod, "tenant-b"), 1},
			{"admin", fmt.Sprintf(service, "older"), 0},
			{"admin", fmt.Sprintf(service, "newer"), 1},
			{"admin", relabelled, 0},
			{"dev", relabelled, 1},
			{"dev", "{apiVersion: v1, kind: Namespace, metadata: {name: tenant-a, labels: {team: a}}}", 0},
		} {
			file := c.WriteFile(t, proposal.text)
			server := c.RunKubectl(t, "apply", "--dry-run=server", "--as="+proposal.user, "--filename="+file)
			if tenantgateResult := c.RunTenantgate(t, "check", "--cluster", "--as="+proposal.user, file); tenantgateResult.ExitCode != proposal.exit || server.ExitCode != proposal.exit {
				t.Errorf("%+v:\nthe server: %s%s\ncheck: %s%s", proposal, server.Stdout, server.Stderr, tenantgateResult.Stdout, tenantgateResult.Stderr)
			}
		}
	})
}
