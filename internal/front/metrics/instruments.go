package metrics

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// instruments are those that one function reports at each collection.
type instruments struct {
	meter metric.Meter
	all   []metric.Observable
	err   error
}

func (in *instruments) keep(instrument metric.Observable, err error) {
	in.all = append(in.all, instrument)
	in.err = errors.Join(in.err, err)
}

func (in *instruments) counter(name, help string) metric.Int64Observable {
	counter, err := in.meter.Int64ObservableCounter(name, metric.WithDescription(help))
	in.keep(counter, err)
	return counter
}

func (in *instruments) gauge(name, unit, help string) metric.Int64Observable {
	gauge, err := in.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.keep(gauge, err)
	return gauge
}

func (in *instruments) floatCounter(name, unit, help string) metric.Float64Observable {
	counter, err := in.meter.Float64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.keep(counter, err)
	return counter
}

func (in *instruments) floatGauge(name, unit, help string) metric.Float64Observable {
	gauge, err := in.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.keep(gauge, err)
	return gauge
}

// reportBy starts the reports. observe cannot fail, since an error would withhold all metrics.
func (in *instruments) reportBy(observe func(context.Context, metric.Observer)) error {
	_, err := in.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		observe(ctx, o)
		return nil
	}, in.all...)
	return errors.Join(in.err, err)
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
