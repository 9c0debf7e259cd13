package tui

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

var hostile = []string{
	"\x1b]0;owned\x07\x1b[2J", "line\nbreak\r\t", "\u202eesrever\u200b", "\u009b31m", "nul\x00",
	"請求書の番号がとても長い場合", "한국어🙂🙂", "e\u0301\u0301", strings.Repeat("長", 300),
}

// hostileLimiter has such text in every place that takes any.
func hostileLimiter(t *testing.T) limiter {
	l := newLimiter(t, testPolicies+"[limits.\"全体\".all]\nkind='bucket'\ncap=9223372036854775807\nwindow='36500d'\nshadow=true\n"+planPolicies+conditionalPolicies)
	l.setUsage("message=" + hostile[0] + hostile[5])
	l.take("全体", 1<<62)
	for i, text := range hostile {
		for range 3 {
			l.take("usage", 4, "agent="+text)
			l.take("payment", 1, "invoice="+text, "payer="+text)
		}
		for range 6 {
			l.prompt("", 1, 210, "agent="+text, "org="+text, "plan="+text)
		}
		must.Get(l.Take(t.Context(), engine.Request{Policy: "clone", Cost: 1, Attrs: attrs("client=" + text), ID: fmt.Sprint(i, text), Note: text}))
		must.Get(l.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{
			Limit: "usage.per-agent", Match: attrs("agent=" + text), Numbers: engine.Numbers{Cap: 5}, By: text, Reason: text,
		}}))
		l.clock.Advance(engine.Second)
	}
	must.Get(l.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "payment.flood", Fields: attrs("message=" + hostile[0]), For: engine.Hour}))
	return l
}

// everyView is the keys that lead from one view or dialog to the next, and what shows that it has loaded.
var everyView = []struct{ keys, shows string }{
	{"1", "請求書"}, {"?", "Pause or resume"}, {esc + "e3", "27 calls"}, {esc + "o", "Override usage"}, {esc + "r", "Reset a key"},
	{esc + enter, "Recent decisions"}, {"a", "Ask about a key"}, {esc + "2", "resets"}, {tabKey, "(everyone)"}, {"3", "next opening"},
	{"4", "ready in"}, {"/請求", "1 key"}, {esc + "5", "Leases of"}, {"x", "Release a lease"}, {esc + enter, "Recent decisions"},
	{"6", "% of calls"}, {tabKey, "held while"}, {"7", "10 overrides"}, {"n", "Add a limit"}, {esc + "8", "Change 12"}, {"u", "$ sluice undo"},
	{esc + "7y", "Copied"}, {"9", "WARN"}, {"e" + ctrlO, "fewer fields"}, {esc + enter, "Recent decisions"}, {"a", "tokens"}, {esc + "G", "limit 3 of 3"},
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestEveryViewFitsEverySize(t *testing.T) {
	t.Parallel()
	term := watch(t, hostileLimiter(t), 120, 40)
	for _, view := range everyView {
		term.press(view.keys)
		term.see(view.shows)
		term.fitsEverySize(view.shows)
	}
	if strings.Contains(term.written(), "]0;owned\x07") {
		t.Error("a key's escape sequence reached the terminal")
	}
}

func (term *terminal) fitsEverySize(what string) {
	term.inside(func(m *model) {
		defer func(width, height int) { m.width, m.height = width, height }(m.width, m.height)
		for _, m.width = range []int{0, 1, 2, 3, 5, 8, 13, 21, 39, 60, 79, 80, 151, 200} {
			for _, m.height = range []int{1, 2, 3, 4, 5, 6, 8, 12, 24, 60} {
				if err := checkPicture(m.theme.Render(m.compose()), m.width, m.height); err != nil {
					term.t.Errorf("%q at %dx%d: %v", what, m.width, m.height, err)
					return
				}
			}
		}
	})
}

func checkPicture(picture string, width, height int) error {
	lines := strings.Split(colour.ReplaceAllString(picture, ""), "\n")
	if len(lines) != height {
		return fmt.Errorf("%d lines", len(lines))
	}
	for _, line := range lines {
		if ansi.StringWidthWc(line) != width || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("the line %q", line)
		}
	}
	return nil
}

func TestKeysWorkInATinyTerminal(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int{{1, 1}, {7, 4}, {30, 7}} {
		term := watch(t, hostileLimiter(t), 120, 40)
		term.inside(func(m *model) { m.width, m.height = size[0], size[1] })
		for _, view := range everyView {
			term.press(view.keys, pageDown)
		}
		term.press(esc, esc, "1", "2Gjkg]", "q")
		<-term.ended
	}
}

// Keys at random also change and delete limits from under the views.
func TestRandomKeysNeverCrash(t *testing.T) {
	t.Parallel()
	keys := append(strings.Split("123456789jkgGJKsSeobrxnducapyyy/?[]05mtT,,.<>fD@", ""), enter, enter, enter, esc, esc, esc, tabKey, backTab, right, pageDown, ctrlY, ctrlO)
	random := rand.New(rand.NewPCG(1, 2))
	l := hostileLimiter(t)
	term := watch(t, l, 80, 24)
	for range 600 {
		key := keys[random.IntN(len(keys))]
		var decoder uv.EventDecoder
		_, event := decoder.Decode([]byte(key))
		term.program.Send(tea.KeyPressMsg(event.(uv.KeyPressEvent)))
		l.clock.Advance(40 * engine.Millisecond)
		term.inside(func(m *model) {
			if err := checkPicture(m.picture, 80, 24); err != nil {
				t.Errorf("after %q: %v", key, err)
			}
		})
	}
}

func TestWideKeysKeepTheBordersStraight(t *testing.T) {
	t.Parallel()
	term := watch(t, hostileLimiter(t), 80, 24)
	term.press("2")
	term.see("resets", "請求書", `\x1b]0;owned\a`, `line\nbreak`, `\u202eesrever`)
	term.mu.Lock()
	defer term.mu.Unlock()
	for y := 5; y < 22; y++ {
		if cell := term.emulator.CellAt(79, y); cell.Content != "│" {
			t.Errorf("row %d ends in %q:\n%s", y, cell.Content, term.emulator.String())
		}
	}
}

func TestTheHelpKeepsItsScrollWithinItsLines(t *testing.T) {
	h := &help{keys: []binding{{key: keyPause}, {key: keyQuit}}}
	for height := range 4 {
		tiny := frame{width: 80, height: height}
		for _, b := range h.bindings(tiny) {
			if b.key == keyPage {
				b.run("G")
			}
		}
		h.drawOver(tiny, nil)
		roomy := frame{width: 80, height: 20}
		if screen := fmt.Sprint(h.drawOver(roomy, emptyState(80, 20, "", ""))); !strings.Contains(screen, keyPause.help) {
			t.Errorf("after a height of %d, a taller screen lacks the first key: %s", height, screen)
		}
	}
}
