//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/packs/credentials"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

const foreignMutator = `
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: tenantgate-app-of-the-platform}
spec: {match: {namespaces: [nowhere]}, location: metadata.labels.team, parameters: {assign: {value: platform}}}
`

// checkConfinement acts as the controller's account. Each case is one edit to a
// mutator that the controller wrote for the vault app of namespace ledger.
func checkConfinement(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	account := client.NewDryRunClient(c.NewUserClient(t, credentials.Settings{}.BuildController().User()))
	findMutator := func(purpose string) *unstructured.Unstructured {
		for _, kind := range credentials.MutatorKinds {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(kind)
			requireNoError(t, c.Client.List(t.Context(), &list))
			for _, mutator := range list.Items {
				if strings.HasPrefix(mutator.GetName(), "tenantgate-app-ledger-"+purpose) {
					return &mutator
				}
			}
		}
		t.Fatalf("no mutator does the job %s", purpose)
		return nil
	}
	const (
		label, value                                               = "/metadata/labels/tenantgate.dev~1app-namespace", "/spec/parameters/assign/value"
		ownershipDenial, namespaceDenial, podsDenial, fieldsDenial = "may only touch", "the one namespace", "for new Pods", "account, volumes"
	)
	set := func(path, json string) string { return `{"op": "add", "path": "` + path + `", "value": ` + json + "}" }
	remove := func(path string) string { return `{"op": "remove", "path": "` + path + `"}` }
	for name, edit := range map[string]struct{ purpose, patch, denial string }{
		"another account":           {"account", set(value, `"other"`), ""},
		"another Vault role":        {"init-1", set(value+"/env/4/value", `"other"`), ""},
		"no label":                  {"account", remove(label), ownershipDenial},
		"another namespace's label": {"account", set(label, `"shop"`) + "," + set("/spec/match/namespaces", `["shop"]`), ownershipDenial},
		"every namespace":           {"account", remove("/spec/match/namespaces"), namespaceDenial},
		"two namespaces":            {"marker", set("/spec/match/namespaces/-", `"shop"`), namespaceDenial},
		"a glob":                    {"account", set("/spec/match/namespaces", `["ledger*"]`), namespaceDenial},
		"pods that did not ask":     {"account", remove("/spec/match/labelSelector"), podsDenial},
		"pod updates":               {"account", remove("/spec/applyTo/0/operations"), podsDenial},
		"another kind":              {"marker", remove("/spec/match/kinds"), podsDenial},
		"another location":          {"account", set("/spec/location", `"spec.nodeName"`), fieldsDenial},
		"another annotation":        {"marker", set("/spec/location", `"metadata.labels.team"`), fieldsDenial},
		"another key for a list":    {"env", set("/spec/location", `"spec.containers[image: *].env[name: \"GOOGLE_APPLICATION_CREDENTIALS\"]"`), fieldsDenial},
		"a value from elsewhere":    {"account", set("/spec/parameters/assign", `{"fromMetadata": {"field": "name"}}`), fieldsDenial},
		"a host path":               {"volume", set(value+"/hostPath", `{"path": "/"}`), fieldsDenial},
		"another mount path":        {"mount", set(value+"/mountPath", `"/etc"`), fieldsDenial},
		"another image":             {"init-1", set(value+"/image", `"example.com/other"`), fieldsDenial},
		"another command":           {"init-2", set(value+"/command", `["sh"]`), fieldsDenial},
		"a privileged container":    {"init-1", set(value+"/securityContext/privileged", "true"), fieldsDenial},
		"one more variable":         {"init-1", set(value+"/env/-", `{"name": "LD_PRELOAD", "value": "x"}`), fieldsDenial},
		"a variable from a Secret":  {"init-1", set(value+"/env/4", `{"name": "INIT_K8S_ROLE", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}`), fieldsDenial},
	} {
		err := account.Patch(t.Context(), findMutator(edit.purpose), client.RawPatch(types.JSONPatchType, []byte("["+edit.patch+"]")))
		if edit.denial != "" {
			err = checkDenial(err, edit.denial)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	createFor := func(name, namespace string) error {
		mutator := &unstructured.Unstructured{Object: map[string]any{"spec": findMutator("account").Object["spec"]}}
		mutator.SetGroupVersionKind(credentials.MutatorKinds[0])
		mutator.SetName(name)
		mutator.SetLabels(map[string]string{credentials.NamespaceLabel: namespace})
		requireNoError(t, unstructured.SetNestedStringSlice(mutator.Object, []string{namespace}, "spec", "match", "namespaces"))
		return account.Create(t.Context(), mutator)
	}
	secret := func(namespace, name string, secretType corev1.SecretType) *corev1.Secret {
		return &corev1.Secret{Type: secretType,
			Namespace: namespace, Name: name,
			Labels:      map[string]string{credentials.NamespaceLabel: namespace},
			Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"}}
	}
	c.Apply(t, foreignMutator)
	for name, err := range map[string]error{
		"a mutator for a tenant":     createFor("tenantgate-app-new", "rival"),
		"a mutator for kube-system":  checkDenial(createFor("tenantgate-app-new", "kube-system"), namespaceDenial),
		"another pack's name":        checkDenial(createFor("tenantgate-pin-pod-new", "rival"), ownershipDenial),
		"deleting another's mutator": checkDenial(account.Delete(t.Context(), testcluster.ParseObjects(t, foreignMutator)[0]), ownershipDenial),
		"a copy for a tenant":        account.Create(t.Context(), secret("rival", "vault-ca", corev1.SecretTypeOpaque)),
		"a Secret of another name":   checkDenial(account.Create(t.Context(), secret("rival", "other", corev1.SecretTypeOpaque)), ownershipDenial),
		"an account's token":         checkDenial(account.Create(t.Context(), secret("rival", "vault-ca", corev1.SecretTypeServiceAccountToken)), "Opaque"),
		"a copy in kube-system":      checkDenial(account.Create(t.Context(), secret("kube-system", "vault-ca", corev1.SecretTypeOpaque)), "Opaque"),
		"deleting a source":          checkDenial(account.Delete(t.Context(), secret(sourceNamespace, "vault-ca", "")), ownershipDenial),
		"listing a tenant's Secrets": checkDenial(account.List(t.Context(), &corev1.SecretList{}, client.InNamespace("shop")), "cannot list"),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
