package reconciler

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/result"
)

type reconcileMetrics struct {
	plans, changes prometheus.Counter
	duration       prometheus.Histogram
	blocked        *prometheus.GaugeVec
}

func newReconcileMetrics(registry prometheus.Registerer) reconcileMetrics {
	factory := promauto.With(registry)
	return reconcileMetrics{
		plans: factory.NewCounter(prometheus.CounterOpts{Name: "tenantgate_keeper_plans_total", Help: "Plans computed."}),
		changes: factory.NewCounter(prometheus.CounterOpts{Name: "tenantgate_keeper_changes_total",
			Help: "Objects created, updated or deleted."}),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "tenantgate_keeper_pass_duration_seconds", Help: "Duration of a reconcile: planning, and executing any changes.",
			Buckets: prometheus.ExponentialBuckets(0.25, 3, 7),
		}),
		blocked: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tenantgate_keeper_blocked", Help: "1 for the reason that blocked the last reconcile: NoSettings, Stopped or Failed.",
		}, []string{"reason"}),
	}
}

func (m reconcileMetrics) setBlocked(current Reason) {
	for _, reason := range []Reason{NoSettings, Stopped, Failed} {
		m.blocked.WithLabelValues(string(reason)).Set(boolToFloat(reason == current))
	}
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}

type inspection struct {
	*result.Status
	timestamp time.Time
}

// statusCollector exports the latest inspection atomically. A replica that has never been the leader exports no series,
// instead of an incorrect 0.
type statusCollector struct{ atomic.Pointer[inspection] }

var (
	protectedDesc = prometheus.NewDesc("tenantgate_protected", "1 when `tenantgate status` finds no problem.", nil, nil)
	timestampDesc = prometheus.NewDesc("tenantgate_status_timestamp_seconds", "When the cluster was last inspected.", nil, nil)
	expiryDesc    = prometheus.NewDesc("tenantgate_exception_expiry_timestamp_seconds",
		"When an exception expires, by its index in the settings.", []string{"index", "namespaces"}, nil)
	findingsDesc = prometheus.NewDesc("tenantgate_findings",
		"Problems and notes of `tenantgate status`, by the kind of their subject.", []string{"type", "subject"}, nil)
)

func (*statusCollector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{protectedDesc, timestampDesc, expiryDesc, findingsDesc} {
		out <- description
	}
}

func (c *statusCollector) Collect(out chan<- prometheus.Metric) {
	found := c.Load()
	if found == nil {
		return
	}
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	gauge(protectedDesc, boolToFloat(found.Protected))
	gauge(timestampDesc, float64(found.timestamp.Unix()))
	for i, exception := range found.Exceptions {
		if exception.Until != nil {
			gauge(expiryDesc, float64(exception.Until.Unix()), strconv.Itoa(i), cluster.FormatTruncatedList(exception.Namespaces))
		}
	}
	for findingType, all := range map[string][]result.Finding{"fault": found.Problems, "note": found.Notes} {
		counts := map[string]float64{}
		for _, finding := range all {
			kind, _, _ := strings.Cut(finding.Subject, " ")
			counts[kind]++
		}
		for kind, count := range counts {
			gauge(findingsDesc, count, findingType, kind)
		}
	}
}
