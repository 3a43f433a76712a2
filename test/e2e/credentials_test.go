//go:build e2e

package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/packs/credentials"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

const (
	credentialsSettings = "packs: [credentials]\nserve: {image: tenantgate}\ncredentials: {vaultImage: example.com/vault-helper}\n"
	sourceNamespace     = "appconfigmgrv2-system"
	// Every key starts with keyPrefix. Its length is a multiple of three, so the base64 encodings share a prefix too.
	keyPrefix = "PRIVATE-KEY-"
)

const vaultSources = `
apiVersion: v1
kind: ConfigMap
metadata: {name: vault, namespace: appconfigmgrv2-system}
data: {vault-addr: "https://vault.example.com", vault-cluster-path: k8s, gcp-vault-path: gcp}
---
apiVersion: v1
kind: Secret
metadata: {name: vault-ca, namespace: appconfigmgrv2-system}
stringData: {ca.pem: certificate}
`

const (
	secretAccess = "{accessType: secret, secretInfo: {name: shop-key}}"
	vaultAccess  = "{accessType: vault, vaultInfo: {serviceAccount: runner, path: gcp, roleset: books}}"
)

func formatApp(namespace, access, service string) string {
	return "{apiVersion: appconfigmgr.cft.dev/v1alpha1, kind: AppEnvConfigTemplateV2, metadata: {name: app, namespace: " + namespace + "}, " +
		"spec: {auth: {gcpAccess: " + access + "}, services: [{deploymentApp: " + service + ", serviceAccount: runner}]}}"
}

// setSource uses kubectl's own apply, which also keeps the key in an annotation.
func setSource(t *testing.T, c *testcluster.Cluster, key, grants string) {
	t.Helper()
	c.RunKubectl(t, "apply", "-f", c.WriteFile(t, fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: shop-key, namespace: %s, annotations: {%s: %q}}\nstringData: {key.json: %s}",
		sourceNamespace, credentials.GrantAnnotation, grants, keyPrefix+key))).ExpectExitCode(t, 0)
}

// waitForKeys waits until these are all the keys outside the source namespace.
func waitForKeys(t *testing.T, c *testcluster.Cluster, expected map[string]string) {
	t.Helper()
	testcluster.WaitUntil(t, "exactly the right namespaces have a key", func() error {
		var secrets corev1.SecretList
		requireNoError(t, c.Client.List(t.Context(), &secrets))
		actual := map[string]string{}
		for _, secret := range secrets.Items {
			if key, has := secret.Data["key.json"]; has && secret.Namespace != sourceNamespace {
				actual[secret.Namespace] = strings.TrimPrefix(string(key), keyPrefix)
			}
		}
		if diff := cmp.Diff(expected, actual); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

// newRestrictedPod returns a pod that satisfies the restricted Pod Security level.
func newRestrictedPod(namespace string) *corev1.Pod {
	pod := newMinimalPod(namespace, "web")
	pod.Labels = map[string]string{credentials.AppLabel: "app", "app": "web-1"}
	pod.Spec.AutomountServiceAccountToken = new(false)
	pod.Spec.Containers[0].Name = "web"
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	return pod
}

// waitForInjectedPod creates a pod once it is admitted, and checks the injected fields.
func waitForInjectedPod(t *testing.T, c *testcluster.Cluster, namespace string, expected ...string) {
	t.Helper()
	pod := newRestrictedPod(namespace)
	testcluster.WaitUntil(t, "the app's pod is admitted", func() error { return c.Client.Create(t.Context(), pod) })
	actual := []string{"account " + pod.Spec.ServiceAccountName, "marker " + pod.Annotations["tenantgate.dev/credentials"]}
	for _, volume := range pod.Spec.Volumes {
		actual = append(actual, "volume "+volume.Name)
	}
	slices.Sort(actual)
	for _, container := range pod.Spec.InitContainers {
		actual = append(actual, "init "+container.Name)
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		actual = append(actual, "mount "+mount.MountPath)
	}
	for _, variable := range pod.Spec.Containers[0].Env {
		actual = append(actual, variable.Name)
	}
	if diff := cmp.Diff(append(expected, "mount /var/run/secrets/google/token", "GOOGLE_APPLICATION_CREDENTIALS"), actual); diff != "" {
		t.Error(diff)
	}
}

func listMutators(t *testing.T, c *testcluster.Cluster, selector string) string {
	t.Helper()
	return c.RunKubectl(t, "get", "assign,assignmetadata", "--selector="+selector, "--output=name").ExpectExitCode(t, 0).Stdout
}

func TestCredentials(t *testing.T) {
	const written = "secrets|assign|assignmetadata"
	c := testcluster.Start(t, testcluster.Options{Controllers: true})
	c.RunTenantgate(t, "install", "--settings="+c.WriteFile(t, credentialsSettings)).ExpectExitCode(t, 2).ExpectOutput(t, "no namespace "+sourceNamespace)
	c.AddNamespace(t, sourceNamespace, nil)
	for _, namespace := range []string{"shop", "ledger", "rival", "legacy"} {
		c.AddNamespace(t, namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
		c.RunKubectl(t, "create", "serviceaccount", "runner", "--namespace="+namespace).ExpectExitCode(t, 0)
	}
	c.Install(t, credentialsSettings)
	controller := waitForController(t, c, credentials.Pack)
	const app = "AppEnvConfigTemplateV2/app"

	requirePassed(t, t.Run("creating a secret app is enough", func(t *testing.T) {
		setSource(t, c, "1", "shop,ledger")
		c.Apply(t, formatApp("shop", secretAccess, "web-1"))
		waitForInjectedPod(t, c, "shop", "account runner", "marker secret", "volume google-auth-token")
		waitForKeys(t, c, map[string]string{"shop": "1"})
	}))

	requirePassed(t, t.Run("creating a vault app is enough, once Vault is described", func(t *testing.T) {
		c.Apply(t, formatApp("ledger", vaultAccess, "web-1"))
		waitForEvent(t, c, "ledger", app, "VaultSettingMissing", "vault-addr")
		waitForEvent(t, c, "ledger", app, "SourceMissing", "vault-ca")
		c.Apply(t, vaultSources)
		waitForInjectedPod(t, c, "ledger", "account runner", "marker vault", "volume google-auth-token", "volume vault-ca-vol", "volume vault-gcp-token",
			"init vault-gcp-auth", "init vault-gcp-cycle")
		c.RunKubectl(t, "wait", "--for=create", "--timeout=3m", "secret/vault-ca", "--namespace=ledger").ExpectExitCode(t, 0)

		lax := newRestrictedPod("ledger")
		lax.Spec.Containers[0].SecurityContext = nil
		requireNoError(t, checkDenial(c.Client.Create(t.Context(), lax), "violates PodSecurity"))
	}))

	requirePassed(t, t.Run("a key needs a grant, follows rotation and goes with the grant", func(t *testing.T) {
		c.Apply(t, formatApp("rival", secretAccess, "web-1"))
		waitForEvent(t, c, "rival", app, "GrantMissing", "does not list rival")
		waitForKeys(t, c, map[string]string{"shop": "1"})
		setSource(t, c, "2", "shop, rival")
		waitForKeys(t, c, map[string]string{"shop": "2", "rival": "2"})
		setSource(t, c, "2", "shop")
		waitForKeys(t, c, map[string]string{"shop": "2"})
		c.RunKubectl(t, "delete", "secret", "shop-key", "--namespace="+sourceNamespace).ExpectExitCode(t, 0)
		waitForKeys(t, c, map[string]string{})
		setSource(t, c, "3", "shop,legacy")
		waitForKeys(t, c, map[string]string{"shop": "3"})
	}))

	requirePassed(t, t.Run("only an equal copy is adopted", func(t *testing.T) {
		createUnownedCopy := func(key string) {
			c.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: google-cloud-token, namespace: legacy}, stringData: {key.json: "+keyPrefix+key+"}}")
		}
		createUnownedCopy("own")
		c.Apply(t, formatApp("legacy", secretAccess, "web-1"))
		waitForEvent(t, c, "legacy", app, "SecretNotOwned", "will not be rotated")
		waitForKeys(t, c, map[string]string{"shop": "3", "legacy": "own"})
		createUnownedCopy("3")
		waitForEvent(t, c, "legacy", app, "SecretUpdated", "google-cloud-token")
		setSource(t, c, "4", "shop,legacy")
		waitForKeys(t, c, map[string]string{"shop": "4", "legacy": "4"})
	}))

	requirePassed(t, t.Run("a dry-run pod changes nothing", func(t *testing.T) {
		before := countWrites(t, c, written)
		for _, namespace := range []string{"shop", "ledger", "rival"} {
			pod := newRestrictedPod(namespace)
			pod.Name = "dry"
			testcluster.WaitUntil(t, "the pod is admitted", func() error { return c.Client.Create(t.Context(), pod, client.DryRunAll) })
		}
		waitForKeys(t, c, map[string]string{"shop": "4", "legacy": "4"})
		if after := countWrites(t, c, written); after != before {
			t.Errorf("%v writes", after-before)
		}
	}))

	requirePassed(t, t.Run("the controller's account is confined", func(t *testing.T) { checkConfinement(t, c) }))

	requirePassed(t, t.Run("what is changed by hand is put back, and a deleted app leaves nothing", func(t *testing.T) {
		shopSelector := credentials.NamespaceLabel + "=shop"
		before := listMutators(t, c, shopSelector)
		c.RunKubectl(t, "delete", "assign,assignmetadata,secret", "--selector="+shopSelector, "--namespace=shop", "--wait=false").ExpectExitCode(t, 0)
		c.RunKubectl(t, "delete", "appenvconfigtemplatev2", "app", "--namespace=legacy").ExpectExitCode(t, 0)
		waitForKeys(t, c, map[string]string{"shop": "4"})
		testcluster.WaitUntil(t, "the mutators are right", func() error {
			if actual := listMutators(t, c, credentials.NamespaceLabel+" in (shop, legacy)"); actual != before {
				return errors.New(actual)
			}
			return nil
		})
	}))

	requirePassed(t, t.Run("killed at random moments, it converges and then writes nothing", func(t *testing.T) {
		controller.crashRepeatedly(t, credentials.MutatorKinds[0], 8, func(round int) {
			setSource(t, c, fmt.Sprint("round-", round), []string{"shop,legacy", "shop,rival"}[round%2])
			for _, namespace := range []string{"rival", "legacy"} {
				c.Apply(t, formatApp(namespace, secretAccess, fmt.Sprintf("round%d-web", round)))
			}
			c.Apply(t, formatApp("shop", []string{vaultAccess, secretAccess}[round%2], "web-1"))
		})
		waitForKeys(t, c, map[string]string{"shop": "round-5", "rival": "round-5"})
		// install computes the mutators from the same apps.
		testcluster.WaitUntil(t, "install has nothing to change", func() error {
			if plan := c.Install(t, credentialsSettings, "--dry-run"); !strings.Contains(plan.Stdout+plan.Stderr, "Nothing to change") {
				return errors.New(plan.Stdout)
			}
			return nil
		})
		controller.expectNoWrites(t, 4, written)
		waitForProtected(t, c, credentialsSettings)
	}))

	requirePassed(t, t.Run("no key is in a log, an Event or a mutator", func(t *testing.T) {
		for location, text := range map[string]string{
			"the controller's log": controller.ReadLog(t),
			"Gatekeeper's log":     c.Gatekeeper.ReadLog(t),
			"Events and mutators":  c.RunKubectl(t, "get", "events,assign", "--all-namespaces", "--output=json").ExpectExitCode(t, 0).Stdout,
		} {
			if text == "" || strings.Contains(text, keyPrefix) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(keyPrefix))) {
				t.Errorf("%s: empty, or holds a key", location)
			}
		}
	}))

	requirePassed(t, t.Run("uninstall keeps the apps and their keys", func(t *testing.T) {
		c.RunTenantgate(t, "uninstall").ExpectExitCode(t, 0)
		if remaining := listMutators(t, c, credentials.NamespaceLabel); remaining != "" {
			t.Errorf("left behind:\n%s", remaining)
		}
		c.RunKubectl(t, "get", app, "--namespace=shop").ExpectExitCode(t, 0)
		waitForKeys(t, c, map[string]string{"shop": "round-5", "rival": "round-5"})
	}))
}

func TestCredentialsControllerByKubectl(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNamespace(t, sourceNamespace, nil)
	c.AddNamespace(t, "shop", nil)
	script := strings.Replace(readKubectlScript(t), "tenantgate render", "tenantgate render --settings="+c.WriteFile(t, credentialsSettings), 1)
	script = regexp.MustCompile(`(?m)^.*policies/assign$`).ReplaceAllString(script, "") // With no app yet, there is no mutator.
	c.RunShell(t, script+"\nkubectl apply -f policies/serve/tenantgate-system.yaml\nkubectl apply -R -f policies/serve").ExpectExitCode(t, 0)
	waitForProtected(t, c, credentialsSettings)
	c.Apply(t, formatApp("shop", secretAccess, "web-1"))
	waitForInjectedPod(t, c, "shop", "account runner", "marker secret", "volume google-auth-token")
}

func TestNoPodStartsWithoutItsKeyWhileGatekeeperIsDown(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNamespace(t, sourceNamespace, nil)
	c.Apply(t, vaultSources)
	c.Install(t, credentialsSettings)
	apps := map[string]string{"shop": secretAccess, "ledger": vaultAccess}
	admitted := map[string]*corev1.Pod{}
	for namespace, access := range apps {
		c.AddNamespace(t, namespace, nil)
		c.RunKubectl(t, "create", "serviceaccount", "runner", "--namespace="+namespace).ExpectExitCode(t, 0)
		c.Apply(t, formatApp(namespace, access, "web-1"))
		admitted[namespace] = newRestrictedPod(namespace)
		testcluster.WaitUntil(t, "the app's pod is admitted", func() error { return c.Client.Create(t.Context(), admitted[namespace]) })
	}

	c.Gatekeeper.Kill()
	create := func(pod *corev1.Pod) error { return c.Client.Create(t.Context(), pod, client.DryRunAll) }
	for namespace, running := range admitted {
		pod := newRestrictedPod(namespace)
		pod.Name, pod.Annotations, pod.Spec.ServiceAccountName = "new", running.Annotations, "runner"
		requireNoError(t, checkDenial(create(pod), "'tenantgate-app-credentials' denied request: The pod lacks what app app gives it"))
		pod.Spec = running.Spec
		requireNoError(t, create(pod))
		requireNoError(t, create(newMinimalPod(namespace, "plain")))
		c.RunKubectl(t, "label", "pod", running.Name, "team=a", "--namespace="+namespace).ExpectExitCode(t, 0)
	}
	unserved := newRestrictedPod("shop")
	unserved.Name, unserved.Labels["app"] = "unserved", "other"
	requireNoError(t, create(unserved))
}
