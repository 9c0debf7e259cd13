package metrics

import (
	"context"

	"go.opentelemetry.io/otel/metric"
)

// ObserveCredentials starts reporting whether there is a problem with the token files or the certificate.
func (m *Metrics) ObserveCredentials(problem func() string) error {
	_, err := m.meter.Int64ObservableGauge("sluice.credentials.stale",
		metric.WithDescription("1 while the content of a token file or of the certificate is not in force."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(flag(problem() != ""))
			return nil
		}))
	return err
}
