package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// View is the archive at one moment, for one question. It holds up no writer.
type View struct {
	plan *plan
}

// View reads ahead the small blocks of some kinds that a writer may soon merge.
func (a *Archive) View(ctx context.Context, kinds ...Kind) (v *View, err error) {
	release, err := a.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	for range maxAttempts {
		v, err = a.view(ctx, kinds)
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	if err != nil && ctx.Err() == nil {
		err = engine.Errorf(engine.ErrUnavailable, "cannot read the record of calls in %s: %v", a.shelf.Location(), err)
	}
	return v, err
}

func (a *Archive) view(ctx context.Context, kinds []Kind) (*View, error) {
	listing, err := a.shelf.Open(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	unstored := a.taken.with(a.pending)
	a.mu.Unlock()
	p := a.newPlan(listing, unstored)
	stored, err := readNotes(ctx, &p.source, listing.Keys(), p.now)
	for _, kind := range kinds {
		if err == nil {
			err = p.readAhead(ctx, p.byKind[kind])
		}
	}
	if err != nil {
		listing.Close()
		return nil, err
	}
	p.Settings = a.given.or(stored.Settings)
	p.gaps = slices.Concat(p.gaps, stored.gaps, endingBy(listing.Lost(), p.now))
	inForce := a.withDefaults(p.Settings)
	p.expire(inForce.Age.Milliseconds()) // which the shelf does only when it is written to
	a.noteContent(p, len(listing.Lost()) > 0)
	a.lacksRoom.Store(listing.Room(ctx, inForce.Size) < MinRoom)
	return &View{p}, nil
}

func (p *plan) readAhead(ctx context.Context, keys []Key) error {
	for _, key := range keys[max(len(keys)-4*mergeAt, 0):] {
		if key.Size >= smallBytes || key.Kind.Period(key.First) < key.Kind.Period(keys[len(keys)-1].First)-1 {
			continue
		}
		b, err := p.read(ctx, key)
		if err == nil {
			p.held[key] = b.Data
		} else if !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	return nil
}

// Now is the time of the view.
func (v *View) Now() int64 { return v.plan.now }

// Close ends the view.
func (v *View) Close() { v.plan.listing.Close() }

// Keys lists, by kind and time, the blocks with content from first to last.
func (v *View) Keys(first, last int64, kinds ...Kind) (keys []Key) {
	for _, kind := range kinds {
		for _, k := range v.plan.byKind[kind] {
			if k.Last >= first && k.First <= last {
				keys = append(keys, k)
			}
		}
	}
	return keys
}

// Use hands a block to use. If it is gone or damaged, or use says that it is, the view has one more gap.
func (v *View) Use(ctx context.Context, key Key, use func(Block) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b, err := v.plan.read(ctx, key)
	if err == nil {
		err = use(b)
	}
	cause := admin.GapDamaged
	switch {
	case errors.Is(err, ErrConflict):
		cause = admin.GapDropped
	case err != nil && !errors.Is(err, ErrDamaged):
		return engine.Errorf(engine.ErrUnavailable, "cannot read the record of calls: %v", err)
	case err == nil:
		return nil
	}
	v.plan.gaps = append(v.plan.gaps, GapOf(key, cause))
	return nil
}

// Gaps gives those that are known so far in some kinds, cut to a range.
func (v *View) Gaps(first, last int64, kinds ...Kind) (gaps []Gap) {
	for _, g := range JoinGaps(v.plan.gaps) {
		if g.Last >= first && g.First <= last && (g.Kind == Any || slices.Contains(kinds, g.Kind)) {
			gaps = append(gaps, Gap{g.Kind, max(g.First, first), min(g.Last, last), g.Cause})
		}
	}
	return gaps
}

// health is the archive as it was last seen.
type health struct {
	admin.RecordHealth
	seen time.Time
}

const healthLasts = 15 * time.Second

// Health waits for no write.
func (a *Archive) Health(ctx context.Context) admin.RecordHealth {
	h := a.health.Load()
	if h == nil || time.Since(h.seen) > healthLasts {
		select {
		case a.turn <- struct{}{}:
			if v, err := a.view(ctx, nil); err == nil {
				v.Close()
			} else if h == nil || h.Error == "" {
				a.noteFailure(err)
			}
			<-a.turn
		default:
		}
	}
	return a.lastHealth().RecordHealth
}

// Foreseen is the Error of [Archive.Health] that a write would bring, as far as is known without one.
func (a *Archive) Foreseen() string {
	if a.lacksRoom.Load() {
		return a.DescribeFailure(ErrNoRoom)
	}
	return ""
}

// DescribeFailure words an error of the shelf for an operator.
func (a *Archive) DescribeFailure(err error) string {
	return fmt.Sprintf("cannot keep the record of calls in %s: %v", a.shelf.Location(), err)
}

func (a *Archive) lastHealth() health {
	if h := a.health.Load(); h != nil {
		return *h
	}
	s := a.withDefaults(a.given)
	return health{RecordHealth: admin.RecordHealth{Location: a.shelf.Location(), MostBytes: s.Size, MaxAge: engine.Duration(s.Age)}}
}

// noteContent, like noteFailure, needs the turn.
func (a *Archive) noteContent(p *plan, isDamaged bool) {
	oldest := func(kind Kind) (since time.Time) {
		if keys := p.byKind[kind]; len(keys) > 0 {
			since = time.UnixMilli(keys[0].First).UTC()
		}
		return since
	}
	h, s := a.lastHealth(), a.withDefaults(p.Settings)
	h.Bytes, h.MostBytes, h.MaxAge = p.weight(), s.Size, engine.Duration(s.Age)
	h.CallsSince, h.DenialsSince, h.TotalsSince = oldest(Calls), oldest(Denials), oldest(Hours)
	h.Damaged = isDamaged
	h.seen = time.Now()
	a.health.Store(&h)
}

func (a *Archive) noteFailure(err error) {
	h := a.lastHealth()
	h.Error = ""
	if err != nil {
		h.Error = a.DescribeFailure(err)
	}
	a.health.Store(&h)
}
