// Package metrics reports a limiter through OpenTelemetry. Counts are read
// from the limiter's status when they are collected, so an admitted call pays
// nothing for them.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/nudge"
)

const closeTimeout = 5 * time.Second

// Metrics are one process's. As a handler they answer in the Prometheus format.
type Metrics struct {
	http.Handler
	provider   *sdk.MeterProvider
	meter      metric.Meter
	sync       metric.Float64Histogram
	rejections *rejections
	now        func() time.Time
}

// New prepares the metrics, and pushes them by OTLP if the OTEL_* variables ask for it.
func New(ctx context.Context, log *slog.Logger) (*Metrics, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	// The series are bounded by the policies and by rejections, so the SDK's
	// own bound could only drop limits.
	options := append(fromEnvironment(ctx, log), sdk.WithReader(scraped), sdk.WithCardinalityLimit(0))
	m := &Metrics{
		Handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		provider:   sdk.NewMeterProvider(options...),
		rejections: newRejections(time.Now),
		now:        time.Now,
	}
	// So denials grow old also while nobody scrapes.
	go nudge.Every(ctx.Done(), 30*time.Second, func() { m.rejections.collect() })
	m.meter = m.provider.Meter("github.com/sluice/sluice")
	m.sync, err = m.meter.Float64Histogram("sluice.sync.duration", metric.WithUnit("s"),
		metric.WithDescription("Time taken to commit a group of changes to the store."),
		metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5))
	return m, err
}

// OnSync records one commit.
func (m *Metrics) OnSync(took time.Duration) { m.sync.Record(context.Background(), took.Seconds()) }

// OnDenial counts a denial against its key.
func (m *Metrics) OnDenial(limit string, key engine.Attrs, shadow bool) {
	m.rejections.add(limit, key, shadow)
}

// Observe starts reporting a limiter.
func (m *Metrics) Observe(limiter admin.Inspector) error {
	in := instruments{meter: m.meter}
	observeLimit := limitMetrics(&in)
	var (
		rejected = in.counter("sluice.rejections", "Denials of each recently denied key.")
		recent   = in.gauge("sluice.recent_rejections", "{call}", "Denials of each key in the last 15 minutes.")
		reloads  = in.counter("sluice.reload.failures", "Times that the policies file could not be applied.")
		ids      = in.gauge("sluice.ids", "{id}", "Request ids that are remembered.")
		memory   = in.gauge("sluice.memory.used", "By", "Memory that keys and ids take.")
		most     = in.gauge("sluice.memory.bound", "By", "The bound that --max-memory sets.")
		size     = in.gauge("sluice.database.size", "By", "Size of the database.")
		revision = in.gauge("sluice.policies.revision", "", "Revision of the limits in force.")
		stale    = in.gauge("sluice.policies.stale", "", "1 while the policies file's content is not in force.")
		failing  = in.gauge("sluice.store.failing", "", "1 while the store is failing.")
	)
	return in.reportBy(func(ctx context.Context, o metric.Observer) {
		m.observeRejections(o, rejected, recent)
		status, err := limiter.Status(ctx)
		o.ObserveInt64(failing, flag(err != nil || status.Store.Error != ""))
		if err != nil {
			return
		}
		for _, l := range status.Limits {
			observeLimit(o, l)
		}
		o.ObserveInt64(reloads, status.ReloadFailures)
		o.ObserveInt64(ids, status.IDs)
		o.ObserveInt64(memory, status.Memory.Used)
		o.ObserveInt64(most, status.Memory.Most)
		o.ObserveInt64(size, status.Store.Bytes)
		o.ObserveInt64(revision, status.Revision)
		o.ObserveInt64(stale, flag(status.PoliciesError != ""))
	})
}

func (m *Metrics) observeRejections(o metric.Observer, total, recent metric.Int64Observable) {
	for _, row := range m.rejections.collect() {
		outcome := "denied"
		if row.shadow {
			outcome = "shadow"
		}
		labels := metric.WithAttributes(attribute.String("limit", row.limit), attribute.String("key", row.key), attribute.String("outcome", outcome))
		o.ObserveInt64(total, row.total, labels)
		o.ObserveInt64(recent, row.recent, labels)
	}
}

// Close pushes the last figures. The limiter must still be open.
func (m *Metrics) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return m.provider.Shutdown(ctx)
}
