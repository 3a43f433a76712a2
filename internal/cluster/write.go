package cluster

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// concurrentWrites limits the load on Gatekeeper's webhook, which admits these writes and tenants' pods.
const concurrentWrites = 4

var errBeingDeleted = errors.New("an object with this name is still being deleted")

// WriteAll calls write for each object and retries transient errors. It writes one kind at a time, because a kind may
// depend on the preceding one.
func (c *Client) WriteAll(ctx context.Context, objects []*manifest.Object, write func(context.Context, *manifest.Object) error) error {
	for _, chunk := range ChunkBy(objects, (*manifest.Object).GroupVersionKind) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrentWrites)
		for _, object := range chunk {
			group.Go(func() error {
				return c.Poll(ctx, func() (string, error) {
					switch err := write(ctx, object); {
					case err == nil:
						return "", nil
					case isTransient(err):
						return fmt.Sprintf("%s: %v", FormatName(object), err), nil
					default:
						return "", fmt.Errorf("%s: %w", FormatName(object), err)
					}
				})
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// isTransient reports whether a retry may succeed. A constraint's CRD is served shortly after its template loads. Until
// then the kind is absent, or its previous schema causes an internal error.
func isTransient(err error) bool {
	return errors.Is(err, errBeingDeleted) || isAbsent(err) || apierrors.IsInternalError(err) || apierrors.IsConflict(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		utilnet.IsConnectionRefused(err) || utilnet.IsProbableEOF(err)
}

// Apply applies desired server-side. For a policy it also removes the fields that other managers added.
func (c *Client) Apply(ctx context.Context, desired *manifest.Object) error {
	live := desired.DeepCopy()
	err := c.Kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.ForceOwnership)
	if apierrors.IsInvalid(err) && IsNativePolicy(desired) {
		// validationActions is a set, so Deny and Warn from two managers merge into an invalid value.
		if c.Kube.Patch(ctx, desired.DeepCopy(), client.Merge) == nil {
			err = c.Kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.ForceOwnership)
		}
	}
	if err != nil {
		return err
	}
	if live.GetDeletionTimestamp() != nil {
		return errBeingDeleted
	}
	if !IsPolicy(desired) || isUpToDate(desired, manifest.New(live.Object)) {
		return nil
	}
	// Apply keeps the fields of other managers, which could weaken a policy.
	live.Object["spec"] = desired.Object["spec"]
	return c.Kube.Update(ctx, live)
}

// Delete deletes object. An absent object is not an error.
func (c *Client) Delete(ctx context.Context, object *manifest.Object) error {
	if err := c.Kube.Delete(ctx, object.DeepCopy()); !isAbsent(err) {
		return err
	}
	return nil
}
