package format1

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/policy"
)

type moment struct {
	At  int64 `json:"at"`
	Seq int64 `json:"seq"`
}

func (a moment) compare(b moment) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Seq, b.Seq))
}

// numbers are cap, window, burst, lease, retry_after, min_cost and max_cost.
type numbers [7]int64

func numbersOf(n engine.Numbers) numbers {
	return numbers{n.Cap, int64(n.Window), n.Burst, int64(n.Lease), int64(n.RetryAfter), n.MinCost, n.MaxCost}
}

func (n numbers) append(buf []byte) []byte {
	for i, value := range n {
		buf = codec.Int(buf, codec.Tag(4+i), value)
	}
	return buf
}

func appendPast(buf []byte, tag codec.Tag, until moment, n numbers, retired bool) []byte {
	return nest(buf, tag, func(buf []byte) []byte {
		buf = nest(buf, 1, func(buf []byte) []byte { return codec.Int(codec.Fixed64(buf, 1, until.At), 2, until.Seq) })
		return codec.Bool(nest(buf, 2, n.append), 3, retired)
	})
}

type storedMeter struct {
	ID      int64        `json:"id"`
	Limit   engine.Limit `json:"limit"`
	Retired bool         `json:"retired"`
	Past    []struct {
		Until moment `json:"until"`
		engine.Numbers
		Retired bool `json:"retired"`
	} `json:"past"`
}

func (c *Converter) appendRules(buf []byte, text string) ([]byte, error) {
	var stored struct {
		LastID int64         `json:"last_id"`
		Meters []storedMeter `json:"meters"`
	}
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return buf, fmt.Errorf("%w: %w", errMalformed, err)
	}
	buf = codec.Int(buf, 1, stored.LastID)
	for _, m := range stored.Meters {
		c.limits[m.ID] = m.Limit
		buf = nest(buf, 5, m.append)
	}
	return buf, nil
}

func (m storedMeter) append(buf []byte) []byte {
	buf = nest(codec.Int(buf, 1, m.ID), 2, func(buf []byte) []byte {
		buf = codec.String(buf, 1, m.Limit.Name)
		buf = codec.String(buf, 2, m.Limit.Kind)
		buf = codec.Strings(buf, 3, m.Limit.Per)
		buf = numbersOf(m.Limit.Numbers).append(buf)
		return codec.Bool(codec.String(buf, 11, m.Limit.Message), 12, m.Limit.Shadow)
	})
	buf = codec.Bool(buf, 3, m.Retired)
	for _, p := range m.Past {
		buf = appendPast(buf, 4, p.Until, numbersOf(p.Numbers), p.Retired)
	}
	return buf
}

// layer is an override with the stretch of time for which it was in force.
type layer struct {
	numbers
	from, until           moment
	origin, block, exempt int64
	reason, by            string
}

func readLayer(in *codec.Reader) (l layer) {
	for i := range l.numbers {
		l.numbers[i] = in.BareInt()
	}
	l.from = moment{in.BareInt(), in.BareInt()}
	l.until = moment{in.BareInt(), in.BareInt()}
	l.origin, l.block, l.exempt = in.BareInt(), in.BareInt(), in.BareInt()
	l.reason, l.by = in.BareString(), in.BareString()
	return l
}

func (l layer) append(buf []byte) []byte {
	buf = codec.Int(nest(buf, 1, l.numbers.append), 2, l.origin)
	if l.until.At != math.MaxInt64 {
		buf = codec.Fixed64(buf, 3, l.until.At)
	}
	buf = codec.Int(codec.Int(buf, 4, l.block), 5, l.exempt)
	return codec.String(codec.String(buf, 6, l.reason), 7, l.by)
}

// appendStack keeps the layers that outlast the stack's last change, and adds
// up the others to the numbers that were in force before each change.
func appendStack(buf []byte, in *codec.Reader) []byte {
	buf = appendAttrs(codec.String(buf, 1, in.BareString()), 2, readAttrs(in))
	var layers []layer
	var changes []moment
	var last moment
	for range count(in) {
		l := readLayer(in)
		layers = append(layers, l)
		changes = append(changes, l.from, l.until)
		last = slices.MaxFunc([]moment{last, l.from}, moment.compare)
		if replaced := l.until.Seq != 0 && l.until.At != math.MaxInt64; replaced {
			last = slices.MaxFunc([]moment{last, l.until}, moment.compare)
		}
	}
	for _, l := range layers {
		if l.until.compare(last) > 0 {
			buf = nest(buf, 4, l.append)
		}
	}
	slices.SortFunc(changes, moment.compare)
	for _, at := range slices.Compact(changes) {
		if at.compare(last) <= 0 {
			buf = appendPast(buf, 5, at, numbersBefore(layers, at), false)
		}
	}
	return buf
}

func numbersBefore(layers []layer, at moment) (sum numbers) {
	for i := range layers {
		if l := &layers[i]; l.from.compare(at) < 0 && l.until.compare(at) >= 0 {
			for field, value := range l.numbers {
				sum[field] = cmp.Or(value, sum[field])
			}
		}
	}
	return sum
}

func (c *Converter) appendNote(buf []byte, in *codec.Reader) []byte {
	key, exists, value := in.BareString(), in.BareInt() != 0, in.Rest()
	switch key {
	case "state":
		c.state = value
	case "policies":
		c.text = value
	}
	buf = codec.String(buf, 2, key)
	if exists {
		buf = codec.Strings(buf, 5, []string{value})
	}
	return buf
}

// nodesSource is how a node marks the limits that it took from its policies file.
const nodesSource = "policies file"

// Trials returns an entry that hands the running trials to the engine, or
// nothing if there are none. In format 1 only a note told of them.
func (c *Converter) Trials() ([]byte, error) {
	var state struct {
		Trials []policy.Trial `json:"trials"`
	}
	// A program that embeds the database has no such note, or one of its own.
	if json.Unmarshal([]byte(c.state), &state) != nil || len(state.Trials) == 0 {
		return nil, nil
	}
	limits, err := policy.Parse("the stored policies", []byte(c.text))
	if err != nil {
		return nil, err
	}
	for i := range limits {
		limits[i].Overrides = nil
	}
	// By this engine's clock no trial has ended yet.
	e, err := engine.New(engine.Options{Clock: new(engine.ManualClock)})
	if err == nil {
		err = e.Host().Restore(make([]persist.Snapshot, persist.Parts), []persist.Segment{{Data: c.rules}})
	}
	if err == nil {
		_, err = e.Apply(context.Background(), engine.Update{Limits: limits, Trials: policy.Tried(limits, state.Trials), Source: nodesSource})
	}
	if err != nil {
		return nil, err
	}
	return e.Host().Snapshot(rulesPart, nil).Data, nil
}
