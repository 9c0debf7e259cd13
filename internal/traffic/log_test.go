package traffic_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic/archive"
	"github.com/sluice/sluice/internal/wire"
)

func asJSON(v any) string { return string(must.Get(wire.EncodeAnswer(v))) }

func (s *site) callAtRandom(random *rand.Rand) {
	ctx, id := s.t.Context(), fmt.Sprint("id", random.IntN(30))
	job := engine.Request{Policy: "job", Attrs: attrs(fmt.Sprint("agent=", random.IntN(3))), Costs: engine.Costs{"tokens": random.Int64N(700)}}
	// An id may be unknown, or another request's. Such a call is in neither record.
	switch random.IntN(8) {
	case 0, 1:
		job.ID, job.Lease = id, engine.Duration(random.IntN(2))*engine.Second
		_, _ = s.Take(ctx, job)
	case 2:
		_, _ = s.Settle(ctx, engine.Settlement{ID: id, Costs: job.Costs})
	case 3:
		_, _ = s.Release(ctx, id)
	case 4:
		_, _ = s.Charge(ctx, job)
	case 5:
		s.take("web", "client=10.0.%d.%d", random.IntN(3), random.IntN(200))
	default:
		s.take("pay", "payer=%d invoice=%d", random.IntN(4), random.IntN(9))
	}
}

func TestTheLogHasWhatTailHadThroughRestartsMergesAndPages(t *testing.T) {
	s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(1, 2))
	var tailed []admin.Event
	for range 4 {
		for range 1000 {
			s.clock.Advance(engine.Duration(random.IntN(2)*random.IntN(3000)) * engine.Millisecond)
			s.callAtRandom(random)
			if random.IntN(20) == 0 {
				s.flush()
			}
		}
		tailed = append(tailed, must.Get(s.Events(t.Context(), admin.EventQuery{From: 1, Count: engine.MaxPage})).Events...)
		s.restartAfter(20 * engine.Minute)
	}
	for _, q := range []admin.LogQuery{{Count: engine.MaxPage}, {Count: 97}, {Count: 97, Newest: true}} {
		q.Each = true
		logged, _ := s.log(q)
		want(t, len(logged), len(tailed))
		for i, e := range logged[:min(len(logged), len(tailed))] {
			isDenial := e.Decision != nil && (!e.Decision.Allowed || len(e.Decision.Shadow) > 0)
			want(t, e.Why != nil, isDenial)
			e.Seq, e.Why = tailed[i].Seq, nil
			if got, want := asJSON(e), asJSON(tailed[i]); got != want {
				t.Fatalf("%+v, event %d:\n got %swant %s", q, i, got, want)
			}
		}
	}
	want(t, s.count(admin.LogQuery{}), int64(len(tailed)))
}

func TestADenialKeepsItsPlaceWithinAMillisecond(t *testing.T) {
	s := running(t, archive.Settings{})
	for i := range 40 {
		for range 4 {
			s.take("pay", "payer=%d", i)
		}
		for invoice := range 6 { // the last of these are surplus
			s.take("pay", "payer=%d invoice=%d", i, invoice)
			s.take("web", "client=%d", i)
		}
		parts := []engine.Part{{Attrs: attrs(fmt.Sprint("payer=", i)), Cost: 1}, {Attrs: attrs("payer=other"), Cost: 1}}
		must.Get(s.TakeJoint(t.Context(), engine.Joint{Policy: "pay", Parts: parts}))
		s.flush()
		s.clock.Advance(engine.Duration(i%3/2) * engine.Millisecond)
	}
	list := func(events []admin.Event) (text string) {
		for _, e := range events {
			text += fmt.Sprintln(e.Time, e.Action, e.Attrs, e.Part)
		}
		return text
	}
	tailed := list(must.Get(s.Events(t.Context(), admin.EventQuery{From: 1, Count: engine.MaxPage})).Events)
	for _, q := range []admin.LogQuery{{Count: 7}, {Count: 7, Newest: true}, {Count: 7, Each: true}, {Count: 7, Each: true, Newest: true}} {
		if logged, _ := s.log(q); list(logged) != tailed {
			t.Errorf("%+v:\n got %.2000s\nwant %.2000s", q, list(logged), tailed)
		}
	}
}

func TestADenialExplainsItselfAsPeekDidThen(t *testing.T) {
	s := running(t, archive.Settings{})
	var peeked []engine.Explanation
	deny := func() {
		s.clock.Advance(engine.Second)
		peeked = append(peeked, must.Get(s.Peek(t.Context(), engine.Request{Policy: "pay", Attrs: attrs("payer=ann invoice=1"), Cost: 1})))
		want(t, s.take("pay", "payer=ann invoice=1").Allowed, false)
	}
	for range 3 {
		s.take("pay", "payer=ann invoice=1")
	}
	deny()
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "pay.per-payer", Fields: attrs("cap=2")}))
	deny()
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "pay.per-payer", Fields: attrs("cap=1"), For: engine.Minute}))
	deny()
	block := engine.Override{Limit: "pay.per-payer", Match: attrs("payer=ann"), Block: true, For: engine.Hour}
	must.Get(s.Override(t.Context(), admin.OverrideEdit{Override: block}))
	deny()
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "pay.per-invoice", Fields: attrs("cap=77")}))
	s.restartAfter(engine.Day)

	events, _ := s.log(admin.LogQuery{Match: attrs("payer=ann"), Denied: true})
	want(t, len(events), len(peeked))
	for i, e := range events {
		if !reflect.DeepEqual(e.Why.Limits, peeked[i].Limits) || e.Decision.Denial != peeked[i].Denial {
			t.Errorf("denial %d:\n got %swant %s", i, asJSON(e), asJSON(peeked[i]))
		}
		want(t, e.Why.Revision, min(int64(i)+1, 3))
	}
}

func TestLikeDenialsOfAMinuteMerge(t *testing.T) {
	s := running(t, archive.Settings{})
	for i := range 903 {
		s.take("pay", "payer=ann trace=%d", i)
		if i >= 3 {
			s.clock.Advance(100 * engine.Millisecond)
		}
		if i%7 == 0 {
			s.flush()
		}
	}
	events, _ := s.log(admin.LogQuery{Denied: true})
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.Attrs, " ", e.Time.Sub(opening), " ", e.Repeats, " ", e.Last.Sub(opening)))
	}
	want(t, fmt.Sprint(got), "[payer=ann 0s 599 59.9s payer=ann 1m0s 299 1m29.9s]")
	newest := must.Get(s.Log(t.Context(), admin.LogQuery{Denied: true, Newest: true, Count: 1}))
	want(t, asJSON(newest.Events), asJSON(events[1:]))
	within, _ := s.log(admin.LogQuery{Denied: true, Since: opening.Add(20 * time.Second), Until: opening.Add(20*time.Second + time.Millisecond)})
	want(t, len(within), 1)
}

func TestManyDeniedKeysKeepTheirOwnCountsAndUsage(t *testing.T) {
	const payers = 500
	s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(3, 4))
	// Each payer is named for what it has used.
	request := func(used, cost int64) engine.Request {
		return engine.Request{Policy: "pay", Attrs: attrs(fmt.Sprint("payer=", used)), Cost: cost}
	}
	for i := range int64(payers) {
		must.Get(s.Charge(t.Context(), request(3+i, 3+i)))
	}
	denied := map[string]int64{}
	for round := range 100 {
		batch := make([]engine.Request, 100)
		for i := range batch {
			batch[i] = request(3+random.Int64N(payers), 1)
			denied[batch[i].Attrs.Get("payer")]++
		}
		must.Get(s.Batch(t.Context(), batch))
		s.clock.Advance(engine.Second)
		if round%7 == 0 {
			s.flush()
		}
	}
	logged := map[string]int64{}
	events, _ := s.log(admin.LogQuery{Denied: true, Count: engine.MaxPage})
	for _, e := range events {
		logged[e.Attrs.Get("payer")] += 1 + e.Repeats
		want(t, fmt.Sprint(e.Why.Limits[0].Used), e.Attrs.Get("payer"))
	}
	want(t, fmt.Sprint(logged), fmt.Sprint(denied))
}

func TestADenialWithRoomLeftDoesNotStandForOneOfAFullKey(t *testing.T) {
	s := running(t, archive.Settings{})
	for _, cost := range []int64{1, 3, 3, 2, 1, 2} {
		must.Get(s.Take(t.Context(), engine.Request{Policy: "pay", Attrs: attrs("payer=ann"), Cost: cost}))
	}
	s.restartAfter(engine.Second)
	for each, denials := range map[bool]string{false: "3+1:1 1+1:3", true: "3+0:1 3+0:1 1+0:3 2+0:3"} {
		events, _ := s.log(admin.LogQuery{Denied: true, Each: each})
		var costsAndUse []string
		for _, e := range events {
			costsAndUse = append(costsAndUse, fmt.Sprintf("%d+%d:%d", e.Cost.N, e.Repeats, e.Why.Limits[0].Used))
		}
		want(t, strings.Join(costsAndUse, " "), denials)
	}
}

func TestTheLogFindsKeysAsTailDoes(t *testing.T) {
	s := running(t, archive.Settings{})
	for _, client := range []string{"10.0.0.1", "10.0.0.2", "10.0.1.1", "::ffff:10.0.0.1", "2001:DB8::1", "2001:db8:0:1::/64", "10.0.0.0/28", "name:1", "2001:DB8::2/128"} {
		s.take("web", "client=%s", client)
		s.restartAfter(engine.Hour) // so that each is in a block of its own
	}
	for query, calls := range map[string]int64{
		"client=10.0.0.1": 3, "client=10.0.0.0/24": 4, "client=10.0.0.0/28": 1, "client~=10.0.0.0/8": 5, "client=10.9.9.9": 0,
		"client=2001:db8::1": 1, "client=2001:db8:0:1::7": 1, "client=2001:db8::/56": 3, "client=name:1": 1, "client~=name*": 1,
		"client=2001:db8::2": 1,
	} {
		match, like := attrs(query).SplitLike()
		if got := s.count(admin.LogQuery{Policy: "web", Match: match, Like: like}); got != calls {
			t.Errorf("%s: got %d calls, want %d", query, got, calls)
		}
	}
	want(t, s.count(admin.LogQuery{Policy: "pay"}), 0)
}

func TestCallsKeepTheDateThatTheMachineHad(t *testing.T) {
	s := running(t, archive.Settings{})
	for i, dateError := range []time.Duration{0, 3 * time.Hour, -time.Hour, 4 * time.Hour} {
		s.dateError.Store(int64(dateError))
		s.flush()
		s.take("web", "client=%d", i)
		s.flush()
	}
	events, _ := s.log(admin.LogQuery{})
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.Attrs, " ", e.Time.Sub(opening)))
	}
	want(t, fmt.Sprint(got), "[client=2 -1h0m0s client=0 0s client=1 3h0m0s client=3 4h0m0s]")
}

func TestBadQuestionsAreRefused(t *testing.T) {
	s, ctx := running(t, archive.Settings{}), t.Context()
	for _, q := range []admin.LogQuery{{Count: -1}, {After: "1.2.3"}, {After: "x"}, {Since: opening.Add(time.Hour), Until: opening}, {Like: attrs("client=10.0.0.0/99")}} {
		if _, err := s.Log(ctx, q); !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("%+v: got %v", q, err)
		}
	}
	for _, q := range []admin.SeriesQuery{{Span: engine.Day, Step: engine.Second}, {Span: engine.Hour, Since: opening}, {Step: -1}, {Since: time.Unix(1, 0)}} {
		if _, err := s.Series(ctx, q); !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("%+v: got %v", q, err)
		}
	}
}
