package provider

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// Gatekeeper sends one name for each object, so its requests are far below this limit.
const maxRequestBytes = 64 << 10

var (
	lookupCounter = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "tenantgate_pool_lookups_total",
		Help: "Namespaces looked up, by outcome: cached, read_through or failed.",
	}, []string{"outcome"})
	requestDuration = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "tenantgate_pool_request_duration_seconds",
		Help:    "Duration of requests from Gatekeeper.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 8),
	})
)

// poolFunc returns the pool of a namespace with labels, or "" if it is not pinned.
type poolFunc func(labels map[string]string) string

// poolLookup implements Gatekeeper's external data protocol: keys are namespaces, and values are their pools. It
// reports a failure as a system error, because Gatekeeper caches item errors.
type poolLookup struct {
	cached, live client.Reader
	getPool      poolFunc
	// onReadThrough is called after live has supplied a pool that cached lacks.
	onReadThrough func()
}

func (l poolLookup) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer func(start time.Time) { requestDuration.Observe(time.Since(start).Seconds()) }(time.Now())

	response := externaldata.ProviderResponse{
		APIVersion: "externaldata.gatekeeper.sh/v1beta1",
		Kind:       externaldata.ProviderResponseKind,
		Response:   externaldata.Response{Idempotent: true},
	}
	w.Header().Set("Content-Type", "application/json")
	var request externaldata.ProviderRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		response.Response.SystemError = "not a ProviderRequest: " + err.Error()
	} else {
		for _, namespace := range request.Request.Keys {
			item := l.lookUpPool(r.Context(), namespace)
			if item.Error != "" {
				response.Response = externaldata.Response{Idempotent: true, SystemError: item.Error}
				break
			}
			response.Response.Items = append(response.Response.Items, item)
		}
	}
	if err := json.NewEncoder(w).Encode(response); err != nil {
		log.FromContext(r.Context()).Error(err, "writing the provider response")
	}
}

func (l poolLookup) lookUpPool(ctx context.Context, namespace string) externaldata.Item {
	outcome, item := "cached", l.readPool(ctx, l.cached, namespace)
	if item.Error != "" {
		// Gatekeeper queries only pinned namespaces, so the cache is stale.
		outcome, item = "read_through", l.readPool(ctx, l.live, namespace)
	}
	if item.Error != "" {
		outcome = "failed"
	} else if outcome == "read_through" {
		l.onReadThrough()
	}
	lookupCounter.WithLabelValues(outcome).Inc()
	return item
}

func (l poolLookup) readPool(ctx context.Context, reader client.Reader, name string) externaldata.Item {
	namespace := newNamespaceMetadata()
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return externaldata.Item{Key: name, Error: err.Error()}
	}
	return placement.NewProviderItem(name, l.getPool(namespace.Labels))
}

func newNamespaceMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{APIVersion: "v1", Kind: "Namespace"}
}
