package provider

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/controller/certificate"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

const (
	registrationPeriod = 3 * time.Second
	// revisionQuery ends the URL in the Provider, followed by a random value. The server ignores it.
	revisionQuery = "?revision="
)

// registration reconciles Gatekeeper's Provider object. The object cannot be rendered: Gatekeeper rejects a Provider
// without a CA, and each apply of a placeholder CA would disconnect Gatekeeper from the provider.
//
// It also invalidates Gatekeeper's response cache. Since 3.24 Gatekeeper caches each response, by default for three
// minutes, under the Provider generation that it read before the request. A new revision in spec.url increments the
// generation, and so discards every earlier response. Each replica does that whenever a response may have become stale:
//
//   - after its own informer has stored a change of a namespace's pool, since another replica's may be ahead;
//   - after it has responded from the API server, since its informer may never see that state;
//   - when it starts, for changes made while no replica ran;
//   - after its last response, since its successor may have other settings.
type registration struct {
	kubeClient    client.Client
	options       controller.Options
	invalidations chan struct{}
}

func newRegistration(kubeClient client.Client, options controller.Options) registration {
	return registration{kubeClient: kubeClient, options: options, invalidations: make(chan struct{}, 1)}
}

// requestInvalidation makes run write a new revision. It does not block, and pending requests are coalesced.
func (r registration) requestInvalidation() {
	select {
	case r.invalidations <- struct{}{}:
	default:
	}
}

// newNamespaceHandler requests an invalidation when a pinned namespace changes or loses its pool.
// A namespace that had no pool has no cached response; see poolLookup.
func (r registration) newNamespaceHandler(getPool poolFunc) toolscache.ResourceEventHandler {
	getObjectPool := func(namespace any) string { return getPool(namespace.(client.Object).GetLabels()) }
	return toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(previous, current any) {
			if pool := getObjectPool(previous); pool != "" && pool != getObjectPool(current) {
				r.requestInvalidation()
			}
		},
		DeleteFunc: func(deleted any) {
			// A tombstone does not have the final labels.
			if _, isNamespace := deleted.(client.Object); !isNamespace || getObjectPool(deleted) != "" {
				r.requestInvalidation()
			}
		},
	}
}

// run registers the Provider until ctx ends, and retries a failed invalidation every registrationPeriod.
func (r registration) run(ctx context.Context) error {
	needsRevision := true
	for {
		err := r.applyProvider(ctx, needsRevision)
		if err == nil {
			needsRevision = false
		} else if !errors.Is(err, fs.ErrNotExist) { // The CA is missing until the kubelet mounts the populated Secret.
			log.FromContext(ctx).Error(err, "registering with Gatekeeper", "provider", placement.Provider)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.invalidations:
			needsRevision = true
		case <-time.After(registrationPeriod):
		}
	}
}

// applyProvider applies the Provider with a new revision if needsRevision is set or its spec differs in anything else.
func (r registration) applyProvider(ctx context.Context, needsRevision bool) error {
	authority, err := os.ReadFile(filepath.Join(r.options.CertDir, certificate.CACertKey))
	if err != nil {
		return err
	}
	spec := map[string]any{
		"url":      r.options.ProviderURL,
		"caBundle": base64.StdEncoding.EncodeToString(authority),
		"timeout":  int64(3),
	}
	if !needsRevision {
		liveSpec, err := r.readSpecWithoutRevision(ctx)
		if err != nil || equality.Semantic.DeepEqual(liveSpec, spec) {
			return err
		}
	}
	spec["url"] = r.newRevisionURL()
	desired := newProviderObject()
	desired.SetLabels(pack.BuildLabels(placement.Pack))
	desired.Object["spec"] = spec
	configuration := client.ApplyConfigurationFromUnstructured(desired)
	return r.kubeClient.Apply(ctx, configuration, client.FieldOwner(placement.Provider), client.ForceOwnership)
}

// readSpecWithoutRevision returns nil if the Provider does not exist.
func (r registration) readSpecWithoutRevision(ctx context.Context) (map[string]any, error) {
	live := newProviderObject()
	if err := r.kubeClient.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	spec, _ := live.Object["spec"].(map[string]any)
	if url, isString := spec["url"].(string); isString {
		spec["url"], _, _ = strings.Cut(url, revisionQuery)
	}
	return spec, nil
}

// invalidateOnShutdown writes a new revision although ctx has ended. It does not recreate an uninstalled Provider.
func (r registration) invalidateOnShutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), registrationPeriod)
	defer cancel()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"url": %q}}`, r.newRevisionURL()))
	err := r.kubeClient.Patch(ctx, newProviderObject(), patch, client.FieldOwner(placement.Provider))
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "invalidating Gatekeeper's response cache", "provider", placement.Provider)
	}
}

func (r registration) newRevisionURL() string {
	return r.options.ProviderURL + revisionQuery + rand.Text()
}

func newProviderObject() *unstructured.Unstructured {
	provider := &unstructured.Unstructured{}
	provider.SetAPIVersion("externaldata.gatekeeper.sh/v1beta1")
	provider.SetKind("Provider")
	provider.SetName(placement.Provider)
	return provider
}
