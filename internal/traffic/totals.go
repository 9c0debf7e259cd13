package traffic

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// totalsKinds are finest first.
var totalsKinds = []archive.Kind{archive.Seconds, archive.Minutes, archive.Hours}

// stepOf is zero for a kind that holds no totals.
func stepOf(kind archive.Kind) int64 {
	return [archive.Notes + 1]int64{archive.Seconds: archive.Second, archive.Minutes: archive.Minute, archive.Hours: archive.Hour}[kind]
}

// A step has 60 slices, each with a bit that tells whether any process was
// recording during it. Unlike a sum of times, that holds for several nodes too.
const (
	slicesPerStep = 60
	allSlices     = 1<<slicesPerStep - 1
)

// total is what happened in the step that starts at a time.
type total struct {
	at int64
	admin.Tally
	// Only the totals of all traffic have these.
	recorded uint64
	starts   int64
}

func (t *total) add(other *total) {
	add(&t.Tally, other.Tally)
	t.recorded |= other.recorded
	t.starts += other.starts
}

func (t *total) recordedMillis(step int64) int64 {
	return (int64(bits.OnesCount64(t.recorded))*step + slicesPerStep - 1) / slicesPerStep
}

// recordedUntil is the end of its last slice that is on record, or zero.
func (t *total) recordedUntil(step int64) int64 {
	if t.recorded == 0 {
		return 0
	}
	return t.at + int64(bits.Len64(t.recorded))*step/slicesPerStep
}

// totals has those of each limit by its name, and of all traffic under "".
type totals map[string][]total

func (ts totals) add(name string, t total) {
	list := ts[name]
	if n := len(list); n > 0 && list[n-1].at == t.at {
		list[n-1].add(&t)
	} else {
		ts[name] = append(list, t)
	}
}

// markRecorded notes that the record has all calls from first to last.
func (ts totals) markRecorded(step, first, last int64) {
	for at := first - first%step; at <= last; at += step {
		from, to := (max(first, at)-at)*slicesPerStep/step, (min(last, at+step-1)-at)*slicesPerStep/step
		ts.add("", total{at: at, recorded: 1<<(to+1) - 1<<from})
	}
}

// inOrder sorts some totals, and joins those of one step.
func inOrder(list []total) []total {
	slices.SortFunc(list, func(a, b total) int { return cmp.Compare(a.at, b.at) })
	joined := list[:0]
	for _, t := range list {
		if n := len(joined); n > 0 && joined[n-1].at == t.at {
			joined[n-1].add(&t)
		} else {
			joined = append(joined, t)
		}
	}
	return joined
}

// pack appends a block for each period. Its first column has the names, and
// each of the others one name's totals, so that a chart reads only its own.
func (ts totals) pack(blocks []archive.Block, kind archive.Kind) []archive.Block {
	periods := map[int64]totals{}
	for name, list := range ts {
		for list = inOrder(list); len(list) > 0; {
			period, n := kind.Period(list[0].at), 1
			for n < len(list) && kind.Period(list[n].at) == period {
				n++
			}
			if periods[period] == nil {
				periods[period] = totals{}
			}
			periods[period][name], list = list[:n], list[n:]
		}
	}
	for _, period := range slices.Sorted(maps.Keys(periods)) {
		blocks = append(blocks, periods[period].packPeriod(kind))
	}
	return blocks
}

func (ts totals) packPeriod(kind archive.Kind) archive.Block {
	step, first, last := stepOf(kind), int64(math.MaxInt64), int64(0)
	for _, list := range ts {
		first, last = min(first, list[0].at), max(last, list[len(list)-1].at+step-1)
	}
	columns := [][]byte{nil}
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		columns[0] = codec.BareString(columns[0], name)
		var buf []byte
		previous := first
		for _, t := range ts[name] {
			buf = codec.BareInt(buf, (t.at-previous)/step)
			buf = codec.BareInt(codec.BareInt(codec.BareInt(buf, t.Allowed), t.Denied), t.Shadow)
			if name == "" {
				buf = codec.BareInt(codec.BareInt(buf, allSlices^t.recorded), t.starts)
			}
			previous = t.at
		}
		columns = append(columns, buf)
	}
	return archive.Pack(archive.Key{Kind: kind, First: first, Last: last}, columns)
}

// readTotals visits those of the wanted names.
func readTotals(b archive.Block, wants func(name string) bool, visit func(name string, t total)) error {
	list, err := b.Column(0)
	names := codec.NewReader(list)
	for column := 1; names.Left() > 0; column++ {
		name := names.BareString()
		if !wants(name) {
			continue
		}
		text, err := b.Column(column)
		if err != nil {
			return err
		}
		for r, t := codec.NewReader(text), (total{at: b.First}); r.Left() > 0; {
			t.at += r.BareInt() * stepOf(b.Kind)
			t.Tally = admin.Tally{Allowed: r.BareInt(), Denied: r.BareInt(), Shadow: r.BareInt()}
			if name == "" {
				t.recorded, t.starts = allSlices&^r.BareBits(), r.BareInt()
			}
			if r.Bad() {
				return archive.ErrDamaged
			}
			visit(name, t)
		}
	}
	return err
}

func mergeTotals(kind archive.Kind, blocks []archive.Block) ([]archive.Block, error) {
	all := totals{}
	for _, b := range blocks {
		if err := readTotals(b, func(string) bool { return true }, all.add); err != nil {
			return nil, err
		}
	}
	return all.pack(nil, kind), nil
}
