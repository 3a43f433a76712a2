package rollout

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// checkDryRunPod creates a pod as a dry run, which detects a Gatekeeper or provider that is ready but unreachable.
func (t *topology) checkDryRunPod(ctx context.Context, in *status.Inspection) {
	const attempts = 3
	namespaces := cluster.Filter(t.pinned, func(namespace *manifest.Object) bool { return namespace.GetDeletionTimestamp() == nil })
	if len(namespaces) == 0 {
		return
	}
	var pinErr, otherErr error
	for i := range attempts {
		pod := newRestrictedPod(namespaces[i*len(namespaces)/attempts].GetName())
		switch err := in.Client.Kube.Create(ctx, pod, client.DryRunAll); {
		case err == nil:
			return
		case strings.Contains(err.Error(), "tenantgate-node-pool-pin") || strings.Contains(err.Error(), placement.Provider):
			pinErr = fmt.Errorf("%s: %w", pod.Namespace, err)
		default:
			otherErr = err
		}
	}
	if pinErr != nil {
		in.AddProblem("Gatekeeper", fmt.Sprintf("It does not inject placement. A minimal pod was denied in %v", pinErr),
			"Check that the API server can reach its pods and trusts their certificate, and read their logs.")
	} else {
		in.AddNote("Gatekeeper", fmt.Sprintf("No dry run of a pod could confirm that it responds: %v", otherErr), "")
	}
}

// newRestrictedPod returns a pod that satisfies the restricted Pod Security level.
func newRestrictedPod(namespace string) *corev1.Pod {
	return &corev1.Pod{
		Namespace: namespace, GenerateName: gatekeeper.ProbeName,
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: gatekeeper.ProbeName, Image: gatekeeper.ProbeName,
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot:             new(true),
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}}},
	}
}
