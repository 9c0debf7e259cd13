// Package metrics reports a limiter through OpenTelemetry. Counts are read
// from the limiter's status when they are collected, so an admitted call pays
// nothing for them.
package metrics

import (
	"context"
	"errors"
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
	go m.rejections.keepDating(ctx)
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
	var all []metric.Observable
	var errs []error
	keep := func(instrument metric.Int64Observable, err error) metric.Int64Observable {
		all = append(all, instrument)
		errs = append(errs, err)
		return instrument
	}
	counter := func(name, help string) metric.Int64Observable {
		return keep(m.meter.Int64ObservableCounter(name, metric.WithDescription(help)))
	}
	gauge := func(name, unit, help string) metric.Int64Observable {
		return keep(m.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help)))
	}
	perLimit := limitMetrics{
		decisions: counter("sluice.decisions", "Calls that a limit's policy admitted, that the limit denied, or that it would have denied but for shadow."),
		keys:      gauge("sluice.keys", "{key}", "Keys that a limit holds."),
		banned:    gauge("sluice.keys.banned", "{key}", "Keys that a limit has banned."),
		inFlight:  gauge("sluice.slots.in_flight", "{slot}", "Slots that are held."),
		full:      gauge("sluice.limit.full", "", "1 while a limit is refused new keys or ids for lack of room."),
	}
	var (
		rejected = counter("sluice.rejections", "Denials of each recently denied key.")
		recent   = gauge("sluice.recent_rejections", "{call}", "Denials of each key in the last 15 minutes.")
		reloads  = counter("sluice.reload.failures", "Times that the policies file could not be applied.")
		ids      = gauge("sluice.ids", "{id}", "Request ids that are remembered.")
		memory   = gauge("sluice.memory.used", "By", "Memory that keys and ids take.")
		most     = gauge("sluice.memory.bound", "By", "The bound that --max-memory sets.")
		size     = gauge("sluice.database.size", "By", "Size of the database.")
		revision = gauge("sluice.policies.revision", "", "Revision of the limits in force.")
		stale    = gauge("sluice.policies.stale", "", "1 while the policies file's content is not in force.")
		failing  = gauge("sluice.store.failing", "", "1 while the store is failing.")
	)
	waits, waitsErr := newWaitMetrics(m.meter)
	costs, costsErr := newCostMetrics(m.meter)
	all = append(all, costs.admitted, costs.returned)
	_, err := m.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		m.observeRejections(o, rejected, recent)
		status, err := limiter.Status(ctx)
		o.ObserveInt64(failing, flag(err != nil || status.Store.Error != ""))
		if err != nil {
			return nil // an error here would withhold the metric that reports it
		}
		for _, l := range status.Limits {
			perLimit.observe(o, l)
			waits.observe(o, l)
			costs.observe(o, l)
		}
		o.ObserveInt64(reloads, status.ReloadFailures)
		o.ObserveInt64(ids, status.IDs)
		o.ObserveInt64(memory, status.Memory.Used)
		o.ObserveInt64(most, status.Memory.Most)
		o.ObserveInt64(size, status.Store.Bytes)
		o.ObserveInt64(revision, status.Revision)
		o.ObserveInt64(stale, flag(status.PoliciesError != ""))
		return nil
	}, append(all, waits.instruments()...)...)
	return errors.Join(append(errs, waitsErr, costsErr, err)...)
}

// limitMetrics have a series for each limit.
type limitMetrics struct {
	decisions, keys, banned, inFlight, full metric.Int64Observable
}

func (m limitMetrics) observe(o metric.Observer, l admin.LimitStatus) {
	limit := attribute.String("limit", l.Name)
	for outcome, count := range map[string]int64{"allowed": l.Total.Allowed, "denied": l.Total.Denied, "shadow": l.Total.Shadow} {
		o.ObserveInt64(m.decisions, count, metric.WithAttributes(limit, attribute.String("outcome", outcome)))
	}
	o.ObserveInt64(m.keys, l.Keys, metric.WithAttributes(limit))
	o.ObserveInt64(m.full, flag(l.Full), metric.WithAttributes(limit))
	if l.Kind.Leases() {
		o.ObserveInt64(m.inFlight, l.InFlight, metric.WithAttributes(limit))
	}
	if l.Ban != (engine.Ban{}) {
		o.ObserveInt64(m.banned, l.Banned, metric.WithAttributes(limit))
	}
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

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// Close pushes the last figures. The limiter must still be open.
func (m *Metrics) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return m.provider.Shutdown(ctx)
}
