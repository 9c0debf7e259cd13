package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/codec"
)

// An entry of the limits, or of a stack of overrides, holds their present whole.
// Of their past it holds only what came after a moment, "since", so that a
// change costs the same however many came before it.

func appendMoment(buf []byte, tag codec.Tag, m moment) []byte {
	buf, start := codec.Begin(buf, tag)
	return codec.End(codec.Int(codec.Fixed64(buf, 1, m.at), 2, m.seq), start)
}

func readMoment(r *codec.Reader, tag codec.Tag) (m moment) {
	for range r.Each(tag) {
		m = moment{Time(r.Int(1)), r.Int(2)}
		r.Require(m.seq != forever.seq)
	}
	return m
}

func appendPast(buf []byte, tag codec.Tag, p *past, since moment) []byte {
	for _, n := range p.after(since) {
		var start int
		buf, start = codec.Begin(buf, tag)
		buf = appendMoment(buf, 1, n.until)
		buf = appendLimit(buf, 2, &Limit{Numbers: n.Numbers, Caps: n.caps})
		buf = codec.End(codec.Bool(buf, 3, n.retired), start)
	}
	return buf
}

func (e *Engine) loadPast(r *codec.Reader, tag codec.Tag, p *past) {
	known := p.end()
	for range r.Each(tag) {
		if until, l := readMoment(r, 1), readLimit(r, 2); known.before(until) {
			p.add(pastNumbers{until, l.Numbers, l.Caps, r.Bool(3)})
			e.sawChange(until)
		}
	}
}

func (e *Engine) sawChange(at moment) {
	e.lastChange = moment{max(e.lastChange.at, at.at), max(e.lastChange.seq, at.seq)}
}

func appendRules(buf []byte, d *definitions, since moment) []byte {
	buf, entryStart := beginEntry(buf, rulesPart, opRules)
	buf = codec.Int(buf, 1, d.lastID)
	buf = codec.String(buf, 2, d.source)
	buf = appendMoment(buf, 3, d.recorded)
	buf = appendMoment(buf, 4, since)
	var start int
	for _, m := range d.meters {
		buf, start = codec.Begin(buf, 5)
		buf = codec.Int(buf, 1, m.id)
		buf = appendLimit(buf, 2, &m.limit)
		buf = codec.Bool(buf, 3, m.retired)
		buf = codec.End(appendPast(buf, 4, &m.past, since), start)
	}
	for i := range d.successors {
		buf, start = codec.Begin(buf, 6)
		buf = codec.Fixed64(buf, 1, d.successors[i].at)
		buf = codec.End(appendLimit(buf, 2, &d.successors[i].limit), start)
	}
	return codec.End(buf, entryStart)
}

// loadRules replaces the definitions, and keeps the usage of the meters that stay.
func (e *Engine) loadRules(r *codec.Reader) error {
	d := definitions{lastID: r.Int(1), source: r.Copy(2), recorded: readMoment(r, 3)}
	since := readMoment(r, 4)
	for range r.Each(5) {
		m, err := e.loadMeter(r)
		if err != nil {
			return err
		}
		m.past.dropAfter(since) // the end of a trial that was confirmed on another node
		e.loadPast(r, 4, &m.past)
		d.meters = append(d.meters, m)
	}
	for range r.Each(6) {
		at := Time(r.Int(1))
		l, err := readValidLimit(r, 2)
		if err != nil {
			return err
		}
		d.successors = append(d.successors, successor{at, l})
	}
	e.sawChange(d.recorded)
	e.install(d)
	return nil
}

// loadMeter leaves a meter alone if it has its stored limit already. Each edit
// stores all limits, and a start goes through every edit in the journal.
func (e *Engine) loadMeter(r *codec.Reader) (*meter, error) {
	id := r.Int(1)
	m := e.rules.Load().byID[id]
	ahead := *r
	stored := ahead.String(2)
	retired := ahead.Bool(3)
	if m != nil && stored != "" && stored == m.loadedFrom && retired == m.retired {
		return m, nil
	}
	l, err := readValidLimit(r, 2)
	if err != nil {
		return nil, err
	}
	if m == nil || !m.limit.SharesUsage(l) {
		m = e.newMeter(id, l)
	}
	m.set(l, retired)
	m.loadedFrom = strings.Clone(stored)
	return m, nil
}

func readValidLimit(r *codec.Reader, tag codec.Tag) (Limit, error) {
	l := *readLimit(r, tag)
	named := l
	named.Name = ownerOf(l.Name)
	if err := named.Validate(); err != nil {
		return l, fmt.Errorf("%w: %s", errMalformed, err.Error())
	}
	return l, nil
}

func appendStack(buf []byte, shard int, limit string, match Attrs, s *stack, since moment) []byte {
	buf, entryStart := beginEntry(buf, shard, opStack)
	buf = codec.String(buf, 1, limit)
	buf = appendAttrs(buf, 2, match)
	for i := range s.layers {
		buf = appendLayer(buf, 4, &s.layers[i])
	}
	// A stack's past only grows, so a reader needs no "since" to tell what is new.
	buf = appendPast(buf, 5, &s.past, since)
	return codec.End(buf, entryStart)
}

func appendLayer(buf []byte, tag codec.Tag, l *layer) []byte {
	buf, start := codec.Begin(buf, tag)
	if l.Numbers != (Numbers{}) {
		buf = appendLimit(buf, 1, &Limit{Numbers: l.Numbers})
	}
	buf = codec.Int(buf, 2, l.origin)
	if l.origin == timed {
		buf = codec.Fixed64(buf, 3, l.until)
	}
	buf = codec.Bool(buf, 4, l.block)
	buf = codec.Bool(buf, 5, l.exempt)
	buf = codec.String(buf, 6, l.reason)
	return codec.End(codec.String(buf, 7, l.by), start)
}

func readLayer(r *codec.Reader) layer {
	return layer{
		Numbers: readLimit(r, 1).Numbers, origin: origin(r.Int(2)), until: cmp.Or(Time(r.Int(3)), never),
		block: r.Bool(4), exempt: r.Bool(5), reason: r.Copy(6), by: r.Copy(7),
	}
}

func (e *Engine) loadStack(r *codec.Reader) {
	limit, match := r.String(1), readAttrs(r, 2, nil)
	var layers []layer
	for range r.Each(4) {
		layers = append(layers, readLayer(r))
	}
	if r.Bad() {
		return
	}
	e.changeStack(limit, match, func(s *stack) {
		s.layers = layers
		e.loadPast(r, 5, &s.past)
	})
}
