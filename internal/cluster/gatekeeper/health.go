package gatekeeper

import (
	"context"
	"fmt"
	"slices"
	"strings"

	statusv1beta1 "github.com/open-policy-agent/gatekeeper/v3/apis/status/v1beta1"

	"github.com/tenantgate/tenantgate/internal/cluster"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// objectStatus is the union of the status fields that GetHealth reads.
type objectStatus struct {
	ByPod   []podStatus `json:"byPod"`
	Created bool        `json:"created"`

	ObservedGeneration int64 `json:"observedGeneration"`
	Replicas           int64 `json:"replicas"`
	UpdatedReplicas    int64 `json:"updatedReplicas"`
	AvailableReplicas  int64 `json:"availableReplicas"`
}

// podStatus is the status that one Gatekeeper pod reports for an object.
type podStatus struct {
	ID                 string   `json:"id"`
	Operations         []string `json:"operations"`
	ObservedGeneration int64    `json:"observedGeneration"`
	Errors             []struct {
		Message string `json:"message"`
	} `json:"errors"`
}

// Health explains why an object is not enforced. It is the zero value for an enforced object.
type Health struct {
	Reason string
	// HasError distinguishes an error from a delay.
	HasError bool
}

func hasHealthStatus(object *manifest.Object) bool {
	return cluster.IsMutator(object) || cluster.IsConstraint(object) || cluster.HasKind(object, cluster.TemplateKind) ||
		cluster.HasKind(object, cluster.ProviderKind) || cluster.HasKind(object, cluster.DeploymentKind) ||
		cluster.HasKind(object, cluster.CRDKind)
}

// GetHealth derives the Health of object from its status.
func GetHealth(object *manifest.Object, gatekeeper State) Health {
	if !hasHealthStatus(object) {
		return Health{}
	}
	var status objectStatus
	fields, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		return Health{"its status cannot be read: " + err.Error(), true}
	}
	switch {
	case cluster.HasKind(object, cluster.CRDKind):
		if !cluster.HasCondition(object, "Established") {
			return Health{Reason: "it is not established"}
		}
	case cluster.HasKind(object, cluster.DeploymentKind):
		if status.ObservedGeneration < object.GetGeneration() || status.Replicas > status.UpdatedReplicas || status.AvailableReplicas == 0 {
			return Health{Reason: fmt.Sprintf("of its %d pods, %d are up to date and %d available", status.Replicas,
				status.UpdatedReplicas, status.AvailableReplicas)}
		}
	default:
		minGeneration := object.GetGeneration()
		if cluster.HasKind(object, cluster.ProviderKind) {
			// A relabel increments its generation to invalidate Gatekeeper's cache. The previous one still works.
			minGeneration = 0
		}
		if loaded := status.checkPods(gatekeeper, minGeneration); loaded.Reason != "" {
			return loaded
		}
		if cluster.HasKind(object, cluster.TemplateKind) && !status.Created {
			return Health{Reason: "Gatekeeper has not created its CRD"}
		}
	}
	return Health{}
}

// checkPods requires every ready webhook pod to have loaded minGeneration without errors.
func (s objectStatus) checkPods(gatekeeper State, minGeneration int64) Health {
	var loaded []string
	for _, pod := range s.ByPod {
		isWebhook := slices.ContainsFunc(pod.Operations, func(operation string) bool { return strings.HasSuffix(operation, "webhook") })
		if pod.ObservedGeneration < minGeneration || !isWebhook || !gatekeeper.isServing(pod.ID) {
			continue
		}
		if len(pod.Errors) > 0 {
			return Health{fmt.Sprintf("Gatekeeper reports %q", pod.Errors[0].Message), true}
		}
		loaded = append(loaded, pod.ID)
	}
	switch {
	case gatekeeper.LacksStatusPod && len(loaded) < max(1, len(gatekeeper.Ready)):
		return Health{Reason: "Gatekeeper has no ready audit pod (Deployment " + gatekeeper.Namespace + "/gatekeeper-audit), which alone reports what is loaded"}
	case len(loaded) == 0:
		return Health{Reason: "no Gatekeeper pod has loaded it, or the audit pod has not reported so"}
	case len(loaded) < len(gatekeeper.Ready):
		return Health{Reason: fmt.Sprintf("%d of %d Gatekeeper pods have loaded it", len(loaded), len(gatekeeper.Ready))}
	}
	return Health{}
}

// WaitUntilEnforced waits until every object exists and is healthy. It fails immediately if a mutator reports an error.
func WaitUntilEnforced(ctx context.Context, c *cluster.Client, objects []*manifest.Object) error {
	pendingObjects := cluster.Filter(objects, hasHealthStatus)
	return c.PollCount(ctx, func() (int, string, error) {
		gatekeeper, err := ReadState(ctx, c)
		if err != nil {
			return 0, "", err
		}
		healthByIdentity, err := readHealth(ctx, c, pendingObjects, gatekeeper)
		if err != nil {
			return 0, "", err
		}
		getHealth := func(object *manifest.Object) Health {
			if health, exists := healthByIdentity[cluster.GetIdentity(object)]; exists {
				return health
			}
			return Health{Reason: "it does not exist yet"}
		}
		pendingObjects = cluster.Filter(pendingObjects, func(object *manifest.Object) bool { return getHealth(object).Reason != "" })
		for _, object := range pendingObjects {
			// A template's error may be transient: Gatekeeper reports one when its pods race to create the CRD.
			if getHealth(object).HasError && cluster.IsMutator(object) {
				return 0, "", fmt.Errorf("%s: %s", cluster.FormatName(object), getHealth(object).Reason)
			}
		}
		if len(pendingObjects) == 0 {
			return 0, "", nil
		}
		return len(pendingObjects), fmt.Sprintf("%d remaining, including %s: %s", len(pendingObjects),
			cluster.FormatName(pendingObjects[0]), getHealth(pendingObjects[0]).Reason), nil
	})
}

func readHealth(ctx context.Context, c *cluster.Client, objects []*manifest.Object, gatekeeper State) (map[cluster.Identity]Health, error) {
	healthByIdentity := map[cluster.Identity]Health{}
	seen := map[schema.GroupVersionKind]bool{}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if seen[kind] {
			continue
		}
		seen[kind] = true
		err := c.ForEachObject(ctx, kind, func(object *manifest.Object) {
			healthByIdentity[cluster.GetIdentity(object)] = GetHealth(object, gatekeeper)
		}, cluster.ManagedSelector)
		if err != nil {
			return nil, err
		}
	}
	return healthByIdentity, nil
}

// WaitUntilUnloaded returns once no Gatekeeper pod still uses these deleted mutators and constraints.
func WaitUntilUnloaded(ctx context.Context, c *cluster.Client, deleted []*manifest.Object) error {
	statusKind, kindLabel, nameLabel := "ConstraintPodStatus", statusv1beta1.ConstraintKindLabel, statusv1beta1.ConstraintNameLabel
	if cluster.IsMutator(deleted[0]) {
		statusKind, kindLabel, nameLabel = "MutatorPodStatus", statusv1beta1.MutatorKindLabel, statusv1beta1.MutatorNameLabel
	}
	deletedKeys := map[[2]string]bool{}
	for _, object := range deleted {
		deletedKeys[[2]string{object.GetKind(), object.GetName()}] = true
	}
	return c.PollCount(ctx, func() (int, string, error) {
		gatekeeper, err := ReadState(ctx, c)
		if err != nil {
			return 0, "", err
		}
		loaded := 0
		err = c.ForEachObject(ctx, statusv1beta1.GroupVersion.WithKind(statusKind), func(status *manifest.Object) {
			labels := status.GetLabels()
			if deletedKeys[[2]string{labels[kindLabel], labels[nameLabel]}] && gatekeeper.isServing(labels[statusv1beta1.PodLabel]) {
				loaded++
			}
		})
		return loaded, fmt.Sprintf("Gatekeeper has %d left to unload", loaded), err
	})
}
