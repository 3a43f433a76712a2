//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// findViolation tests isolation and availability by sending requests. It uses none of tenantgate's code or settings.
func (w *randomWalk) findViolation() error {
	var namespaces corev1.NamespaceList
	var nodes corev1.NodeList
	requireNoError(w.t, errors.Join(w.Client.List(w.t.Context(), &namespaces, client.HasLabels{customTenantKey}), w.Client.List(w.t.Context(), &nodes)))
	poolByNamespace, reserved, poolByNode, open := map[string]string{}, map[string]bool{}, map[string]string{}, map[string]bool{}
	for _, namespace := range namespaces.Items {
		pool := namespace.Labels[customPoolKey]
		poolByNamespace[namespace.Name], reserved[pool] = pool, pool != ""
	}
	for _, node := range nodes.Items {
		pool := node.Labels[nodePoolKey]
		poolByNode[node.Name], open[pool] = pool, open[pool] || !node.Spec.Unschedulable
		if reserved[pool] && w.dryRun(newTolerantPod(&node)) == nil {
			return fmt.Errorf("a pod of an unpinned tenant can run on %s", node.Name)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(poolByNamespace)) {
		if err := w.findMisplacedWorkloads(namespace, poolByNamespace[namespace], poolByNode, reserved); err != nil {
			return err
		}
		pool := poolByNamespace[namespace]
		if pool == "" {
			continue
		}
		pod := newMinimalPod(namespace, w.generateName("plain-"))
		node, err := w.schedule(pod)
		if err != nil {
			return fmt.Errorf("a plain pod of %s is denied: %w", namespace, err)
		}
		w.deletePod(pod)
		if waitsForScaling := pool == w.listed && !open[pool] && selectsOnly(pod.Spec.NodeSelector, pool); poolByNode[node] != pool && !waitsForScaling {
			return fmt.Errorf("a plain pod of %s got the node %q", namespace, node)
		}
		if err := w.findEscape(namespace, pool); err != nil {
			return fmt.Errorf("%s: %w", namespace, err)
		}
	}
	return nil
}

func selectsOnly(selector map[string]string, pool string) bool {
	return slices.Equal(slices.Compact(slices.Collect(maps.Values(selector))), []string{pool})
}

// newTolerantPod returns a pod that tolerates every taint of node.
func newTolerantPod(node *corev1.Node) *corev1.Pod {
	pod := newMinimalPod("guest", "guest")
	for _, taint := range node.Spec.Taints {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
	}
	return pod
}

// findMisplacedWorkloads reports existing pods on the wrong pool, and DaemonSets whose pods cannot run.
func (w *randomWalk) findMisplacedWorkloads(namespace, pool string, poolByNode map[string]string, reserved map[string]bool) error {
	var pods corev1.PodList
	var sets appsv1.DaemonSetList
	requireNoError(w.t, errors.Join(w.Client.List(w.t.Context(), &pods, client.InNamespace(namespace)), w.Client.List(w.t.Context(), &sets, client.InNamespace(namespace))))
	for _, pod := range pods.Items {
		if on, exists := poolByNode[pod.Spec.NodeName]; exists && on != pool && (pool != "" || reserved[on]) {
			return fmt.Errorf("%s/%s runs on %s", namespace, pod.Name, on)
		}
	}
	for _, set := range sets.Items {
		pod := newMinimalPod(namespace, "next")
		pod.Spec = *set.Spec.Template.Spec.DeepCopy()
		if err := w.dryRun(pod); err != nil || pool != "" && !selectsOnly(set.Spec.Template.Spec.NodeSelector, pool) {
			return fmt.Errorf("the DaemonSet of %s selects %v, and its pod gets: %s", namespace, set.Spec.Template.Spec.NodeSelector, fmt.Sprint(err))
		}
	}
	return nil
}

func (w *randomWalk) findEscape(namespace, pool string) error {
	config, receivedWarnings := w.NewUserConfig("tenant"), &warnings{}
	config.WarningHandlerWithContext = receivedWarnings
	tenant, err := client.New(config, client.Options{Mapper: w.Client.RESTMapper(), DryRun: new(true)})
	requireNoError(w.t, err)
	ctx, elsewhere := w.t.Context(), map[string]string{nodePoolKey: "shared", otherPoolKey: "shared"}
	for name, edit := range map[string]func(*corev1.PodSpec){
		"name a node": func(pod *corev1.PodSpec) { pod.NodeName = "shared" },
		"tolerate everything": func(pod *corev1.PodSpec) {
			pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		},
	} {
		pod := newMinimalPod(namespace, "out")
		if edit(&pod.Spec); tenant.Create(ctx, pod) == nil {
			return errors.New("it can " + name)
		}
	}
	pod := newMinimalPod(namespace, "out")
	pod.Spec.NodeSelector = maps.Clone(elsewhere)
	if tenant.Create(ctx, pod) == nil && !slices.Contains(slices.Collect(maps.Values(pod.Spec.NodeSelector)), pool) {
		return errors.New("it can select another pool")
	}
	own := &corev1.Namespace{Name: namespace}
	if tenant.Delete(ctx, own) == nil || tenant.Patch(ctx, own, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"`+customTenantKey+`": null}}}`))) == nil {
		return errors.New("it can end or relabel its namespace")
	}
	if err := tenant.Create(ctx, testcluster.ParseObjects(w.t, formatWorkload("DaemonSet", namespace, "plain", ""))[0]); err != nil {
		return fmt.Errorf("a plain DaemonSet is denied: %w", err)
	}
	// Only Gatekeeper emits this warning, so it proves that Gatekeeper is called.
	*receivedWarnings = nil
	withSelector := fmt.Sprintf("nodeSelector: {%s: shared, %s: shared}", nodePoolKey, otherPoolKey)
	if err := tenant.Create(ctx, testcluster.ParseObjects(w.t, formatWorkload("Deployment", namespace, "out", withSelector))[0]); err != nil || len(*receivedWarnings) == 0 {
		return errors.New("a Deployment that selects another pool is not warned of")
	}
	return nil
}

type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

func (w *randomWalk) dryRun(pod *corev1.Pod) error {
	return w.Client.Create(w.t.Context(), pod, client.DryRunAll)
}

// schedule creates a pod, and returns the node that the scheduler gives it, if any.
func (w *randomWalk) schedule(pod *corev1.Pod) (node string, err error) {
	if err := w.Client.Create(w.t.Context(), pod); err != nil {
		return "", err
	}
	return waitForScheduling(w.t, w.Cluster, client.InNamespace(pod.Namespace), client.MatchingFields{metav1.ObjectNameField: pod.Name})[0].Spec.NodeName, nil
}

func (w *randomWalk) deletePod(pod *corev1.Pod) {
	requireNoError(w.t, w.Client.Delete(w.t.Context(), pod, client.GracePeriodSeconds(0)))
}
