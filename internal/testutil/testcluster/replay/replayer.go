package replay

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/suite/table"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// replayer loads one test environment after another into a cluster.
type replayer struct {
	*testcluster.Cluster
	// unchecked bypasses admission, to store objects that the policies would deny.
	unchecked client.Client

	environment *table.Environment
	stored      map[string]*manifest.Object
	installed   *pack.Library
	// fallbacks maps each installed fallback policy to whether it is equivalent to its Rego.
	fallbacks map[string]bool
	// isBroken makes later cases fail immediately after a setup failure.
	isBroken bool
}

func newReplayer(t *testing.T, c *testcluster.Cluster) *replayer {
	t.Helper()
	s := &replayer{Cluster: c, unchecked: c.NewUserClient(t, "replay", append([]string{"system:masters"}, noAdmission...)...), stored: map[string]*manifest.Object{}}
	s.addWebhookBypass(t)
	return s
}

func (s *replayer) loadEnvironment(t *testing.T, environment *table.Environment) {
	t.Helper()
	if environment == s.environment {
		return
	}
	if s.isBroken {
		t.Fatal("the setup of an earlier case failed")
	}
	s.environment = nil
	desired := map[string]*manifest.Object{}
	for _, object := range environment.Inventory {
		desired[cluster.FormatName(object)] = object
	}
	for name, object := range s.stored {
		if desired[name] == nil {
			s.remove(t, object)
			delete(s.stored, name)
		}
	}
	for _, namespaces := range []bool{true, false} {
		for name, object := range desired {
			if object.Is("", "Namespace") == namespaces && (s.stored[name] == nil || !reflect.DeepEqual(s.stored[name].Object, object.Object)) {
				delete(s.stored, name)
				s.store(t, object)
				s.stored[name] = object
			}
		}
	}
	s.isBroken = true
	s.install(t, environment)
	s.WaitForSync(t)
	s.environment, s.isBroken = environment, false
}

func (s *replayer) install(t *testing.T, environment *table.Environment) {
	t.Helper()
	library, err := pack.Build(environment.Settings, environment.Inventory)
	requireNoError(t, err)
	if s.installed != nil && reflect.DeepEqual(library.Objects(), s.installed.Objects()) {
		return
	}
	s.installed = nil
	settings, err := environment.Settings.FormatYAML()
	requireNoError(t, err)
	if !strings.Contains(string(settings), "\nserve:") {
		settings = append(settings, "serve: {image: tenantgate, controllers: []}"...)
	}
	s.Install(t, string(settings), "--force")
	s.addFallbackBypass(t)
	s.installed = library
}

// store writes object with its status and deletion state. It skips the case if object is invalid.
func (s *replayer) store(t *testing.T, object *manifest.Object) {
	t.Helper()
	if namespace := object.GetNamespace(); namespace != "" {
		s.ensureNamespace(t, namespace)
	}
	live := stripServerFields(object)
	err := s.unchecked.Create(t.Context(), live)
	switch {
	case apierrors.IsAlreadyExists(err) && object.Is("", "Namespace"):
		err = s.unchecked.Update(t.Context(), live)
	case apierrors.IsAlreadyExists(err):
		s.remove(t, object)
		err = s.unchecked.Create(t.Context(), live)
	}
	skipIfInvalid(t, err)
	requireNoError(t, err)
	if status := object.Object["status"]; status != nil {
		live.Object["status"] = status
		requireNoError(t, client.IgnoreNotFound(s.unchecked.Status().Update(t.Context(), live)))
	}
	if object.GetDeletionTimestamp() != nil {
		requireNoError(t, s.unchecked.Delete(t.Context(), live))
	}
}

// ensureNamespace creates a Namespace that the table omits because no verdict depends on it.
func (s *replayer) ensureNamespace(t *testing.T, name string) {
	t.Helper()
	namespace := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}})
	requireNoError(t, client.IgnoreAlreadyExists(s.unchecked.Create(t.Context(), stripServerFields(namespace))))
}

// remove deletes object without waiting for finalizers. It only clears the metadata of a Namespace, which cannot be
// recreated until a controller has emptied it.
func (s *replayer) remove(t *testing.T, object *manifest.Object) {
	t.Helper()
	live := stripServerFields(object)
	if object.Is("", "Namespace") {
		bare := &corev1.Namespace{}
		bare.Name = object.GetName()
		requireNoError(t, s.unchecked.Update(t.Context(), bare))
		return
	}
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	requireNoError(t, client.IgnoreNotFound(s.unchecked.Patch(t.Context(), live, noFinalizers)))
	requireNoError(t, client.IgnoreNotFound(s.unchecked.Delete(t.Context(), live, client.GracePeriodSeconds(0), client.PropagationPolicy("Background"))))
}

// stripServerFields returns a copy of object without the fields that only the server sets.
func stripServerFields(object *manifest.Object) *unstructured.Unstructured {
	copied := object.DeepCopy()
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", field)
	}
	return copied
}

// skipIfInvalid skips the test if err comes from Kubernetes' validation, which precedes the policies.
func skipIfInvalid(t *testing.T, err error) {
	t.Helper()
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		t.Skipf("Kubernetes itself denies it: %v", err)
	}
}
