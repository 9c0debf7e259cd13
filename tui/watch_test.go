package tui

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

func TestOverviewShowsEachKindAndTheRates(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 10, "agent=crawler")
	l.take("usage", 1, "agent=crawler")
	l.take("usage", 4, "agent=billing")
	l.take("payment", 1, "invoice=42", "payer=ann")
	l.take("clone", 1, "client=ci")
	l.clock.Advance(engine.Second)
	term := watch(t, l, 80, 24)
	term.see("embedded · rev 1", "allowed 4/s denied 1/s", "usage.per-agent 10 / 1m",
		"▌crawler…10/10 FULL 59s", "billing…4/10", "42 ann…━…29s", "42 ·…●…1/3", "ci…■…□…1/2")
	term.press("/ann", enter)
	term.see("▌42 ann", "!crawler")
}

func TestEmptyStatesSayWhatToDo(t *testing.T) {
	t.Parallel()
	term := watch(t, newLimiter(t, "[limits.usage.a]\nkind='window'\nper=['agent']\ncap=1\nwindow=1\n[limits.usage.b]\nkind='cooldown'\n"), 100, 24)
	term.see("sluice take usage agent=test", "This limit is off.", "Press e to give it numbers.")
	term.press("3")
	term.see("There are no rings", "Press n to add one.")
	term.press("6")
	term.see("Nobody has been denied")
}

func TestOverviewOfFiftyLimitsPutsTroubleFirst(t *testing.T) {
	t.Parallel()
	var policies strings.Builder
	for i := range 50 {
		fmt.Fprintf(&policies, "[limits.p%02d.l]\nkind='window'\nper=['k']\ncap=1\nwindow='1h'\n", i)
	}
	l := newLimiter(t, policies.String())
	for i := range 50 {
		l.take(fmt.Sprintf("p%02d", i), 1, "k=some")
	}
	l.take("p37", 1, "k=noisy")
	l.take("p37", 1, "k=noisy")
	l.take("p25", 1, "k=quiet")
	l.take("p44", 1, "k=quieter")
	l.clock.Advance(engine.Second)
	term := watch(t, l, 80, 24)
	term.see("p37.l", "▌noisy…FULL", "Limits 1-8 of 50")
	term.press(backTab)
	term.see("p49.l", "Limits 49-50 of 50")
	term.press("/p21", enter)
	term.see("p21.l", "!p49.l")
	term.press(esc)
	term.see("Limits")
	term.press("/quiet", enter)
	term.see("p25.l", "▌quiet ", "p44.l", "quieter", "Limits 1-8 of 50, those with a match first")
}

func TestRingEntriesSlideOut(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for _, payer := range []string{"a", "b", "c"} {
		l.take("payment", 1, "invoice=42", "payer="+payer)
		l.clock.Advance(15 * engine.Second)
	}
	term := watch(t, l, 80, 24)
	term.press("3")
	term.see("next opening", "·●·…·●·…·●·…3/3  FULL…15s")
	before := strings.Index(term.screen(), "●")
	l.clock.Advance(10 * engine.Second)
	term.see("FULL… 5s")
	if after := strings.Index(term.screen(), "●"); after >= before {
		t.Errorf("the oldest entry went from byte %d to %d, and not to the left", before, after)
	}
	l.clock.Advance(5 * engine.Second)
	term.see("2/3", "!FULL")
}

func TestSelectionFollowsItsKey(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 3, "agent=first")
	l.take("usage", 2, "agent=mine")
	term := watch(t, l, 80, 12)
	term.press("2")
	term.see("by pressure", "▌first")
	term.press("j")
	term.see("▌mine")
	for i := range 30 {
		l.take("usage", 9, fmt.Sprintf("agent=busy-%02d", i))
	}
	l.take("usage", 1, "agent=mine")
	term.see("busy-00", "▌mine…3/10", "ranks elsewhere")
	l.clock.Advance(engine.Minute)
	term.see("▌mine…idle", "!busy")
	term.press("r")
	term.see("Reset agent=mine under usage.per-agent?")
}

func TestPageFilterSortAndCopy(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for i := range 2000 {
		l.take("usage", int64(1+i/1999), fmt.Sprintf("agent=a%04d", i))
	}
	term := watch(t, l, 80, 16)
	term.press("2")
	term.see("▌a1999", "by pressure", "1-10 of 2,000 keys")
	term.press(pageDown, pageDown, "j")
	term.see("▌a0020", "21-30 of")
	term.press("G")
	term.see("▌a1998", "1,991-2,000 of")
	term.press(strings.Repeat("k", 11))
	term.see("▌a1987", "1,989-1,998 of")
	term.press("sss")
	term.see("by key", "▌a0000")
	term.press("S")
	term.see("by key, reversed", "▌a1999")
	term.press("/A123", enter)
	term.see("▌a1239", "10 keys")
	term.press("y")
	term.until("the clipboard", func(string) bool {
		return strings.Contains(term.written(), "\x1b]52;c;"+base64.StdEncoding.EncodeToString([]byte("agent=a1239")))
	})
	term.press("/nobody", enter)
	term.see("No live key matches.")
	term.press(esc, esc)
	term.see("of 2,000 keys")
}

func TestPauseHoldsThePicture(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 1, "agent=early")
	term := watch(t, l, 80, 24)
	term.see("early")
	term.press("p")
	term.see("PAUSED")
	l.take("usage", 1, "agent=late")
	term.inside(func(m *model) {
		m.pollIfDue(pollDue{m.poll.round})
		if m.poll.cancel != nil {
			t.Error("a poll began while paused")
		}
	})
	term.see("!late")
	term.press("p")
	term.see("late", "!PAUSED")
}

func TestExplain(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for _, payer := range []string{"a", "b", "c", "d"} {
		l.take("payment", 1, "invoice=42", "payer="+payer)
		l.clock.Advance(2500 * engine.Millisecond)
	}
	must.Get(l.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{
		Limit: "payment.cooldown", Match: attrs("invoice=42"), Numbers: engine.Numbers{Window: 5 * engine.Second}, By: "bo", Reason: "sale",
	}}))
	term := watch(t, l, 100, 30)
	term.press("3")
	term.see("next opening", "▌42")
	term.press(enter)
	term.see("✗ DENIED by payment.flood", "It has used 3 of 3", "Passes again at …, in 50s.", "costs 1, with a new payer",
		"cap 3 · window 1m  from the limit, as of revision 1", "window 5s  from an override of invoice=42 by bo: sale",
		"denied…payment.flood · payer=d", "allowed…payer=a")
	l.clock.Advance(50 * engine.Second)
	term.see("✓ PASSES now with room for 1")
	term.press(esc)
	term.see("next opening")
}

func TestAskAboutATypedKey(t *testing.T) {
	t.Parallel()
	term := watch(t, newLimiter(t, testPolicies), 80, 24)
	term.press("a", "acme", tabKey, "51")
	term.see("$ sluice peek usage agent=acme --cost 51")
	term.press(enter)
	term.see("✗ DENIED", "Waiting will not help.", "cap 50  from an override of agent=acme in the policies file", "no call in the recorded traffic")
}

func TestDenialsTellOneNoisyKeyFromEveryone(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies+"[limits.search.trial]\nkind='window'\nper=['user']\ncap=1\nwindow='1m'\nshadow=true\n")
	for _, name := range []string{"a", "b", "c"} {
		l.take("usage", 1, "agent="+name)
		l.take("search", 1, "user="+name)
		l.take("search", 1, "user="+name)
	}
	for range 30 {
		l.take("usage", 1, "agent=crawler")
	}
	term := watch(t, l, 100, 30)
	term.press("6")
	term.see("usage.per-agent…one noisy key · 1 of 4 keys, 61% of calls", "▌  crawler…100%…20…30",
		"search.trial…shadow · most keys are hit · 3 of 3 keys, 50% of calls", "denied…usage.per-agent…agent=crawler", "shadow…search.trial…user=b")
	term.press(tabKey, "G", enter)
	term.see("search user=a", "The shadow limit search.trial would deny it.")
}

func TestQuitAndEsc(t *testing.T) {
	t.Parallel()
	term := watch(t, newLimiter(t, testPolicies), 80, 24)
	term.press(esc, esc, "?")
	term.see("Pause or resume")
	term.press(esc, "q")
	<-term.ended
}

func TestHistoryKeepsItsSelectionDuringAVisit(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("8")
	term.see("Change 1")
	l.setUsage("cap=7")
	term.see("cap 10 → 7", "Change 1")
	term.press("78")
	term.see("Change 2", "+cap = 7")
}

func TestHistoryJumpsToItsOldestChange(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for size := range 3 * historyStep {
		l.setUsage(fmt.Sprint("cap=", 100+size))
	}
	term := watch(t, l, 80, 24)
	term.press("8")
	term.see("Change 151 ")
	term.press("G")
	term.see("Change 1 ")
	term.press("k")
	term.see("Change 2 ")
}

// A node in memory has neither a store that fails nor peers, so its status is amended.
func TestHeaderTellsOfTheStoreAndTheNode(t *testing.T) {
	t.Parallel()
	term := watch(t, newLimiter(t, testPolicies), 140, 24)
	term.press("p")
	term.see("PAUSED")
	term.inside(func(m *model) {
		m.poll.status.Node = "eu-1"
		m.poll.status.Store.Error = "no space left on device"
		m.poll.status.Record = &admin.RecordHealth{Error: "the disk is full"}
	})
	term.see("node eu-1", "this node: allowed", "denied on this node", "STORE FAILING  no space left on device", "NOT RECORDING…the disk is full")
}

func TestHistoryAsksForNoMoreThanAPage(t *testing.T) {
	h := newHistory()
	h.changes.showAll(make([]admin.Change, engine.MaxPage-1)) // as a filter may leave
	h.changes.choose(engine.MaxPage)
	if _, err := h.load(frame{height: 20})(t.Context(), newLimiter(t, testPolicies)); err != nil {
		t.Error(err)
	}
}
