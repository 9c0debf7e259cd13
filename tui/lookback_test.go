package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
)

// A recorder is a limiter on files, whose clock starts at noon on a Tuesday.
type recorder struct {
	limiter
	options attach.Options
}

func newRecorder(t *testing.T) *recorder {
	dir := t.TempDir()
	r := &recorder{limiter: limiter{t: t, clock: new(engine.ManualClock)}}
	start := r.clock.Now()
	r.options = attach.Options{Policies: filepath.Join(dir, "policies.toml"), DB: filepath.Join(dir, "sluice.db"), Sync: time.Minute, Watch: true, Wall: func() time.Time {
		return time.Date(2027, 3, 2, 12, 0, 0, 0, time.Local).Add(time.Duration(r.clock.Now().Sub(start)))
	}}
	must.Do(t, os.WriteFile(r.options.Policies, []byte(testPolicies), 0o600))
	r.Node = must.Get(attach.Embed(t.Context(), r.options))
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *recorder) stopFor(d engine.Duration) {
	must.Do(r.t, r.Close())
	r.clock.Advance(d)
	r.Node = must.Get(attach.Embed(r.t.Context(), r.options))
}

// sinceYesterday has denials at 14:03, an edit at 16:03, an outage from 18:03 to 22:03, and ends at 09:03.
func sinceYesterday(t *testing.T) *recorder {
	r := newRecorder(t)
	r.clock.Advance(2*engine.Hour + 3*engine.Minute)
	for _, payer := range []string{"a", "b", "c", "ann", "ann"} {
		r.take("payment", 1, "invoice=42", "payer="+payer)
	}
	r.take("usage", 10, "agent=crawler")
	r.take("usage", 1, "agent=crawler")
	r.clock.Advance(2 * engine.Hour)
	must.Get(r.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "payment.flood", Fields: attrs("cap=30"), Author: admin.Author{By: "bo", Reason: "sale"}}))
	r.clock.Advance(2 * engine.Hour)
	r.stopFor(4 * engine.Hour)
	r.clock.Advance(11 * engine.Hour)
	return r
}

func TestWhyWasThisPayerRefusedYesterday(t *testing.T) {
	t.Parallel()
	term := watch(t, serve(t, sinceYesterday(t).limiter), 80, 24)
	term.press("6")
	term.see("Nobody has been denied in the last minute")
	term.press("tt")
	term.see("allowed 4 in 1d", "denied 3 in 1d")
	term.press("@", "teatime", enter)
	term.see("is not a time")
	term.press(esc, "@", "14:03", enter)
	term.see("Who was denied yesterday", "denied 3 in 45m", "payment.flood…1 key · 2 denials", "▌  42…100%", "crawler", "14:03:00…denied…×2…payer=ann")
	term.press("T")
	term.see("Who was denied yesterday 14:02–14:04", "▌  42")
	term.press(enter)
	term.see("Past denials of payment invoice=42", "▌yesterday 14:03:00…denied…payer=ann",
		"DENIED by payment.flood", "It has used 3 of 3", "cap 3 · window 1m…revision 1")
	term.press("D")
	term.see("Past calls of", "allowed…payer=c")
	term.press(tabKey)
	term.see("PASSES now", "cap 30")
	term.press(esc, ".")
	term.see("yesterday 14:04–14:06", "Nobody was denied in that time")
	term.press(esc)
	term.see("Nobody has been denied in the last minute", "!yesterday 14:04")
}

func TestChartsMarkEditsAndStartsAndDrawAGapAsAGap(t *testing.T) {
	t.Parallel()
	term := watch(t, sinceYesterday(t), 80, 24)
	term.see("allowed 0/s", "!╱")
	term.press("tt")
	term.see("allowed 4 in 1d", "╰…▲…◆…▲…╯╰", "╱┊ █  ┊   ╱╱╱╱╱┊   ")
	term.press("@", "20:00", enter)
	term.see("allowed no record", "No record: nothing was recording.")
	term.press("@", "17:30", enter)
	term.see("allowed 0 in 45m")
	term.press("<")
	term.see("◆ 16:03:00 payment.flood: cap 3 → 30, by bo: sale")
	term.press("6", "@", "14:03", enter)
	term.see("▌  42", "crawler")
	term.press("G", "f")
	term.see("usage.per-agent denied 1 in", "!payment.flood", "!╰…◆")
	term.press(esc, esc, "t")
	term.see("denied 3 in 7d")
}

func TestExplainShowsThePastOfAKeyThatIsIdle(t *testing.T) {
	t.Parallel()
	term := watch(t, sinceYesterday(t), 80, 24)
	term.press("a", "crawler", enter)
	term.see("PASSES now", "yesterday 14:03:00…denied…usage.per-agent", "yesterday 14:03:00…allowed")
	term.press(tabKey)
	term.see("Past calls of usage agent=crawler", "It has used 10 of 10")
	term.press("j")
	term.see("Select a denial")
	term.press("@", "13:00", enter)
	term.see("The record has none before")
}

func TestTheLastMinutesAreChartedWithoutARecord(t *testing.T) {
	t.Parallel()
	r := newRecorder(t)
	r.options.NoRecord = true
	r.stopFor(engine.Hour)
	for range 100 {
		r.take("usage", 1, "agent=a")
		r.clock.Advance(engine.Second)
	}
	term := watch(t, r, 80, 24)
	term.see("denied 1/s", "peak 1/s", "╱╱╱…██")
}

func TestLookingBackFitsEverySize(t *testing.T) {
	t.Parallel()
	r := sinceYesterday(t)
	for _, text := range hostile {
		r.take("usage", 10, "agent="+text)
		r.take("usage", 1, "agent="+text)
	}
	must.Get(r.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "usage.per-agent", Fields: attrs("cap=5"), For: engine.Hour, Author: admin.Author{Reason: hostile[0]}}))
	r.clock.Advance(engine.Second)
	term := watch(t, r, 120, 40)
	for _, view := range []struct{ keys, shows string }{{"tt", " in 1d"}, {",", "◇ 09:03:00"}, {"f6", "Who was denied"}, {"@", "go to"}, {esc + enter, "as it was then"}} {
		term.press(view.keys)
		term.see(view.shows)
		term.fitsEverySize(view.shows)
	}
	if strings.Contains(term.written(), "]0;owned\x07") {
		t.Error("an escape sequence reached the terminal")
	}
}

func TestAPastDenialIsExplainedAfterItsLimitHasGone(t *testing.T) {
	t.Parallel()
	r := sinceYesterday(t)
	must.Get(r.Edit(t.Context(), admin.Edit{Op: admin.EditRemove, Limit: "payment.flood"}))
	term := watch(t, r, 80, 24)
	term.press("a", backTab, right, tabKey, "42", tabKey, "ann", enter)
	term.see("PASSES now")
	term.press(tabKey)
	term.see("DENIED by payment.flood", "✗ denies", "!calls to")
}

func TestAPastBanOrWarningCitesNoRuleThatHasGone(t *testing.T) {
	u := engine.Usage{Strikes: 2, Warned: true}
	got := fmt.Sprint(keyNotes(frame{}, engine.Limit{}, u, 80))
	if want := "[It has 2 strikes. It has reached the warning mark.]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAStepThatLacksAMomentIsNotCalledWhole(t *testing.T) {
	for recorded, want := range map[engine.Duration]string{
		5900 * engine.Millisecond: "A moment is not on record: nothing was recording.",
		4 * engine.Second:         "Only 4s is on record: nothing was recording.",
	} {
		if got := missingText(admin.Point{Recorded: recorded, Missing: admin.GapStopped}, 6*engine.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
