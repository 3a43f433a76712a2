package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// SimulateApply returns the result of `kubectl apply` for proposed, and the stored object. Both are nil if the object
// does not exist.
func (c *Client) SimulateApply(ctx context.Context, proposed *manifest.Object) (merged, stored *manifest.Object, err error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(proposed.GroupVersionKind())
	if proposed.GetName() == "" {
		return nil, nil, nil
	}
	switch err := c.Kube.Get(ctx, client.ObjectKeyFromObject(proposed), live); {
	case isAbsent(err):
		return nil, nil, nil
	// Read-only accounts, as in CI, usually lack permission to read Secrets.
	case apierrors.IsForbidden(err) && proposed.Is("", "Secret"):
		c.Logf("evaluating %s as a creation, because reading it is forbidden", FormatName(proposed))
		return nil, nil, nil
	case err != nil:
		return nil, nil, proposed.Origin.Errorf("reading the cluster: %w", err)
	}
	live.SetManagedFields(nil)
	merged, stored = manifest.New(nil), manifest.New(live.Object)
	merged.Origin, stored.Origin = proposed.Origin, proposed.Origin
	text, err := computeThreeWayMerge(live, &proposed.Unstructured)
	if err == nil {
		err = merged.UnmarshalJSON(text)
	}
	if err != nil {
		return nil, nil, proposed.Origin.Errorf("%s cannot be merged with the cluster's: %w", proposed.Title(), err)
	}
	return merged, stored, nil
}

// computeThreeWayMerge keeps the fields that other clients set, and removes those that the last apply set and proposed
// omits.
func computeThreeWayMerge(live, proposed *unstructured.Unstructured) ([]byte, error) {
	applied := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	modified, err := json.Marshal(proposed)
	if err != nil {
		return nil, err
	}
	if !scheme.Scheme.Recognizes(live.GroupVersionKind()) {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(applied, modified, current)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(current, patch)
	}
	typed, _ := scheme.Scheme.New(live.GroupVersionKind())
	keys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, fmt.Errorf("reading the merge keys of %s: %w", live.GetKind(), err)
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(applied, modified, current, keys, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, keys)
}
