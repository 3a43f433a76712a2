package provider

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	providerapi "github.com/open-policy-agent/frameworks/constraint/pkg/apis/externaldata/unversioned"
	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/open-policy-agent/gatekeeper/v3/apis/mutations/unversioned"
	mutationsv1 "github.com/open-policy-agent/gatekeeper/v3/apis/mutations/v1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/mutators"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/types"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/tenantgate/tenantgate/internal/controller"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// cacheFixture connects Gatekeeper's mutation system, with its default response cache, to one replica.
type cacheFixture struct {
	*testing.T
	kubeClient   client.Client
	failsWrites  atomic.Bool
	registration registration
	stopReplica  context.CancelFunc
	handler      toolscache.ResourceEventHandler
	lookup       poolLookup
	system       *mutation.System
	providers    *externaldata.ProviderCache
	provider     providerapi.Provider
	requestCount int
}

func newCacheFixture(t *testing.T, pool string) *cacheFixture {
	t.Helper()
	f := &cacheFixture{T: t, providers: externaldata.NewCache()}
	f.kubeClient = fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Apply: func(ctx context.Context, c client.WithWatch, a runtime.ApplyConfiguration, o ...client.ApplyOption) error {
			if f.failsWrites.Load() {
				return errors.New("the API server is unavailable")
			}
			return c.Apply(ctx, a, o...)
		},
	}).Build()
	options := controller.Options{CertDir: t.TempDir(), ProviderURL: "https://provider.invalid"}
	requireNoError(t, os.WriteFile(filepath.Join(options.CertDir, "ca.crt"), newTestCA(t).CertPEM, 0o600))
	f.registration = newRegistration(f.kubeClient, options)
	getPool := func(labels map[string]string) string { return labels["pool"] }
	f.handler = f.registration.newNamespaceHandler(getPool)
	f.lookup = poolLookup{getPool: getPool, onReadThrough: f.registration.requestInvalidation}
	f.storePool(pool)

	f.system = mutation.NewSystem(mutation.SystemOpts{
		ProviderCache:                     f.providers,
		ProviderResponseCache:             externaldata.NewProviderResponseCache(t.Context(), 3*time.Minute),
		ClientCertWatcher:                 &certwatcher.CertWatcher{},
		SendRequestToExternalDataProvider: f.sendRequest,
	})
	var assign unversioned.Assign
	versioned := placement.QueryProvider("web", "shop", "spec.hostname").(*mutationsv1.Assign)
	requireNoError(t, mutationsv1.Convert_v1_Assign_To_unversioned_Assign(versioned, &assign, nil))
	mutator, err := mutators.MutatorForAssign(&assign)
	requireNoError(t, err)
	requireNoError(t, f.system.Upsert(mutator))
	f.startReplica()
	return f
}

func (f *cacheFixture) startReplica() {
	ctx, cancel := context.WithCancel(f.Context())
	f.stopReplica = cancel
	go func() { _ = f.registration.run(ctx) }()
	synctest.Wait()
}

func (f *cacheFixture) sendRequest(
	ctx context.Context, provider *providerapi.Provider, keys []string, _ *tls.Certificate,
) (*externaldata.ProviderResponse, int, error) {
	f.requestCount++
	body, err := json.Marshal(externaldata.NewProviderRequest(keys))
	if err != nil {
		return nil, 0, err
	}
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, provider.Spec.URL, bytes.NewReader(body))
	recorder := httptest.NewRecorder()
	f.lookup.ServeHTTP(recorder, request)
	var response externaldata.ProviderResponse
	return &response, recorder.Code, json.Unmarshal(recorder.Body.Bytes(), &response)
}

// storePool sets the pool of namespace shop in the API server and in the informer, without an event.
func (f *cacheFixture) storePool(pool string) {
	f.lookup.live = newNamespaceReader(map[string]string{"shop": pool})
	f.lookup.cached = f.lookup.live
}

func (f *cacheFixture) relabel(previousPool, pool string) {
	f.storePool(pool)
	f.handler.OnUpdate(newNamespace(previousPool), newNamespace(pool))
}

func newNamespace(pool string) *corev1.Namespace {
	return &corev1.Namespace{Name: "shop", Labels: map[string]string{"pool": pool}}
}

// injectPool loads the stored Provider into Gatekeeper, and returns the value that it then injects into a Pod.
func (f *cacheFixture) injectPool() (string, error) {
	synctest.Wait()
	stored := newProviderObject()
	requireNoError(f.T, f.kubeClient.Get(f.Context(), client.ObjectKeyFromObject(stored), stored))
	var provider providerapi.Provider
	requireNoError(f.T, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &provider))
	if provider.Spec != f.provider.Spec { // The fake client does not increment generations.
		provider.Generation = f.provider.Generation + 1
		f.provider = provider
		requireNoError(f.T, f.providers.Upsert(&provider))
	}
	spec := map[string]any{"hostname": "shop"}
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": spec}}
	pod.SetName("web")
	pod.SetNamespace("shop")
	_, err := f.system.Mutate(f.Context(), &types.Mutable{
		Object: pod, Namespace: newNamespace(""), Source: types.SourceTypeOriginal, Operation: admissionv1.Create,
	})
	pool, _ := spec["hostname"].(string)
	return pool, err
}

func (f *cacheFixture) requirePool(expected string) {
	f.Helper()
	if pool, err := f.injectPool(); err != nil || pool != expected {
		f.Fatalf("Gatekeeper injected %q (error: %v), expected %q", pool, err, expected)
	}
}

func TestGatekeeperDoesNotInjectAStalePool(t *testing.T) {
	for name, moveToPoolB := range map[string]func(f *cacheFixture){
		"relabel": func(f *cacheFixture) { f.relabel("a", "b") },
		"unpin and pin": func(f *cacheFixture) {
			f.relabel("a", "")
			f.relabel("", "b")
		},
		"delete and create": func(f *cacheFixture) {
			f.storePool("b")
			f.handler.OnDelete(newNamespace("a"))
		},
		"delete during a relist": func(f *cacheFixture) {
			f.storePool("b")
			f.handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "shop"})
		},
		"relabel while no replica runs": func(f *cacheFixture) {
			f.stopReplica()
			f.storePool("b")
			f.startReplica()
		},
		"successor with other settings": func(f *cacheFixture) {
			f.stopReplica()
			f.storePool("b")
			f.registration.invalidateOnShutdown(f.Context())
		},
		"first write fails": func(f *cacheFixture) {
			f.failsWrites.Store(true)
			f.relabel("a", "b")
			f.requirePool("a")
			f.failsWrites.Store(false)
			time.Sleep(registrationPeriod)
		},
		"informer misses an intermediate pool": func(f *cacheFixture) {
			f.relabel("a", "")
			f.lookup.live = newNamespaceReader(map[string]string{"shop": "intermediate"})
			f.requirePool("intermediate")
			f.relabel("", "b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newCacheFixture(t, "a")
				f.requirePool("a")
				moveToPoolB(f)
				f.requirePool("b")
			})
		})
	}
}

func TestGatekeeperDoesNotCacheALookupError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newCacheFixture(t, "")
		if _, err := f.injectPool(); err == nil || !strings.Contains(err.Error(), "shop is not pinned to a pool") {
			t.Fatalf("the error for an unpinned namespace is %v", err)
		}
		f.relabel("", "a")
		f.requirePool("a")
	})
}

func TestUnchangedPoolKeepsGatekeeperCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newCacheFixture(t, "a")
		f.requirePool("a")
		f.relabel("a", "a")
		f.handler.OnDelete(newNamespace(""))
		time.Sleep(10 * registrationPeriod)
		f.requirePool("a")
		if f.requestCount != 1 {
			t.Errorf("Gatekeeper sent %d requests, expected 1", f.requestCount)
		}
	})
}

func TestShutdownDoesNotRecreateTheProvider(t *testing.T) {
	kubeClient := fake.NewClientBuilder().Build()
	newRegistration(kubeClient, controller.Options{ProviderURL: "https://provider.invalid"}).invalidateOnShutdown(t.Context())
	provider := newProviderObject()
	if err := kubeClient.Get(t.Context(), client.ObjectKeyFromObject(provider), provider); !apierrors.IsNotFound(err) {
		t.Errorf("reading the Provider returned %v, expected NotFound", err)
	}
}
