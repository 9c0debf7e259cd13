package traffic

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
)

// presets are what a run must know before it starts.
type presets struct {
	// began is the date at an uptime of zero, in Unix nanoseconds.
	began int64
	// typicalHold stands in for the release or settlement that a denied call never made.
	typicalHold engine.Duration
	// ids has, by its hash, each id of the replayed policies.
	ids map[uint64]runningTake
	// ended has the numbers of the takes whose release or settlement is on record, and held their times together.
	ended   map[uint64]struct{}
	held    float64
	guesser Guesser
	// proxied is set if any take went by its limits' wait. If none did and the edit
	// changes a wait, assumeProxied shows what that would do to calls that do.
	proxied, assumeProxied bool
	// pathless counts the takes that may have come through forward auth, and have no path.
	pathless int64
	// overrides are those that meet a recorded key, so a million others cost nothing.
	overrides []engine.OverrideStack
	seenTiers map[LimitTier]bool
	// early has the calls that came late because of a wait, at the times that they would have had, and moved their numbers.
	early []*event
	moved map[uint64]bool
}

// runningTake is zero unless its id names an admitted take that has not ended.
type runningTake struct {
	seq uint64
	at  engine.Duration
}

// learn reads the sample once.
func learn(ctx context.Context, calls *sample, p Proposal) (*presets, error) {
	s := &presets{began: calls.began, ids: map[uint64]runningTake{}, ended: map[uint64]struct{}{}, seenTiers: map[LimitTier]bool{}, moved: map[uint64]bool{}}
	tiered := slices.DeleteFunc(slices.Clone(p.After), func(l engine.Limit) bool { return l.Tier == "" })
	findOverrides := s.overrideFinder(ctx, p)
	var arrivals Arrivals
	err := calls.each(ctx, func(e *event) bool {
		if !s.concerns(e) {
			return true
		}
		s.proxied = s.proxied || e.LimitsWait
		if e.LimitsWait && e.Attrs.Get(access.PathAttr) == "" {
			s.pathless++
		}
		s.learnFromID(e)
		findOverrides(e)
		for i := range tiered {
			l := &tiered[i]
			if tier := tierOf(l, e.Attrs); tier != "" && l.Policy() == e.Policy && !s.seenTiers[LimitTier{l.Name, tier}] {
				s.seenTiers[LimitTier{l.Name, strings.Clone(tier)}] = true
			}
		}
		if by := arrivals.Earlier(e.action, e.ID, e.decision.Waited); by > 0 {
			s.early = append(s.early, e.earlier(by))
			s.moved[e.seq] = true
		}
		return true
	})
	slices.SortStableFunc(s.early, func(a, b *event) int { return cmp.Compare(a.elapsed, b.elapsed) })
	s.assumeProxied = !s.proxied && p.changesAWait()
	s.typicalHold = engine.Duration(s.held / float64(max(len(s.ended), 1)))
	return s, err
}

// tierOf is empty unless the call's tier has a cap of its own.
func tierOf(l *engine.Limit, attrs engine.Attrs) string {
	tier := attrs.Get(l.Tier)
	if _, has := l.Caps[tier]; has {
		return tier
	}
	return ""
}

// concerns leaves out the follow-ups of other policies' calls.
func (s *presets) concerns(e *event) bool {
	if e.Policy != "" {
		return true
	}
	_, known := s.ids[hashOf(e.ID)]
	return known
}

func (s *presets) learnFromID(e *event) {
	if e.ID == "" || e.decision.Replayed || e.recorded.Replayed {
		return
	}
	id := hashOf(e.ID)
	take := s.ids[id]
	if take.seq != 0 && (e.action == admin.ActionRelease || e.action == admin.ActionSettle) {
		s.held += float64(e.elapsed - take.at)
		s.ended[take.seq] = struct{}{}
		take = runningTake{}
	}
	if e.action == admin.ActionSettle {
		s.guesser.Settled(e.Policy, e.settlement())
	} else if e.decision.Allowed {
		s.guesser.Admitted(&e.Request)
		take = runningTake{e.seq, e.elapsed}
	}
	s.ids[id] = take
}

// earlier returns what a run needs of the event, and lets go of its block.
func (e *event) earlier(by engine.Duration) *event {
	own := *e
	own.elapsed -= by
	own.Policy, own.ID = strings.Clone(e.Policy), strings.Clone(e.ID)
	own.Attrs, own.Costs = cloneAttrs(e.Attrs), nil
	if len(e.Costs) > 0 {
		own.Costs = engine.Costs{}
	}
	for name, n := range e.Costs {
		own.Costs[strings.Clone(name)] = n
	}
	own.decision = engine.Decision{Allowed: e.decision.Allowed, Replayed: e.decision.Replayed, Lease: e.decision.Lease, Waited: e.decision.Waited}
	own.bans, own.recorded = nil, engine.Recorded{}
	return &own
}

func cloneAttrs(attrs engine.Attrs) engine.Attrs {
	own := make(engine.Attrs, len(attrs))
	for i, a := range attrs {
		own[i] = engine.Attr{Name: strings.Clone(a.Name), Value: strings.Clone(a.Value)}
	}
	return own
}

// own is of for attributes that point into a block, which the key must not keep in memory.
func (k *keyCounter[C]) own(attrs engine.Attrs) *keyed[C] {
	entry, isNew := k.of(attrs)
	if isNew {
		entry.key = cloneAttrs(entry.key)
	}
	return entry
}

// byArrival visits the events at the times, and in the order, that they would have had if no take had waited.
func (s *presets) byArrival(ctx context.Context, calls *sample, visit func(*event)) error {
	early := s.early
	err := calls.each(ctx, func(e *event) bool {
		for len(early) > 0 && early[0].elapsed < e.elapsed {
			visit(early[0])
			early = early[1:]
		}
		if !s.moved[e.seq] && s.concerns(e) {
			visit(e)
		}
		return ctx.Err() == nil
	})
	return cmp.Or(err, ctx.Err())
}

// overrideFinder returns a function that adds the overrides of a call's keys.
func (s *presets) overrideFinder(ctx context.Context, p Proposal) func(*event) {
	byPolicy := map[string][]*limitCounter{}
	for _, l := range p.Before {
		page, _ := p.Rules.Overrides(ctx, engine.OverrideQuery{Limit: l.Name, Count: 1}) // a limit that is not yet in force has none
		if len(page.Overrides) > 0 {
			byPolicy[l.Policy()] = append(byPolicy[l.Policy()], newLimitCounter(l))
		}
	}
	seen := map[string]bool{}
	return func(e *event) {
		for _, l := range byPolicy[e.Policy] {
			if entry, isNew := l.of(e.Attrs); isNew {
				s.addOverrides(ctx, p.Rules, l.Name, entry.key, seen)
				entry.key = nil // it would keep its block in memory
			}
		}
	}
}

func (s *presets) addOverrides(ctx context.Context, rules engine.Host, limit string, key engine.Attrs, seen map[string]bool) {
	// A call that lacks one of the limit's attributes has no key there, and no overrides.
	page, _ := rules.Overrides(ctx, engine.OverrideQuery{Limit: limit, Match: key})
	for _, o := range page.Overrides {
		if name := limit + " " + o.Match.JoinLike(o.Like).String(); !o.InFile && !seen[name] {
			seen[name] = true
			stack := rules.OverrideStack(limit, o.Match, o.Like)
			for i := range stack.Overrides {
				stack.Overrides[i].For = 0
			}
			s.overrides = append(s.overrides, stack)
		}
	}
}
