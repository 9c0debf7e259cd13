package engine

import (
	"github.com/sluice/sluice/internal/codec"
)

// Evidence is what stood behind a denial, real or shadow, taken under the same
// locks. It is packed, since a flood makes one for each call, and can be stored.
type Evidence struct {
	// Terms has each limit's verdict, numbers and overrides, which like denials
	// share, and Usage what the keys had used.
	Terms, Usage string
}

// KeepEvidence makes the engine put an [Evidence] in the trace of each denial.
func (e Host) KeepEvidence() { e.keepsEvidence.Store(true) }

// packTerms gives the part of the evidence that changes only with the limit.
func (m *meter) packTerms(n Numbers, tier string) string {
	l := &m.limit
	buf := appendLimit(nil, 1, &Limit{Name: l.Name, Kind: l.Kind, Per: l.Per, Counts: l.Counts, Prefix: l.Prefix, Shadow: l.Shadow, Numbers: n})
	return string(codec.String(buf, 2, tier))
}

// gatherEvidence is for a call that has been judged, and has changed nothing yet.
func (c *call) gatherEvidence() {
	const usualBytes, bytesAtOnce = 64, 1024
	if cap(c.spareBytes) < usualBytes {
		c.spareBytes = make([]byte, 0, bytesAtOnce)
	}
	terms, used := c.scratch[:0], c.spareBytes
	for i := range c.plan {
		s := &c.plan[i]
		terms = c.appendTerms(terms, s)
		used = c.appendUsed(used, s)
	}
	c.scratch = terms
	c.spareBytes = used[len(used):]
	if c.lastTerms != string(terms) { // most denials have those of the one before, and need no copy
		c.lastTerms = string(terms)
	}
	c.evidence = Evidence{c.lastTerms, codec.View(used)}
}

func (c *call) appendTerms(buf []byte, s *step) []byte {
	buf, start := codec.Begin(buf, 1)
	switch m := s.meter; {
	case s.tier == "":
		buf = append(buf, m.own.packed...)
	case m.tiers[s.tier] != nil:
		buf = append(buf, m.tiers[s.tier].packed...)
	default:
		buf = append(buf, m.packTerms(forTier(m.own.Numbers, nil, s.tier), s.tier)...)
	}
	buf = codec.Bool(codec.Int(buf, 3, s.size), 4, s.off)
	for _, stack := range s.stacks {
		buf = appendActiveLayers(buf, 5, stack, c.now)
	}
	if code := s.refusal.code; s.denies {
		buf = codec.String(codec.String(buf, 6, code), 7, s.message(code))
	}
	return codec.End(buf, start)
}

func appendActiveLayers(buf []byte, tag codec.Tag, s matchedStack, now Time) []byte {
	buf, start := codec.Begin(buf, tag)
	buf = codec.String(codec.Strings(buf, 1, s.group.names), 2, s.key)
	for i := range s.layers {
		if l := &s.layers[i]; l.activeAt(now) {
			buf = appendLayer(buf, 3, l)
		}
	}
	return codec.End(buf, start)
}

func (c *call) appendUsed(buf []byte, s *step) []byte {
	ban := s.banState(&c.beside, c.now)
	buf, start := codec.Begin(buf, 1)
	buf = codec.Int(buf, 1, s.used)
	if s.denies {
		buf = codec.Int(buf, 2, s.refusal.wait.In(Millisecond))
	}
	hasManyLeases := s.meter.spec.leases && s.used > mostKeptLeases
	if !hasManyLeases {
		opensIn, resetsIn := s.waits(c.now)
		buf = codec.Int(codec.Int(buf, 3, opensIn.In(Millisecond)), 4, resetsIn.In(Millisecond))
	}
	buf = codec.Bool(buf, 5, s.isWarned())
	buf = codec.Int(codec.Int(buf, 6, ban.left.In(Millisecond)), 7, ban.strikes)
	if len(s.stacks) > 0 {
		buf = codec.Fixed64(buf, 8, c.now)
	}
	buf = codec.Int(buf, 9, s.line.length())
	if held, ok := s.usage.(*slots); ok && s.live && !hasManyLeases {
		buf = appendHolders(buf, 10, held, s.runsOut, c.now)
	}
	return codec.End(buf, start)
}

// mostKeptLeases keeps each denial of a flood from looking at, and storing, any number of leases.
const mostKeptLeases = 8

func appendHolders(buf []byte, tag codec.Tag, held *slots, x expiry, now Time) []byte {
	var row Usage
	held.describe(&row, x, now)
	for _, l := range row.Leases {
		var start int
		buf, start = codec.Begin(buf, tag)
		buf = codec.Int(codec.String(buf, 1, l.ID), 2, l.Age.In(Millisecond))
		buf = codec.End(codec.Int(buf, 3, l.ExpiresIn.In(Millisecond)), start)
	}
	return buf
}

// Limits gives those that applied, with the fields that make their keys and the numbers of their tiers.
func (e Evidence) Limits() (limits []Limit) {
	terms := codec.NewReader(e.Terms)
	for range terms.Each(1) {
		limits = append(limits, *readLimit(&terms, 1))
	}
	return limits
}

// Verdicts gives what Peek would have, for the request with these attributes.
// It leaves out a ring's entries and the notes of leases, and the leases too if there are more than eight.
func (e Evidence) Verdicts(attrs Attrs) (verdicts []Verdict) {
	terms, usage := codec.NewReader(e.Terms), codec.NewReader(e.Usage)
	for range terms.Each(1) {
		used := codec.NewReader(usage.String(1))
		if v, ok := readVerdict(&terms, &used, attrs); ok {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// readVerdict rebuilds enough of a key's state to describe it as Peek does.
func readVerdict(r, used *codec.Reader, attrs Attrs) (v Verdict, ok bool) {
	l := readLimit(r, 1)
	m := &meter{spec: l.Kind.spec(), name: l.Name, per: l.Per, unit: l.Unit(), limit: *l}
	if m.spec == nil {
		return v, false
	}
	k := keyState{meter: m, tier: r.Copy(2), terms: &terms{Numbers: l.Numbers}, key: keyOf(l.ByNetwork(attrs), l.Per)}
	if k.tier != "" {
		put(&m.tiers, k.tier, k.terms)
	}
	size, off := r.Int(3), r.Bool(4)
	for range r.Each(5) {
		s := matchedStack{group: &overrideGroup{names: r.Copies(1)}}
		s.stack = &stack{key: r.Copy(2)}
		for range r.Each(3) {
			s.layers = append(s.layers, readLayer(r))
		}
		k.stacks = append(k.stacks, s)
	}
	duration := func(tag codec.Tag) Duration { return Duration(mulDiv(used.Int(tag), int64(Millisecond), 1)) }
	k.used = used.Int(1)
	wait, opensIn, resetsIn := duration(2), duration(3), duration(4)
	warned := used.Bool(5)
	ban := banState{duration(6), used.Int(7)}
	now := Time(used.Int(8))
	k.layStacks(now)
	k.size, k.off = size, off
	v = Verdict{Usage: k.outline(ban, now), Sources: k.sources(now)}
	v.OpensIn, v.ResetsIn, v.Warned = opensIn, resetsIn, warned
	v.Waiting = used.Int(9)
	for range used.Each(10) {
		v.Leases = append(v.Leases, Lease{ID: used.Copy(1), Age: duration(2), ExpiresIn: duration(3)})
	}
	if code := Code(r.Copy(6)); code != "" {
		v.Denial = &Denial{Code: code, Limit: l.Name, Message: r.Copy(7), RetryAfter: wait}
	}
	return v, !r.Bad() && !used.Bad()
}
