// Package gatekeeper reads the state of a cluster's Gatekeeper: its installation, the health of its policies, the
// coverage of its webhooks, and the objects that it audits.
package gatekeeper

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/cluster"

	configv1alpha1 "github.com/open-policy-agent/gatekeeper/v3/apis/config/v1alpha1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

var gatekeeperLabels = client.MatchingLabels{"gatekeeper.sh/system": "yes"}

// CheckInstallation returns a result.Finding if Gatekeeper is absent, older than v3.23, or lacks a webhook
// configuration that library needs.
func CheckInstallation(ctx context.Context, c *cluster.Client, library *pack.Library) error {
	definitions, err := c.Read(ctx, []pack.Input{{Kind: cluster.CRDKind, Name: "assign.mutations.gatekeeper.sh"}})
	if err != nil {
		return err
	}
	if len(definitions) == 0 {
		return result.NewFinding("Gatekeeper", "It is not installed.", "Install Gatekeeper v3.23 or later.")
	}
	var assign apiextensionsv1.CustomResourceDefinition
	if err := definitions[0].DecodeInto(&assign); err != nil {
		return err
	}
	if !slices.ContainsFunc(assign.Spec.Versions, hasOperations) {
		return result.NewFinding("Gatekeeper",
			"It is older than v3.23: its mutators cannot be kept to CREATE, so pods that run today could no longer be labelled or lose a finalizer.",
			"Upgrade Gatekeeper and its CRDs to v3.23 or later.")
	}

	webhooks := []string{"ValidatingWebhookConfiguration"}
	if slices.ContainsFunc(library.Objects(), cluster.IsMutator) {
		webhooks = append(webhooks, "MutatingWebhookConfiguration")
	}
	for _, name := range webhooks {
		found, err := c.ListMetadata(ctx, cluster.NewKind("admissionregistration.k8s.io/v1", name), gatekeeperLabels)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return result.NewFinding("Gatekeeper", "It has no "+name+", so the API server never calls it.",
				"Install Gatekeeper again with validation and mutation turned on.")
		}
	}
	return nil
}

// hasOperations detects the feature instead of the version, because images may be renamed or pinned by digest.
func hasOperations(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return false
	}
	items := version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["applyTo"].Items
	return items != nil && items.Schema != nil && items.Schema.Properties["operations"].Type != ""
}

// State describes Gatekeeper's namespace and pods.
type State struct {
	Namespace string
	// InCluster is false if the webhook is a URL, whose pods cannot be listed.
	InCluster bool
	// Ready names the ready webhook pods.
	Ready []string
	// LacksStatusPod is true if no ready pod writes the status of policies.
	LacksStatusPod bool
}

// isServing is false for a deleted or unready pod, whose status entries may remain.
func (state State) isServing(pod string) bool {
	return !state.InCluster || slices.Contains(state.Ready, pod)
}

// ReadState lists pods only in the namespace of the validating webhook's Service, because a tenant can set Gatekeeper's
// labels on its own pods.
func ReadState(ctx context.Context, c *cluster.Client) (State, error) {
	state := State{Namespace: "gatekeeper-system"}
	var configurations admissionv1.ValidatingWebhookConfigurationList
	if err := c.Kube.List(ctx, &configurations, gatekeeperLabels); err != nil {
		return state, err
	}
	for _, configuration := range configurations.Items {
		for _, webhook := range configuration.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				state = State{Namespace: service.Namespace, InCluster: true, LacksStatusPod: true}
			}
		}
	}
	if !state.InCluster {
		return state, nil
	}
	err := c.ForEachObject(ctx, cluster.PodKind, func(pod *manifest.Object) {
		operation := pod.GetLabels()["gatekeeper.sh/operation"]
		if !cluster.HasCondition(pod, "Ready") || pod.GetDeletionTimestamp() != nil || operation == "" {
			return
		}
		if operation == "webhook" {
			state.Ready = append(state.Ready, pod.GetName())
		}
		// A pod without an --operation flag runs every operation.
		containers := fmt.Sprint(manifest.Document{Value: pod.Object}.Field("spec", "containers").Value)
		if strings.Contains(containers, "--operation=status") || !strings.Contains(containers, "--operation") {
			state.LacksStatusPod = false
		}
	}, client.InNamespace(state.Namespace))
	return state, err
}

// ReadExcluder returns the namespace exclusions of the Config called "config" in Gatekeeper's namespace. Gatekeeper
// ignores other Configs.
func ReadExcluder(ctx context.Context, c *cluster.Client) (*process.Excluder, error) {
	state, err := ReadState(ctx, c)
	if err != nil {
		return nil, err
	}
	configs, err := c.Read(ctx, []pack.Input{{Kind: cluster.ConfigKind, Namespace: state.Namespace, Name: "config"}})
	if err != nil {
		return nil, err
	}
	excluder := process.New()
	for _, object := range configs {
		var config configv1alpha1.Config
		if err := object.DecodeInto(&config); err != nil {
			return nil, err
		}
		excluder.Add(config.Spec.Match)
	}
	return excluder, nil
}
