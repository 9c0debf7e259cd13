package tui

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

var shipped = engine.Numbers{Cap: 10, Window: engine.Minute}

func TestPreviewApplyAndUndo(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for range 8 {
		l.take("usage", 1, "agent=billing")
		l.clock.Advance(engine.Second)
	}
	term := watch(t, l, 80, 24)
	term.see("▌billing")
	term.press("e", "5x")
	term.see("cap must be a whole number", "!$ sluice")
	term.press(enter, "\x7f")
	term.see("of the last …8 calls", "3 more denials", "1 key newly limited", "billing…8…0 → 3", "$ sluice set usage.per-agent cap=5")
	l.wantLimit("usage.per-agent", shipped)
	term.press(backTab, "it's loud")
	term.see(`cap=5 --reason "it's loud"`)
	term.press(enter)
	term.see("✓ usage.per-agent: cap 10 → 5", "billing…8/5 …DEBT")
	term.press("8")
	term.see("ann…cap 10 → 5…u undoes", "by ann on …: it's loud", "-cap = 10 # agreed with billing", "+cap = 5 # agreed with billing")
	term.press("u")
	term.see("Undo usage.per-agent: cap 10 → 5?")
	term.press("y")
	term.see("cap 10 → 5…undone")
	l.wantLimit("usage.per-agent", shipped)
}

func TestConcurrentEditIsAConflict(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("e", "5")
	term.see("cap=5")
	l.setUsage("cap=7")
	term.see("rev 2")
	term.press(enter)
	term.see("Not applied")
	l.wantLimit("usage.per-agent", engine.Numbers{Cap: 7, Window: engine.Minute})
}

func TestUndoRevertsOnlyTheChangeThatItNamed(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.setUsage("cap=7")
	term := watch(t, l, 80, 24)
	term.press("u")
	term.see("Undo …cap 10 → 7?")
	l.setUsage("cap=8")
	term.press("y")
	term.see("Not applied")
	l.wantLimit("usage.per-agent", engine.Numbers{Cap: 8, Window: engine.Minute})
}

func TestLeavingALimitOffAsksFirst(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("e", "0", enter)
	term.see("Are you sure?", "This leaves usage.per-agent off")
	term.press(enter)
	term.see("Edit usage.per-agent", "cap=0")
	l.wantLimit("usage.per-agent", shipped)
	term.press(enter, "y")
	term.see("✓", "╭ usage.per-agent by override")
	l.wantLimit("usage.per-agent", engine.Numbers{Window: engine.Minute})
}

func TestTrialCountsDownAndIsConfirmed(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("e", "5", backTab, backTab, "10m")
	term.see("cap=5 --for 10m")
	term.press(enter)
	term.see("TRIAL  usage.per-agent cap=5 reverts in 10m")
	l.clock.Advance(90 * engine.Second)
	term.see("reverts in 8m30s")
	term.press("c")
	term.see("Keep cap=5 on usage.per-agent")
	term.press("y")
	term.see("!TRIAL", "!Confirm a trial")
	l.clock.Advance(engine.Hour)
	l.wantLimit("usage.per-agent", engine.Numbers{Cap: 5, Window: engine.Minute})
}

func TestAddChangeKindAndDelete(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("7n", "payment.flood")
	term.see("there is already a limit named payment.flood")
	term.press("\x15", "api.burst", tabKey, right, right, tabKey, "user", tabKey, "1,000", tabKey, "90", tabKey, "20")
	term.see("$ sluice limit add api.burst kind=bucket per=user cap=1,000 window=90", "burst=20")
	term.press(enter)
	term.see("5 limits", "api.burst…bucket…1,000 / 1m30s")
	term.press("G", "e", backTab, backTab, backTab, backTab, right, enter)
	term.see("api.burst…slots…1,000 slots")
	l.wantLimit("api.burst", engine.Numbers{Cap: 1000})
	term.press("d")
	term.see("Delete the limit api.burst", "only limit of the policy api")
	term.press("y")
	term.see("✓", "!api.burst…slots…1,000")
}

func TestOverrideBlockExemptAndClear(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 10, "agent=big one")
	term := watch(t, l, 100, 24)
	term.see(`▌"big one"`)
	term.press("o", "0")
	term.see("cap cannot be 0 in an override")
	term.press("\x7f", "20")
	term.see("$ sluice override usage.per-agent agent='big one' --cap 20")
	term.press(enter)
	term.see(`"big one"*…10/20`)
	term.press("b", "5m", tabKey, "abuse", enter)
	term.see("BLOCKED")
	if l.passes("agent=big one") {
		t.Fatal("a blocked key passes")
	}
	term.press("7", tabKey)
	term.see("▌agent=acme…cap=50…the file", "block for 5m…ann…abuse")
	term.press("d")
	term.see("remove it there")
	term.press("G", "d")
	term.see(`Clear the override of agent="big one"`)
	term.press("y")
	term.see("✓", "!block for 5m…ann", "!cap=20…ann")
	term.press("o", "big one", tabKey, right, right)
	term.see("agent='big one' --exempt")
	term.press(enter)
	term.see("exempt…ann")
	if !l.passes("agent=big one") {
		t.Fatal("an exempt key is denied")
	}
}

func TestOverrideKeepsAKeyWithControlCharacters(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	const key = "agent=a\x1b[2J\tb"
	l.take("usage", 1, key)
	term := watch(t, l, 100, 24)
	term.see(`a\x1b[2J\tb`)
	term.press("b")
	term.see(`agent=$'a\x1b[2J\tb' --block`)
	term.press(backTab, backTab, right, enter)
	term.see("BLOCKED")
	if l.passes(key) {
		t.Error("another key was blocked")
	}
}

func TestOnlyYConfirms(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 10, "agent=crawler")
	term := watch(t, l, 80, 24)
	term.see("▌crawler")
	for _, answer := range []string{enter, "n", "Y", " ", "q", "r", esc, "\x1b[200~y\x1b[201~"} {
		term.press("r")
		term.see("Reset agent=crawler under usage.per-agent?")
		term.press(answer)
		term.see("!Reset agent")
	}
	if l.passes("agent=crawler") {
		t.Fatal("the key was reset without a yes")
	}
	term.press("ry")
	term.see("crawler…idle")
}

func TestReleaseThePickedLease(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for _, id := range []string{"older", "newer"} {
		must.Get(l.Take(t.Context(), engine.Request{Policy: "clone", Cost: 1, Attrs: attrs("client=ci"), ID: id, Note: id + ".git"}))
		l.clock.Advance(engine.Minute)
	}
	term := watch(t, l, 80, 24)
	term.press("5")
	term.see("2/2  FULL", "▌older…2m…8m…older.git", "newer…1m…9m")
	term.press("]x")
	term.see("Release lease newer, which client=ci has held")
	term.press("y")
	term.see("1/2")
	term.press("x")
	term.see("No lease is picked")
	if _, err := l.Renew(t.Context(), "older"); err != nil {
		t.Errorf("the other lease has ended: %v", err)
	}
}

func TestViewerHasNoKeysThatChange(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 11, "agent=a")
	l.take("usage", 1, "agent=a")
	l.take("clone", 1, "client=ci")
	must.Get(l.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "payment.flood", Fields: attrs("cap=4"), For: engine.Hour}))
	term := watch(t, node.ReadOnly(l), 120, 30)
	for _, view := range [][]string{{"1", "▌a "}, {enter, "Recent decisions"}, {"5", "Leases of"}, {"6", "▌  a "}, {"7", "agent=acme"}, {"8", "Change 2"}} {
		term.press(view[0])
		term.see("read-only", view[1], "!edit limit", "!confirms", "!undo")
		term.press("eobrxnduc", "?")
		term.see("Pause or resume")
		for _, k := range allKeys {
			if k.changes && strings.Contains(term.screen(), k.help) {
				t.Errorf("the help offers %q:\n%s", k.help, term.screen())
			}
		}
		term.press(esc)
	}
}

func TestUndoInHistoryTakesBackTheSelectedChange(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.setUsage("cap=7")
	l.setUsage("window=5m")
	term := watch(t, l, 80, 24)
	term.press("8")
	term.see("Change 3")
	term.press("j")
	term.see("cap 10 → 7…u undoes")
	term.press("u")
	term.see("Undo usage.per-agent: cap 10 → 7?", "made since stay", "$ sluice undo 2 --keep-later")
	term.press("y")
	term.see("cap 10 → 7…undone")
	l.wantLimit("usage.per-agent", engine.Numbers{Cap: 10, Window: 5 * engine.Minute})
	term.press("u")
	term.see("has been undone already")
}
