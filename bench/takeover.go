package main

import (
	"cmp"
	"os"
	"slices"
	"time"
)

const takeoverCallers = 16

// takeoverRow measures the longest that any call waits while a new server takes over.
// The driver fails the row if a call fails, or if the limits admit one too many or too few.
func takeoverRow(b *bench) {
	w := b.workload("million")
	s := b.serve(b.project(windowPolicies))
	operator := b.operate(s)
	var longest []*time.Duration
	d := b.drive(contender{name: "sluice", dial: func() caller {
		own := new(time.Duration)
		longest = append(longest, own)
		return keepingLongest(own, limiterCaller(b.ctx, b.connect(s), nil))
	}}, load{callers: takeoverCallers, batch: 1}, w)

	medians := b.alternate(func() sample {
		for _, own := range longest {
			*own = 0
		}
		old := s.process
		s.process = b.start(b.sluice(s.dir, "serve", "--takeover", "--listen", s.addr))
		for hasTakenOver := false; !hasTakenOver; {
			d.round()
			select {
			case <-s.ended:
				failf("the new server has ended: %.2000s", must(os.ReadFile(s.log)))
			default:
			}
			last := must(operator.Status(b.ctx)).Takeover
			hasTakenOver = last != nil && last.To.PID == s.cmd.Process.Pid
		}
		d.round() // in which each caller moves on to the new process
		old.stop()
		return sample{value: slices.MaxFunc(longest, func(a, b *time.Duration) int { return cmp.Compare(*a, *b) }).Seconds()}
	})
	var keys int64
	for _, limit := range must(operator.Status(b.ctx)).Limits {
		keys += limit.Keys
	}
	expectKeys("sluice", keys, w)
	b.report.lines = append(b.report.lines, line{work: "longest wait in a takeover", workload: w.title, unit: seconds, ours: medians[0]})
}

func keepingLongest(longest *time.Duration, call caller) caller {
	return func(keys string) (int, error) {
		began := time.Now()
		admitted, err := call(keys)
		*longest = max(*longest, time.Since(began))
		return admitted, err
	}
}
