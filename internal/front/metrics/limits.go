package metrics

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// limitMetrics returns what reports the series of one limit.
func limitMetrics(in *instruments) func(metric.Observer, admin.LimitStatus) {
	var (
		decisions = in.counter("sluice.decisions", "Calls that a limit's policy admitted, that the limit denied, or that it would have denied but for shadow.")
		keys      = in.gauge("sluice.keys", "{key}", "Keys that a limit holds.")
		banned    = in.gauge("sluice.keys.banned", "{key}", "Keys that a limit has banned.")
		inFlight  = in.gauge("sluice.slots.in_flight", "{slot}", "Slots that are held.")
		full      = in.gauge("sluice.limit.full", "", "1 while a limit is refused new keys or ids for lack of room.")

		waiting = in.gauge("sluice.queue.waiting", "{call}", "Calls that wait for room in a limit.")
		longest = in.floatGauge("sluice.queue.longest_wait", "s", "How long the first of the calls that wait has waited.")
		waits   = in.counter("sluice.waits", "Waits that have ended, by how the call was then answered.")
		waited  = in.floatCounter("sluice.waited", "s", "Time spent in the waits that have ended.")

		// Costs have two counters, since one that fell would read as a restart.
		admitted = in.floatCounter("sluice.cost.admitted", "", "Cost of the admitted calls and charges that a limit applied to, and what settlements added.")
		returned = in.floatCounter("sluice.cost.returned", "", "Cost that settlements took off their estimates, or Envoy gave back.")
	)
	return func(o metric.Observer, l admin.LimitStatus) {
		name := attribute.String("limit", l.Name)
		limit := metric.WithAttributes(name)
		with := func(label, value string) metric.ObserveOption {
			return metric.WithAttributes(name, attribute.String(label, value))
		}
		o.ObserveInt64(decisions, l.Total.Allowed, with("outcome", "allowed"))
		o.ObserveInt64(decisions, l.Total.Denied, with("outcome", "denied"))
		o.ObserveInt64(decisions, l.Total.Shadow, with("outcome", "shadow"))
		o.ObserveInt64(keys, l.Keys, limit)
		o.ObserveInt64(full, flag(l.Full), limit)
		o.ObserveInt64(waiting, l.Waiting, limit)
		o.ObserveFloat64(longest, time.Duration(l.LongestWait).Seconds(), limit)
		o.ObserveInt64(waits, l.Waits.Admitted, with("outcome", "allowed"))
		o.ObserveInt64(waits, l.Waits.Denied, with("outcome", "denied"))
		o.ObserveFloat64(waited, float64(l.Waits.TotalMillis)/1000, limit)
		if l.Kind.Leases() {
			o.ObserveInt64(inFlight, l.InFlight, limit)
		}
		if l.Ban != (engine.Ban{}) {
			o.ObserveInt64(banned, l.Banned, limit)
		}
		if l.Unit() != engine.CountsCalls {
			o.ObserveFloat64(admitted, l.Cost.Admitted, with("unit", l.Unit()))
			o.ObserveFloat64(returned, l.Cost.Returned, with("unit", l.Unit()))
		}
	}
}
