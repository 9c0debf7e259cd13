package traffic_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
	"github.com/sluice/sluice/internal/traffic/recordfile"
)

func noise(random *rand.Rand) string { return fmt.Sprintf("%x%x", random.Uint64(), random.Uint64()) }

func hasGap(gaps []admin.Gap, part admin.GapPart, cause admin.GapCause) bool {
	return slices.ContainsFunc(gaps, func(g admin.Gap) bool { return g.Lacks == part && g.Cause == cause })
}

func TestAFloodPushesOutNobodyElsesDenial(t *testing.T) {
	s, random := running(t, archive.Settings{Size: archive.MinSize}), rand.New(rand.NewPCG(1, 2))
	for range 4 {
		s.take("pay", "payer=ann")
	}
	const seconds, perSecond = 200, 300
	for range seconds {
		s.clock.Advance(engine.Second)
		for range perSecond {
			s.take("web", "client=%s", noise(random))
			s.take("pay", "payer=flood invoice=%s", noise(random))
		}
		s.flush()
		if size := s.recordBytes(); size > archive.MinSize {
			t.Fatalf("the file has %d bytes", size)
		}
	}
	s.restartAfter(engine.Second)
	for _, each := range []bool{false, true} {
		events, gaps := s.log(admin.LogQuery{Match: attrs("payer=ann"), Each: each})
		if len(events) != 1 || events[0].Why.Limits[0].Used != 3 {
			t.Errorf("ann has %+v", events)
		}
		if !hasGap(gaps, admin.LacksCalls, admin.GapDropped) || !hasGap(gaps, admin.LacksSomeDenials, admin.GapDropped) || len(gaps) != 2 {
			t.Errorf("the gaps are %s", describeGaps(gaps))
		}
	}
	want(t, s.count(admin.LogQuery{Policy: "web", Since: s.now().Add(-5 * time.Second)}), 5*perSecond)
	want(t, s.chart(admin.SeriesQuery{Since: opening, Step: engine.Hour}), fmt.Sprintf("1h: ^^%d/%d", seconds*perSecond+6, seconds*perSecond-2))
	want(t, must.Get(s.Status(t.Context())).Record.MostBytes, archive.MinSize)
}

func TestAFloodWhoseCostsSwayAnotherLimitStillMerges(t *testing.T) {
	s := running(t, archive.Settings{})
	for range 3 {
		s.take("pay", "payer=ann invoice=1")
	}
	must.Get(s.Charge(t.Context(), engine.Request{Policy: "pay", Attrs: attrs("payer=bob invoice=1"), Cost: 996}))
	must.Get(s.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{Limit: "pay.per-payer", Match: attrs("payer=ann"), Block: true}}))
	for i := range 100_000 {
		must.Get(s.Take(t.Context(), engine.Request{Policy: "pay", Attrs: attrs("payer=ann invoice=1"), Cost: 1 + int64(i%2)}))
	}
	s.stop()
	listing := must.Get(recordfile.Beside(s.path("sluice.db")).Open(t.Context()))
	defer listing.Close()
	for _, key := range listing.Keys() {
		if key.Kind == archive.Denials && key.Raw > 2000 {
			t.Errorf("the denials take %d bytes", key.Raw)
		}
	}
}

func TestASmallerSizeShrinksTheFile(t *testing.T) {
	s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		s.take("web", "client=%s", noise(random))
		s.clock.Advance(engine.Millisecond)
		if i%2000 == 0 {
			s.flush()
		}
	}
	s.stop()
	before := s.recordBytes()
	s.start(traffic.Keeping{Settings: archive.Settings{Size: archive.MinSize}})
	s.flush()
	if after, calls := s.recordBytes(), s.count(admin.LogQuery{}); before < 3*archive.MinSize/2 || after > archive.MinSize || calls < 20_000 {
		t.Errorf("%d bytes became %d, with %d calls", before, after, calls)
	}
}

func TestUnusedAttributesNeverReachTheFile(t *testing.T) {
	s := running(t, archive.Settings{})
	for range 4 {
		s.take("pay", "token=hunter2 payer=ann client=elsewhere")
	}
	s.take("pay", "payer=bob invoice=kept")
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditRemove, Limit: "pay.per-invoice"}))
	s.flush()
	s.take("pay", "payer=bob invoice=elsewhere")
	s.stop()
	file := must.Get(os.ReadFile(s.path("sluice.db.record")))
	if !bytes.Contains(file, []byte("kept")) || bytes.Contains(file, []byte("hunter2")) || bytes.Contains(file, []byte("elsewhere")) {
		t.Error("the file must have what a limit used at the time, and nothing else")
	}
}

func TestDamageIsToldAndCostsOnlyWhatItHit(t *testing.T) {
	s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(1, 2))
	const hours, perHour = 40, 100
	for range hours {
		for range perHour {
			s.take("web", "client=%s", noise(random))
		}
		s.clock.Advance(engine.Hour)
		s.flush()
	}
	s.stop()
	sound, partial := must.Get(os.ReadFile(s.path("sluice.db.record"))), 0
	for round := range 150 {
		must.Do(t, os.WriteFile(s.path("sluice.db.record"), damage(sound, random), 0o600))
		s.start(traffic.Keeping{})
		for _, stage := range []string{"before", "after"} {
			events, gaps := s.log(admin.LogQuery{Policy: "web", Count: engine.MaxPage})
			if len(events) < hours*perHour && !hasGap(gaps, admin.LacksCalls, admin.GapDamaged) {
				t.Fatalf("round %d, %s a write: %d calls, and the gaps are %s", round, stage, len(events), describeGaps(gaps))
			}
			if len(events) > 0 && len(events) < hours*perHour {
				partial++
			}
			s.chart(admin.SeriesQuery{Span: 2 * engine.Day})
			s.take("pay", "payer=%d", round)
			s.flush()
		}
		want(t, s.count(admin.LogQuery{Policy: "pay"}), 2)
		s.stop()
	}
	if partial == 0 {
		t.Error("no damage left a part of the calls")
	}
}

func damage(sound []byte, random *rand.Rand) []byte {
	file, page := slices.Clone(sound), 4096*random.IntN(len(sound)/4096)
	switch random.IntN(5) {
	case 0:
		return file[:random.IntN(len(file))]
	case 1:
		clear(file[page : page+4096])
	case 2:
		copy(file[page+8:page+4096], sound[4096*random.IntN(len(sound)/4096)+8:])
	default: // most of bbolt's own numbers are near the starts of pages
		for range 20 {
			file[4096*(2+random.IntN(len(sound)/4096-2))+random.IntN(1<<random.IntN(12))] ^= 1 << random.IntN(8)
		}
	}
	return file
}

// alteredShelf stands between the record and each listing of its file.
type alteredShelf struct {
	archive.Shelf
	alter func(archive.Listing) archive.Listing
}

func (s alteredShelf) Open(ctx context.Context) (archive.Listing, error) {
	listing, err := s.Shelf.Open(ctx)
	if err != nil {
		return nil, err
	}
	return s.alter(listing), nil
}

func (s *site) alterListings(alter func(archive.Listing) archive.Listing) {
	s.wrap = func(file archive.Shelf) archive.Shelf { return alteredShelf{file, alter} }
}

// failingListing refuses changes while it is told to.
type failingListing struct {
	archive.Listing
	failing bool
}

func (l failingListing) Change(ctx context.Context, remove []archive.Key, add []archive.Block, room int64) error {
	if l.failing {
		return errors.New("input/output error")
	}
	return l.Listing.Change(ctx, remove, add, room)
}

func TestCallsWaitInMemoryForADiskThatFails(t *testing.T) {
	s, failing, random := newSite(t), new(atomic.Bool), rand.New(rand.NewPCG(1, 2))
	failing.Store(true)
	s.alterListings(func(l archive.Listing) archive.Listing { return failingListing{l, failing.Load()} })
	s.start(traffic.Keeping{})
	for range 4 {
		s.take("pay", "payer=ann")
	}
	if err := s.FlushRecord(t.Context()); err == nil || !strings.Contains(must.Get(s.Status(t.Context())).Record.Error, "input/output error") {
		t.Errorf("the failure is not told: %v", err)
	}
	want(t, s.count(admin.LogQuery{}), 4)
	for i := range 45_000 {
		var long strings.Builder
		for range 30 {
			long.WriteString(noise(random))
		}
		s.take("web", "client=%s", &long)
		if i%5000 == 0 {
			s.clock.Advance(engine.Second)
			_ = s.FlushRecord(t.Context()) // as above
		}
	}
	failing.Store(false)
	s.flush()
	want(t, must.Get(s.Status(t.Context())).Record.Error, "")
	s.restartAfter(0)
	events, gaps := s.log(admin.LogQuery{Policy: "pay"})
	if len(events) != 1 || events[0].Why == nil || len(gaps) != 1 || !hasGap(gaps, admin.LacksCalls, admin.GapUnwritten) {
		t.Errorf("got %+v, with the gaps %s", events, describeGaps(gaps))
	}
}

// crowdedListing has no room while it is full.
type crowdedListing struct {
	archive.Listing
	full bool
}

func (l crowdedListing) Room(ctx context.Context, wanted int64) int64 {
	if l.full {
		return 0
	}
	return l.Listing.Room(ctx, wanted)
}

func TestAFullDiskIsToldBeforeAnyWriteHasFailed(t *testing.T) {
	s, full := newSite(t), new(atomic.Bool)
	s.alterListings(func(l archive.Listing) archive.Listing { return crowdedListing{l, full.Load()} })
	isTold := func() bool { return strings.Contains(must.Get(s.Status(t.Context())).Record.Error, "no room") }
	full.Store(true)
	s.start(traffic.Keeping{Off: true})
	want(t, isTold(), false)
	s.restartAfter(0)
	want(t, isTold(), true)
	full.Store(false)
	s.flush()
	want(t, isTold(), false)
}

// tightListing is small, and finds no free pages for some changes.
type tightListing struct {
	archive.Listing
	refusals *atomic.Int64
}

func (tightListing) Room(context.Context, int64) int64 { return archive.MinSize }

func (l tightListing) Change(ctx context.Context, remove []archive.Key, add []archive.Block, room int64) error {
	if l.refusals.Add(-1) >= 0 {
		return archive.ErrNoRoom
	}
	return l.Listing.Change(ctx, remove, add, room)
}

func TestMakingRoomForAFloodSparesDenialsAndTotals(t *testing.T) {
	for refused := range int64(13) {
		s, refusals, random := newSite(t), new(atomic.Int64), rand.New(rand.NewPCG(1, 2))
		s.alterListings(func(l archive.Listing) archive.Listing { return tightListing{l, refusals} })
		s.start(traffic.Keeping{})
		for range 4 {
			s.take("pay", "payer=ann")
		}
		s.flush()
		s.clock.Advance(engine.Second)
		const calls = 20_000
		for range calls {
			s.take("web", "client=%s", noise(random))
		}
		refusals.Store(refused)
		_ = s.FlushRecord(t.Context()) // what it cannot store waits for the next time
		s.restartAfter(engine.Second)
		if events, gaps := s.log(admin.LogQuery{Match: attrs("payer=ann"), Denied: true}); len(events) != 1 || len(gaps) != 0 {
			t.Errorf("after %d refusals ann has %+v, and the gaps are %s", refused, events, describeGaps(gaps))
		}
		want(t, s.chart(admin.SeriesQuery{Since: opening, Step: engine.Hour}), fmt.Sprintf("1h: ^^%d/1", calls+3))
	}
}
