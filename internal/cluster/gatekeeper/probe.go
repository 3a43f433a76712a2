package gatekeeper

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/cluster"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/pack"
)

// ProbeName names every probe policy and the object that it matches. It has no dash, because a template's name must
// equal its lowercase kind.
const ProbeName = "tenantgateprobe"

// RunProbe applies policy, then creates request as a dry run until pending returns an empty reason. pending receives
// the denial message, or "" if request was admitted. RunProbe deletes policy on return.
func RunProbe(ctx context.Context, c *cluster.Client, policy []runtime.Object, request client.Object, pending func(denial string) (string, error)) (err error) {
	objects, err := pack.ParseObjects(pack.Shared, policy...)
	if err != nil {
		return err
	}
	defer func() {
		slices.Reverse(objects)
		err = errors.Join(err, c.WriteAll(context.WithoutCancel(ctx), objects, c.Delete))
	}()
	for i := range objects {
		if err := c.WriteAll(ctx, objects[i:i+1], c.Apply); err != nil {
			return err
		}
		if err := WaitUntilEnforced(ctx, c, objects[i:i+1]); err != nil {
			return err
		}
	}
	return c.Poll(ctx, func() (string, error) {
		if err := c.Kube.Create(ctx, request.DeepCopyObject().(client.Object), client.DryRunAll); err != nil {
			return pending(err.Error())
		}
		return pending("")
	})
}

// ExpectDenial returns a pending function for RunProbe that reports reason until the denial contains text.
func ExpectDenial(text, reason string) func(string) (string, error) {
	return func(denial string) (string, error) {
		if strings.Contains(denial, text) {
			return "", nil
		}
		return fmt.Sprintf("%s; a probe got %q", reason, cmp.Or(denial, "admitted")), nil
	}
}

// NewProbeRole returns a cluster-scoped object, which no namespace selector excludes from a webhook.
func NewProbeRole() client.Object {
	return &rbacv1.ClusterRole{Name: ProbeName}
}

// WaitForNativePolicies waits until the API server has loaded all earlier changes to native policies. It loads them in
// order, so this is true once a new probe policy takes effect.
func WaitForNativePolicies(ctx context.Context, c *cluster.Client) error {
	nonce := rand.Text()
	policy, err := pack.ParseNativePolicies(nativeProbe, map[string]any{"name": ProbeName, "nonce": nonce}, nil)
	if err != nil {
		return err
	}
	return RunProbe(ctx, c, policy, NewProbeRole(), ExpectDenial(nonce, "the API server has not loaded the native policies"))
}

//go:embed probe.yaml
var nativeProbe []byte
