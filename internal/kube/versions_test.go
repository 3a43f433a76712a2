package kube_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestKubernetesVersionMatchesLinkedModule(t *testing.T) {
	linked := testutil.RunGo(t, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if !strings.HasPrefix(linked, "v"+kube.KubernetesVersion().String()+".") {
		t.Errorf("simulated %s, but linked %s", kube.KubernetesVersion(), linked)
	}
}

func TestFindUnservedReason(t *testing.T) {
	for name, expected := range map[string]string{
		"v1 Pod":                                     "",
		"v1 PodExecOptions":                          "",
		"autoscaling/v1 Scale":                       "",
		"policy/v1 Eviction":                         "",
		"authentication.k8s.io/v1 TokenRequest":      "",
		"apiregistration.k8s.io/v1 APIService":       "",
		"resource.k8s.io/v1beta2 DeviceClass":        "",
		"gateway.networking.k8s.io/v9 Gateway":       "",
		"constraints.gatekeeper.sh/v1beta1 K8sOwner": "",
		"v2 Pod":                                      "no API server serves Pod in v2; use v1",
		"networking.k8s.io/v1 Ingres":                 "no API server serves Ingres in networking.k8s.io/v1",
		"app/v1beta1 Deployment":                      "in app/v1beta1; use apps/v1",
		"extensions/v1beta1 Ingress":                  "since 1.22; use networking.k8s.io/v1",
		"batch/v1beta1 CronJob":                       "since 1.25; use batch/v1",
		"policy/v1beta1 PodSecurityPolicy":            "since 1.25",
		"rbac.authorization.k8s.io/v1alpha1 Role":     "use rbac.authorization.k8s.io/v1",
		"constraints.gatekeeper.sh/v1 K8sOwner":       "use constraints.gatekeeper.sh/v1beta1",
		"mutations.gatekeeper.sh/v1 AssignImage":      "use mutations.gatekeeper.sh/v1alpha1",
		"autoscaling/v2beta2 HorizontalPodAutoscaler": "use autoscaling/v2",
	} {
		apiVersion, kind, _ := strings.Cut(name, " ")
		reason := kube.FindUnservedReason(schema.FromAPIVersionAndKind(apiVersion, kind))
		if !strings.HasSuffix(reason, expected) || (reason == "") != (expected == "") {
			t.Errorf("%s: got %q, expected the suffix %q", name, reason, expected)
		}
	}
}
