package simulator_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/util"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/testutil"
	"github.com/tenantgate/tenantgate/internal/testutil/sample"
)

func TestMain(m *testing.M) {
	logf.SetLogger(logr.Discard())
	m.Run()
}

const tenantCount = 6

func newNamespaces(t *testing.T) []*manifest.Object {
	t.Helper()
	namespaces := sample.New(0, tenantCount, 3).Namespaces()
	delete(namespaces[4].Labels, sample.PoolLabel)
	delete(namespaces[5].Labels, sample.TenantLabel)
	for _, namespace := range namespaces {
		namespace.Annotations = map[string]string{"k8s.t-mobile.com/nodeportRange": "30000-30100"}
	}
	return must(admission.ConvertToStored(testutil.ConvertObjects(t, namespaces...)))
}

func generateObject(t *testing.T, source *sample.Source, kind string, meta metav1.ObjectMeta) *manifest.Object {
	t.Helper()
	pod := source.Pods(1)[0]
	meta.Labels = pod.Labels
	template := corev1.PodTemplateSpec{Labels: pod.Labels, Spec: pod.Spec}
	core, apps := metav1.TypeMeta{APIVersion: "v1", Kind: kind}, metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind}
	return testutil.ConvertObjects(t, map[string]runtime.Object{
		"Pod":        &corev1.Pod{TypeMeta: core, ObjectMeta: meta, Spec: pod.Spec},
		"Deployment": &appsv1.Deployment{TypeMeta: apps, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Template: template}},
		"DaemonSet":  &appsv1.DaemonSet{TypeMeta: apps, ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}},
		"Namespace":  &corev1.Namespace{TypeMeta: core, Name: meta.Name, Labels: pod.Labels},
		"Service": &corev1.Service{TypeMeta: core, ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30050 + source.Int32N(100)}},
		}},
	}[kind])[0]
}

func generateRequest(t *testing.T, source *sample.Source) admission.Request {
	t.Helper()
	kind := sample.OneOf(source, "Pod", "Pod", "Pod", "Pod", "Deployment", "DaemonSet", "Service", "Namespace")
	samplePod := source.Pods(1)[0]
	meta := metav1.ObjectMeta{Name: samplePod.Name, Namespace: samplePod.Namespace}
	request := admission.Request{Object: generateObject(t, source, kind, meta), SkipMutation: source.Chance(20)}
	request.Header.UserInfo.Username = sample.OneOf(source, "admin", "tenant")
	request.Header.Operation = sample.OneOf(source, admissionv1.Create, admissionv1.Create, admissionv1.Update, admissionv1.Delete, "")
	switch request.Header.Operation {
	case admissionv1.Update:
		request.OldObject = sample.OneOf(source, request.Object, generateObject(t, source, kind, meta))
	case admissionv1.Delete:
		request.Object, request.OldObject = nil, request.Object
	case "":
		request = admission.Request{Point: admission.Audit, Object: request.Object}
	default:
	}
	return request
}

// compareWithUpstream expects the same result as upstream Gatekeeper for requestCount random requests. It returns the number
// of violations and patches that were compared.
func compareWithUpstream(t *testing.T, policies []*manifest.Object, requestCount int) (violationCount, patchCount int) {
	t.Helper()
	source := sample.New(1, tenantCount, 3)
	inventory := slices.Concat(newNamespaces(t), testutil.ConvertObjects(t, source.Pods(5)...))
	upstream, upstreamErr := newUpstream(t, policies, inventory)
	sim, err := new(simulator.Loader).Load(simulator.Options{Policies: policies, Objects: inventory})
	if (err == nil) != (upstreamErr == nil) {
		t.Fatalf("load: got the error %v, and upstream got %v", err, upstreamErr)
	}
	for i := 0; err == nil && i < requestCount; i++ {
		request := generateRequest(t, source)
		request.Explain = i%2 == 0
		before := manifest.FormatJSON(request.Subject().Object)
		verdict := must(sim.Admit(t.Context(), request))
		actual := summarizeVerdict(verdict)
		if diff := cmp.Diff(upstream.admit(t.Context(), request), actual); diff != "" {
			t.Fatalf("%s of %s (-upstream +actual):\n%s", request.Header.Operation, before, diff)
		}
		if manifest.FormatJSON(request.Subject().Object) != before {
			t.Fatalf("the request's object was changed: %s", before)
		}
		violationCount += len(actual.Violations)
		if len(verdict.Patch) > 0 {
			patchCount++
			patch := must(jsonpatch.DecodePatch([]byte(manifest.FormatJSON(verdict.Patch))))
			if !jsonpatch.Equal(must(patch.Apply([]byte(before))), []byte(actual.Object)) {
				t.Fatalf("%v does not turn %s into %s", verdict.Patch, before, actual.Object)
			}
		}
	}
	return violationCount, patchCount
}

func TestMatchesUpstreamOnBuiltInLibrary(t *testing.T) {
	t.Parallel()
	library := must(pack.Build(packs.Catalog().DefaultSettings(), newNamespaces(t)))
	if violationCount, patchCount := compareWithUpstream(t, library.Objects(), 1000); violationCount < 100 || patchCount < 100 {
		t.Errorf("only %d violations and %d patches", violationCount, patchCount)
	}
}

func TestMatchesUpstreamOnEveryPolicyKind(t *testing.T) {
	t.Parallel()
	policies := must(manifest.Read([]string{"testdata/every-kind.yaml"}, nil)).Objects
	if violationCount, patchCount := compareWithUpstream(t, policies, 1000); violationCount < 1000 || patchCount < 100 {
		t.Errorf("only %d violations and %d patches", violationCount, patchCount)
	}
}

// Each template in the Gatekeeper module is tested with up to four of its constraints, each with and without spec.match.
func TestMatchesUpstreamOnUpstreamTemplates(t *testing.T) {
	t.Parallel()
	var upstreamObjects []*manifest.Object
	for _, directory := range []string{"test", "demo", "example"} {
		must(0, filepath.WalkDir(testutil.GatekeeperPath(t, directory), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".yaml") {
				input, _ := manifest.Read([]string{path}, nil) // Some files are intentionally invalid.
				upstreamObjects = append(upstreamObjects, input.Objects...)
			}
			return err
		}))
	}
	seen, violationCountByIsCEL := map[string]bool{}, map[bool]int{}
	for _, template := range upstreamObjects {
		spec := manifest.FormatJSON(template.Object["spec"])
		// Upstream needs a server for external data.
		if template.GetKind() != "ConstraintTemplate" || seen[spec] || strings.Contains(spec, "external_data") {
			continue
		}
		seen[spec] = true
		pairCount := 0
		for _, constraint := range upstreamObjects {
			if !strings.EqualFold(constraint.GetKind(), template.GetName()) || !usesKnownAction(constraint) {
				continue
			}
			pairCount++
			if pairCount > 4 {
				break
			}
			unscoped := manifest.New(constraint.DeepCopy().Object)
			unscoped.SetName("everywhere")
			if spec, ok := unscoped.Object["spec"].(map[string]any); ok {
				delete(spec, "match")
			}
			t.Run(filepath.Base(template.Origin.File)+"+"+filepath.Base(constraint.Origin.File), func(t *testing.T) {
				violationCount, _ := compareWithUpstream(t, []*manifest.Object{template, constraint, unscoped}, 15)
				violationCountByIsCEL[strings.Contains(spec, "K8sNativeValidation")] += violationCount
			})
		}
	}
	t.Logf("%d templates; %d violations from Rego and %d from CEL", len(seen), violationCountByIsCEL[false], violationCountByIsCEL[true])
	if violationCountByIsCEL[false] < 100 || violationCountByIsCEL[true] < 100 {
		t.Error("too few violations to compare")
	}
}

// The webhook and the simulator reject an unknown action, but the upstream client does not validate it.
func usesKnownAction(constraint *manifest.Object) bool {
	return util.ValidateEnforcementAction(must(util.GetEnforcementAction(constraint.Object)), constraint.Object) == nil
}
