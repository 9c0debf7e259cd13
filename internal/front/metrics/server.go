package metrics

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
)

// ObserveListener starts reporting the load on a listener.
func (m *Metrics) ObserveListener(name string, budget *front.Budget) error {
	in := instruments{meter: m.meter}
	connections := in.gauge("sluice.listener.connections", "{connection}", "Connections that are open.")
	memory := in.gauge("sluice.listener.memory", "By", "Memory that connections and their requests are counted for.")
	drops := in.counter("sluice.listener.drops", "Connections and requests that were closed or refused for lack of room.")
	listener := metric.WithAttributes(attribute.String("listener", name))
	return in.reportBy(func(_ context.Context, o metric.Observer) {
		load, dropped := budget.Used()
		o.ObserveInt64(connections, int64(load.Connections), listener)
		o.ObserveInt64(memory, int64(load.Bytes), listener)
		o.ObserveInt64(drops, dropped, listener)
	})
}

// ObserveEnvoy starts reporting the calls from Envoy that were not limited as they asked.
func (m *Metrics) ObserveEnvoy(describe func() *admin.EnvoyTrouble) error {
	in := instruments{meter: m.meter}
	unknown := in.counter("sluice.envoy.unknown_calls", "Calls from Envoy that were let through because their domain has no policy.")
	domains := in.gauge("sluice.envoy.unknown_domain", "{call}", "Calls for each of the latest 16 domains that have no policy.")
	failures := in.counter("sluice.envoy.failures", "Calls from Envoy that got an error, or whose own limit was ignored.")
	return in.reportBy(func(_ context.Context, o metric.Observer) {
		trouble := describe()
		o.ObserveInt64(unknown, trouble.UnknownCalls)
		o.ObserveInt64(failures, trouble.Failures)
		for _, u := range trouble.UnknownDomains {
			o.ObserveInt64(domains, u.Calls, metric.WithAttributes(attribute.String("domain", u.Domain), attribute.String("policy", u.Policy)))
		}
	})
}

// ObserveAlerts starts reporting how the posts to a webhook are faring.
func (m *Metrics) ObserveAlerts(describe func() admin.AlertHealth) error {
	in := instruments{meter: m.meter}
	sent := in.counter("sluice.alerts.sent", "Alerts that the webhook has taken.")
	dropped := in.counter("sluice.alerts.dropped", "Events that the webhook was never told of.")
	failing := in.gauge("sluice.alerts.failing", "", "1 from a post to the webhook that fails until one arrives.")
	return in.reportBy(func(_ context.Context, o metric.Observer) {
		health := describe()
		o.ObserveInt64(sent, health.Sent)
		o.ObserveInt64(dropped, health.Dropped)
		o.ObserveInt64(failing, flag(health.Error != ""))
	})
}

// ObserveCredentials starts reporting whether there is a problem with the token files or the certificate.
func (m *Metrics) ObserveCredentials(problem func() string) error {
	in := instruments{meter: m.meter}
	stale := in.gauge("sluice.credentials.stale", "", "1 while the content of a token file or of the certificate is not in force.")
	return in.reportBy(func(_ context.Context, o metric.Observer) { o.ObserveInt64(stale, flag(problem() != "")) })
}
