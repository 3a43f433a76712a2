package simulator_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestJobLabelsAndSelectorMatchItsUID(t *testing.T) {
	sim := must(new(simulator.Loader).Load(simulator.Options{Server: true}))
	for name, test := range map[string]struct {
		metadata string
		isUpdate bool
	}{
		"name":         {metadata: "name: crawl"},
		"generateName": {metadata: "generateName: crawl-"},
		"explicit uid": {metadata: "name: crawl, uid: explicit"},
		"update":       {metadata: "name: crawl", isUpdate: true},
	} {
		t.Run(name, func(t *testing.T) {
			object := testutil.ParseObjects(t, `{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, `+test.metadata+`},
  spec: {template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`)[0]
			request := must(admission.NewRequest(admission.Webhook, object))
			if test.isUpdate {
				request.Header.Operation, request.OldObject = "UPDATE", object
			}
			verdict := must(sim.Admit(t.Context(), request))
			if text := manifest.FormatJSON(verdict.Stored.Object); !verdict.Allowed() || strings.Contains(text, apiserver.PlaceholderUID) {
				t.Fatalf("expected an admitted Job without PlaceholderUID, got %v and %s", verdict.Violations, text)
			}
			var job batchv1.Job
			must(0, verdict.Stored.DecodeInto(&job))
			pod := sim.BuildPod(verdict.Stored)
			for field, actual := range map[string]string{
				"selector":              job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel],
				"template label":        job.Spec.Template.Labels[batchv1.ControllerUidLabel],
				"legacy template label": job.Spec.Template.Labels["controller-uid"],
				"Pod label":             pod.GetLabels()[batchv1.ControllerUidLabel],
				"Pod owner":             string(pod.GetOwnerReferences()[0].UID),
			} {
				if actual == "" || actual != string(job.UID) {
					t.Errorf("%s: got %q, expected %q", field, actual, job.UID)
				}
			}
			if object.GetUID() == "" && !apiserver.HasSimulatedOwner(pod) {
				t.Error("HasSimulatedOwner is false for the Job's Pod")
			}
		})
	}
}
