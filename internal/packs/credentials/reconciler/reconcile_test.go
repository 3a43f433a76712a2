package reconciler

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/packs/credentials"
)

const (
	secretAccess = "{accessType: secret, secretInfo: {name: key}}"
	vaultAccess  = "{accessType: vault, vaultInfo: {serviceAccount: web, path: gcp, roleset: books}}"
	vaultConfig  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: vault, namespace: system}, data: {vault-addr: a, vault-cluster-path: b, gcp-vault-path: c}}"
)

func formatApp(namespace, access string) string {
	return "{apiVersion: appconfigmgr.cft.dev/v1alpha1, kind: AppEnvConfigTemplateV2, metadata: {name: app, namespace: " + namespace + "}, " +
		"spec: {auth: {gcpAccess: " + access + "}, services: [{deploymentApp: web, serviceAccount: web}]}}"
}

// formatSourceSecret returns a source Secret with the base64-encoded key.
func formatSourceSecret(key, grants string) string {
	return "{apiVersion: v1, kind: Secret, type: Opaque, data: {key.json: " + key + "}, " +
		"metadata: {name: key, namespace: system, annotations: {tenantgate.dev/grant-namespaces: '" + grants + "'}}}"
}

// fixture is a reconciler with a fake client.
type fixture struct {
	*testing.T
	kubeClient client.Client
	reconciler *reconciler
	recorder   *events.FakeRecorder
	writes     []string
	// writeError is returned for each write of a Secret.
	writeError error
}

func newFixture(t *testing.T, objects ...string) *fixture {
	t.Helper()
	builder := fake.NewClientBuilder().WithIndex(newObject(credentials.AppKind), sourceSecretIndex, indexBySourceSecret)
	for _, kind := range credentials.MutatorKinds {
		builder.WithIndex(newObject(kind), appNamespaceIndex, indexByAppNamespace)
	}
	kubeClient := builder.Build()
	f := &fixture{T: t, kubeClient: kubeClient, recorder: events.NewFakeRecorder(100)}
	recordWrite := func(verb string, object client.Object, execute func() error) error {
		if _, isSecret := object.(*corev1.Secret); !isSecret {
			f.writes = append(f.writes, verb+" "+strings.Split(object.GetName(), "-")[3])
			return execute()
		}
		f.writes = append(f.writes, verb+" Secret")
		if f.writeError != nil {
			return f.writeError
		}
		return execute()
	}
	f.reconciler = &reconciler{
		settings: credentials.Settings{SystemNamespace: "system", VaultImage: "helper", VaultKeyPeriod: "30m", MaxServices: 20},
		cached:   kubeClient, live: kubeClient, events: controller.Reporter{Recorder: f.recorder},
		kubeClient: interceptor.NewClient(kubeClient, interceptor.Funcs{
			Create: func(ctx context.Context, _ client.WithWatch, object client.Object, options ...client.CreateOption) error {
				return recordWrite("create", object, func() error { return kubeClient.Create(ctx, object, options...) })
			},
			Update: func(ctx context.Context, _ client.WithWatch, object client.Object, options ...client.UpdateOption) error {
				return recordWrite("update", object, func() error { return kubeClient.Update(ctx, object, options...) })
			},
			Patch: func(ctx context.Context, _ client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
				return recordWrite("patch", object, func() error { return kubeClient.Patch(ctx, object, patch, options...) })
			},
			Delete: func(ctx context.Context, _ client.WithWatch, object client.Object, options ...client.DeleteOption) error {
				return recordWrite("delete", object, func() error { return kubeClient.Delete(ctx, object, options...) })
			},
		}),
	}
	for _, object := range objects {
		f.replaceObject(object)
	}
	return f
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) deleteObject(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	f.requireNoError(yaml.Unmarshal([]byte(text), object))
	f.requireNoError(client.IgnoreNotFound(f.kubeClient.Delete(f.Context(), object)))
	return object
}

func (f *fixture) replaceObject(text string) {
	f.requireNoError(f.kubeClient.Create(f.Context(), f.deleteObject(text)))
}

// assertConverges expects writes and Event reasons from one reconcile of namespace, and no write from a second.
func (f *fixture) assertConverges(namespace, writes, reasons string) {
	f.Helper()
	_, err := f.reconciler.Reconcile(f.Context(), namespace)
	f.requireNoError(err)
	f.assertRecorded(writes, reasons)
	_, err = f.reconciler.Reconcile(f.Context(), namespace)
	f.requireNoError(err)
	if len(f.writes) > 0 {
		f.Errorf("a second reconcile wrote %v", f.writes)
	}
	f.drainEventReasons()
}

func (f *fixture) assertRecorded(writes, reasons string) {
	f.Helper()
	slices.Sort(f.writes)
	if diff := cmp.Diff([]string{writes, reasons}, []string{strings.Join(f.writes, ", "), f.drainEventReasons()}); diff != "" {
		f.Error(diff)
	}
	f.writes = nil
}

func (f *fixture) drainEventReasons() string {
	var reasons []string
	for len(f.recorder.Events) > 0 {
		reasons = append(reasons, strings.Fields(<-f.recorder.Events)[1])
	}
	return strings.Join(reasons, ", ")
}

func (f *fixture) assertKey(expected string) {
	f.Helper()
	var secret corev1.Secret
	f.requireNoError(client.IgnoreNotFound(f.kubeClient.Get(f.Context(), client.ObjectKey{Namespace: "shop", Name: "google-cloud-token"}, &secret)))
	if actual := string(secret.Data["key.json"]); actual != expected {
		f.Errorf("the copy holds %q, expected %q", actual, expected)
	}
}

const (
	mutatorCreates = "create account, create env, create marker, create mount, create volume"
	allCreates     = "create Secret, " + mutatorCreates
)

func TestACopyFollowsItsGrantAndItsSource(t *testing.T) {
	f := newFixture(t, formatApp("shop", secretAccess), formatSourceSecret("MQ==", "shopping"))
	f.assertConverges("shop", mutatorCreates, "GrantMissing")
	f.replaceObject(formatSourceSecret("MQ==", "other, shop"))
	f.assertConverges("shop", "create Secret", "SecretCreated")
	f.assertKey("1")
	f.replaceObject(formatSourceSecret("Mg==", "shop"))
	f.assertConverges("shop", "update Secret", "SecretUpdated")
	f.assertKey("2")
	f.deleteObject(formatSourceSecret("Mg==", "shop"))
	f.assertConverges("shop", "delete Secret", "SourceMissing, SecretDeleted")
	f.assertKey("")
}

func TestDeletingAnAppDeletesOnlyItsObjects(t *testing.T) {
	f := newFixture(t, formatApp("shop", secretAccess), formatApp("rival", secretAccess), formatSourceSecret("MQ==", "shop,rival"))
	f.assertConverges("shop", allCreates, "SecretCreated")
	f.assertConverges("rival", allCreates, "SecretCreated")
	f.deleteObject(formatApp("shop", secretAccess))
	f.assertConverges("shop", strings.ReplaceAll(allCreates, "create", "delete"), "")
	f.assertConverges("rival", "", "")
}

func TestMutatorsAreReconciledWithTheApp(t *testing.T) {
	f := newFixture(t, formatApp("shop", secretAccess), formatSourceSecret("MQ==", "shop"))
	f.assertConverges("shop", allCreates, "SecretCreated")

	mutators := newList(credentials.MutatorKinds[1])
	f.requireNoError(f.kubeClient.List(t.Context(), mutators))
	f.requireNoError(unstructured.SetNestedField(mutators.Items[0].Object, "metadata.labels.team", "spec", "location"))
	f.requireNoError(f.kubeClient.Update(t.Context(), &mutators.Items[0]))
	f.assertConverges("shop", "patch marker", "")

	f.replaceObject(formatApp("shop", vaultAccess))
	f.assertConverges("shop", "delete Secret, delete env, delete marker, delete mount, delete volume", "SecretDeleted, SourceMissing, VaultSettingMissing")
	f.replaceObject(vaultConfig)
	f.assertConverges("shop", "create env, create init, create init, create marker, create mount, create volume, create volume, create volume", "SourceMissing")
	f.replaceObject(strings.Replace(vaultConfig, "vault-addr: a", "vault-addr: z", 1))
	f.assertConverges("shop", "patch init, patch init", "SourceMissing")
}

func TestFailedSecretWriteDoesNotBlockMutators(t *testing.T) {
	for reason, writeError := range map[string]error{
		"WriteFailed": apierrors.NewForbidden(schema.GroupResource{}, "copy", errors.New("quota")),
		"":            apierrors.NewAlreadyExists(schema.GroupResource{}, "copy"),
	} {
		f := newFixture(t, formatApp("shop", secretAccess), formatSourceSecret("MQ==", "shop"))
		f.writeError = writeError
		if result, err := f.reconciler.Reconcile(t.Context(), "shop"); (err != nil) != (reason != "") || (result.RequeueAfter > 0) != (reason == "") {
			t.Errorf("%v gave %+v and %v", writeError, result, err)
		}
		f.assertRecorded(allCreates, reason)
		f.writeError = nil
		f.assertConverges("shop", "create Secret", "SecretCreated")
	}
}

func TestNothingIsWrittenInTheSystemNamespace(t *testing.T) {
	newFixture(t, formatApp("system", secretAccess), formatSourceSecret("MQ==", "system")).assertConverges("system", "", "ProtectedNamespace")
}

func TestSourceSecretEnqueuesOnlyItsApps(t *testing.T) {
	f := newFixture(t, formatApp("shop", secretAccess), formatApp("ledger", vaultAccess))
	for name, expected := range map[string][]string{"key": {"shop"}, "vault-ca": {"ledger"}, "other": {}} {
		if diff := cmp.Diff(expected, f.reconciler.listAppNamespaces(t.Context(), client.MatchingFields{sourceSecretIndex: name})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
