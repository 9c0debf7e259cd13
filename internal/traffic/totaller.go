package traffic

import (
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// totaller counts takes by second, and keeps the totals at each step until they are sealed.
type totaller struct {
	byKind map[archive.Kind]totals
	// second is the one being counted, and counting the outcomes that it has had.
	second   int64
	counting []*outcome
}

// outcome counts the takes to which the same limits applied, with the same verdicts.
type outcome struct {
	// tallies has what each adds, by name.
	tallies map[string]admin.Tally
	count   int64
}

func newOutcome(e *event, names []string) *outcome {
	o := &outcome{tallies: map[string]admin.Tally{"": {Denied: 1}}}
	if e.decision.Allowed {
		o.tallies[""] = admin.Tally{Allowed: 1}
		for number := range e.appliedLimits() {
			o.tallies[names[number]] = admin.Tally{Allowed: 1}
		}
	} else {
		o.tallies[e.decision.Limit] = admin.Tally{Denied: 1}
	}
	for _, shadow := range e.decision.Shadow {
		for _, name := range []string{"", shadow.Limit} {
			t := o.tallies[name]
			t.Shadow = 1
			o.tallies[name] = t
		}
	}
	return o
}

func (t *totaller) count(at int64, o *outcome) {
	if at < t.second || at >= t.second+archive.Second {
		t.endSecond()
		t.second = at - at%archive.Second
	}
	if o.count == 0 {
		t.counting = append(t.counting, o)
	}
	o.count++
}

func (t *totaller) endSecond() {
	for _, o := range t.counting {
		for name, each := range o.tallies {
			t.add(name, total{at: t.second, Tally: admin.Tally{Allowed: each.Allowed * o.count, Denied: each.Denied * o.count, Shadow: each.Shadow * o.count}})
		}
		o.count = 0
	}
	t.counting = t.counting[:0]
}

func (t *totaller) add(name string, sum total) {
	for _, kind := range totalsKinds {
		sum.at -= sum.at % stepOf(kind)
		t.of(kind).add(name, sum)
	}
}

func (t *totaller) of(kind archive.Kind) totals {
	if t.byKind == nil {
		t.byKind = map[archive.Kind]totals{archive.Seconds: {}, archive.Minutes: {}, archive.Hours: {}}
	}
	return t.byKind[kind]
}

func (t *totaller) markRecorded(first, last int64) {
	for _, kind := range totalsKinds {
		t.of(kind).markRecorded(stepOf(kind), max(first, last-kind.KeptFor()), last)
	}
}

func (t *totaller) seal(blocks []archive.Block) []archive.Block {
	t.endSecond()
	for _, kind := range totalsKinds {
		blocks = t.of(kind).pack(blocks, kind)
	}
	t.byKind = nil
	return blocks
}
