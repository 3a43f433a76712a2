// Package fakecluster is an in-memory cluster for tests of the installer, status and the reconciler.
package fakecluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/packs/live"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
	"github.com/tenantgate/tenantgate/internal/result"
)

// gatekeeperObjects are the parts of a Gatekeeper installation that install and status read.
const gatekeeperObjects = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: assign.mutations.gatekeeper.sh}
spec:
  versions:
    - name: v1
      schema: {openAPIV3Schema: {properties: {spec: {properties: {applyTo: {items: {properties: {operations: {type: array}}}}}}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mutating, labels: {gatekeeper.sh/system: "yes"}}
webhooks:
  - {name: mutation, clientConfig: {url: "https://gatekeeper/v1/mutate"}, ` + MatchAll + `}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validating, labels: {gatekeeper.sh/system: "yes"}}
webhooks:
  - {name: validation, clientConfig: {url: "https://gatekeeper/v1/admit"}, ` + MatchAll + `}
`

// MatchAll is the selectors and rules of a webhook that matches every request.
const MatchAll = `namespaceSelector: {}, objectSelector: {}, rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]`

// APIServer is an in-memory API server. The simulator acts as its Gatekeeper, and loads each policy immediately.
type APIServer struct {
	client.Client // nil, so that an unimplemented method panics
	T             *testing.T
	Catalog       pack.Catalog
	// AfterWrite runs after each write. Its error simulates a crash.
	AfterWrite func(*manifest.Object) error
	Unserved   []schema.GroupVersionKind
	// Resources is the result of discovery.
	Resources []*metav1.APIResourceList

	lock    sync.Mutex
	Objects cluster.Installed
}

var (
	loader simulator.Loader
	// templates preserves pointer identity, which is the key of the loader's compilation cache.
	templates sync.Map
)

// New returns a cluster with Gatekeeper and the YAML objects.
func New(t *testing.T, objects string) *APIServer {
	t.Helper()
	s := &APIServer{T: t, Catalog: packs.Catalog(), Objects: cluster.Installed{}}
	s.Add(gatekeeperObjects + "---\n" + objects)
	return s
}

// Parse decodes the YAML objects in text.
func (s *APIServer) Parse(text string) []*manifest.Object {
	documents, err := manifest.Parse("test", []byte(text), manifest.Kubectl)
	s.RequireNoError(err)
	objects := make([]*manifest.Object, len(documents))
	for i, document := range documents {
		objects[i], err = document.Object()
		s.RequireNoError(err)
	}
	return objects
}

// RequireNoError stops the test unless err is nil.
func (s *APIServer) RequireNoError(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Add stores the objects in text, or merges each into the stored object with its identity.
func (s *APIServer) Add(text string) {
	for _, object := range s.Parse(text) {
		if s.Objects.Find(object) == nil {
			s.Objects[cluster.GetIdentity(object)] = object
			continue
		}
		patch, err := object.MarshalJSON()
		s.RequireNoError(err)
		s.RequireNoError(s.Patch(s.T.Context(), object, client.RawPatch("", patch)))
	}
}

// Find returns the object whose cluster.FormatName is name, or nil.
func (s *APIServer) Find(name string) *manifest.Object {
	for _, object := range s.Objects {
		if cluster.FormatName(object) == name {
			return object
		}
	}
	return nil
}

// Remove deletes the object whose cluster.FormatName is name.
func (s *APIServer) Remove(name string) { delete(s.Objects, cluster.GetIdentity(s.Find(name))) }

// NewClient returns a client of this cluster.
func (s *APIServer) NewClient() *cluster.Client {
	return &cluster.Client{Kube: s, Discovery: fakeDiscovery{resources: s.Resources}, Progress: func(string) {}}
}

// NewInstaller returns an installer with the built-in extensions.
func (s *APIServer) NewInstaller() *install.Installer {
	return &install.Installer{Client: s.NewClient(), Catalog: s.Catalog, Extensions: live.Extensions}
}

// NewRequest returns a request with the settings in text, or without settings if text is "".
func (s *APIServer) NewRequest(text string) (request pack.Request) {
	if text != "" {
		documents, err := manifest.Parse("settings", []byte(text), manifest.Kubectl)
		s.RequireNoError(err)
		request.File, err = s.Catalog.ParseSettings(documents[0])
		s.RequireNoError(err)
	}
	return request
}

// PlanInstall returns the plan for request.
func (s *APIServer) PlanInstall(request pack.Request) *install.Plan {
	s.T.Helper()
	plan, err := s.NewInstaller().PlanInstall(s.T.Context(), request)
	s.RequireNoError(err)
	return plan
}

// Install plans and executes an install of settings, and ignores blockers.
func (s *APIServer) Install(settings string) {
	s.T.Helper()
	s.RequireNoError(s.NewInstaller().Execute(s.T.Context(), s.PlanInstall(s.NewRequest(settings))))
}

// ReadStatus inspects the cluster with the built-in checks.
func (s *APIServer) ReadStatus() *result.Status {
	s.T.Helper()
	found, err := status.Inspect(s.T.Context(), s.NewClient(), s.Catalog, pack.Request{}, live.Checks)
	s.RequireNoError(err)
	return found
}

// ExpectFindings fails the test unless findings match the expected prefixes, in order.
func (s *APIServer) ExpectFindings(description string, findings []result.Finding, expected ...string) {
	s.T.Helper()
	if !slices.EqualFunc(findings, expected, func(actual result.Finding, start string) bool { return strings.HasPrefix(actual.Error(), start) }) {
		s.T.Errorf("%s: got %q, expected %q", description, findings, expected)
	}
}

// RESTMapper implements client.Client.
func (s *APIServer) RESTMapper() meta.RESTMapper {
	rollout := cluster.NewKind("argoproj.io/v1alpha1", "Rollout")
	runnerSet := cluster.NewKind("actions.github.com/v1alpha1", "AutoscalingRunnerSet")
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{
		{Version: "v1"}, {Group: "apps", Version: "v1"}, {Group: "batch", Version: "v1"},
		rollout.GroupVersion(), runnerSet.GroupVersion(),
	})
	mapper.Add(runnerSet, meta.RESTScopeNamespace)
	mapper.Add(rollout, meta.RESTScopeNamespace)
	for _, kind := range kube.BuiltInKinds {
		if kind.Namespaced {
			mapper.Add(schema.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}, meta.RESTScopeNamespace)
		}
	}
	for _, kind := range s.Catalog.Kinds() {
		if kind.Group == "admissionregistration.k8s.io" && !slices.Contains(s.Unserved, kind) {
			mapper.Add(kind, meta.RESTScopeRoot)
		}
	}
	return mapper
}

type fakeDiscovery struct {
	discovery.DiscoveryInterface
	resources []*metav1.APIResourceList
}

func (d fakeDiscovery) ServerPreferredResources() ([]*metav1.APIResourceList, error) {
	return d.resources, nil
}

func convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func toObject(from any) (*manifest.Object, error) {
	object := manifest.New(nil)
	return object, convert(from, &object.Unstructured)
}

func getIdentity(object client.Object, key client.ObjectKey) cluster.Identity {
	kind, _ := apiutil.GVKForObject(object, scheme.Scheme)
	return cluster.Identity{GroupKind: kind.GroupKind(), Namespace: key.Namespace, Name: key.Name}
}

// List implements client.Client.
func (s *APIServer) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	kind, err := apiutil.GVKForObject(list, scheme.Scheme)
	listOptions := (&client.ListOptions{LabelSelector: labels.Everything(), FieldSelector: fields.Everything()}).ApplyOptions(options)
	items := []any{}
	for _, object := range s.Objects.Select(func(object *manifest.Object) bool {
		return object.Is(kind.Group, strings.TrimSuffix(kind.Kind, "List"))
	}) {
		if listOptions.LabelSelector.Matches(labels.Set(object.GetLabels())) && listOptions.FieldSelector.Matches(fields.Set{"metadata.name": object.GetName()}) &&
			(listOptions.Namespace == "" || listOptions.Namespace == object.GetNamespace()) {
			items = append(items, object.Object)
		}
	}
	return errors.Join(err, convert(map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "items": items}, list))
}

// Get implements client.Client.
func (s *APIServer) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.SetResourceVersion("1")
	object := s.Objects[getIdentity(into, key)]
	if object == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return convert(object.Object, into)
}

func (s *APIServer) write(id cluster.Identity, object *manifest.Object) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	written := cmp.Or(object, s.Objects[id])
	s.Objects[id] = object
	if object == nil {
		delete(s.Objects, id)
	}
	if s.AfterWrite == nil || written == nil || written.GetName() == gatekeeper.ProbeName {
		return nil
	}
	return s.AfterWrite(written)
}

// Patch implements client.Client.
func (s *APIServer) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	id := getIdentity(object, client.ObjectKeyFromObject(object))
	s.lock.Lock()
	before, _ := s.Objects[id].MarshalJSON()
	s.lock.Unlock()
	changes, _ := patch.Data(object)
	after, err := jsonpatch.MergePatch(before, changes)
	if err != nil {
		return err
	}
	patched, err := toObject(json.RawMessage(after))
	return errors.Join(err, s.write(id, patched))
}

// Delete implements client.Client.
func (s *APIServer) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	return s.write(getIdentity(object, client.ObjectKeyFromObject(object)), nil)
}

const healthyStatus = `{"created": true, "byPod": [{"id": "pod", "operations": ["webhook"]}], "availableReplicas": 1, "conditions": [{"type": "Established", "status": "True"}]}`

// Apply implements client.Client.
func (s *APIServer) Apply(ctx context.Context, applied runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	object, err := toObject(applied)
	if err != nil {
		return err
	}
	object.Object["status"] = json.RawMessage(healthyStatus)
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "tenantgate"}})
	if object, err = toObject(object.Object); err != nil {
		return err
	}
	if cluster.HasKind(object, cluster.TemplateKind) {
		known, _ := templates.LoadOrStore(object.GetName(), object)
		object = known.(*manifest.Object)
	}
	if object.GetKind() == "Deployment" && object.GetName() == placement.Provider {
		provider := manifest.New(map[string]any{})
		provider.SetGroupVersionKind(cluster.ProviderKind)
		provider.SetName(placement.Provider)
		provider.SetLabels(pack.BuildLabels(placement.Pack))
		err = s.Apply(ctx, client.ApplyConfigurationFromUnstructured(&provider.Unstructured))
	}
	return errors.Join(err, s.write(cluster.GetIdentity(object), object))
}

// Create runs admission as a dry run.
func (s *APIServer) Create(_ context.Context, typed client.Object, _ ...client.CreateOption) error {
	if probe := s.Find("ValidatingAdmissionPolicy " + gatekeeper.ProbeName); probe != nil {
		return fmt.Errorf("%v", probe.Object["spec"])
	}
	kind, _ := apiutil.GVKForObject(typed, scheme.Scheme)
	typed.GetObjectKind().SetGroupVersionKind(kind)
	object, err := manifest.FromTyped(typed)
	if err == nil {
		_, err = s.Admit(object)
	}
	return err
}

// Admit returns object after mutation, or an error if it is denied.
func (s *APIServer) Admit(object *manifest.Object) (*manifest.Object, error) {
	pools := func(keys []string) externaldata.Response {
		if s.Find("Deployment tenantgate-system/tenantgate-pools") == nil {
			return externaldata.Response{SystemError: placement.Provider + " is not running"}
		}
		return placement.GetSettings(s.Catalog.DefaultSettings()).NewOfflineProvider(s.Objects.All())(keys)
	}
	offline, err := loader.Load(simulator.Options{
		Objects: s.Objects.Select(func(object *manifest.Object) bool { return !cluster.IsPolicy(object) }),
		Library: func([]*manifest.Object) (simulator.Library, error) {
			policies := s.Objects.Select(func(object *manifest.Object) bool { return cluster.IsPolicy(object) && pack.GetPackName(object) != "" })
			return simulator.Library{Policies: policies, Providers: map[string]admission.Provider{placement.Provider: pools}}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	request, err := admission.NewRequest(admission.Webhook, object)
	if err != nil {
		return nil, err
	}
	verdict, err := offline.Admit(s.T.Context(), request)
	if err != nil {
		return nil, err
	}
	if !verdict.Allowed() {
		return nil, fmt.Errorf("%v", verdict.Violations)
	}
	return verdict.Object, nil
}

// Tenant is a namespace and a node in pool-a, under both default and custom labels.
const Tenant = `
apiVersion: v1
kind: Namespace
metadata:
  name: tenant-a
  labels: {actions-gateway.github.com/tenant: "true", actions-gateway.com/node-pool: pool-a, example.com/pool: pool-a}
---
apiVersion: v1
kind: Node
metadata: {name: node-a, labels: {cloud.google.com/gke-nodepool: pool-a, eks.amazonaws.com/nodegroup: pool-a, agentpool: pool-a, kubernetes.azure.com/agentpool: pool-a}}
spec: {taints: [{key: tenantgate.dev/pool, effect: NoSchedule}]}
---
`

// FormatWorkload returns a workload in tenant-a as YAML, with podFields in its pod spec.
func FormatWorkload(kind, name, podFields string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {namespace: tenant-a, name: %s}, spec: {selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: app}], %s}}}}`+"\n---\n", kind, name, podFields)
}
