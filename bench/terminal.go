package main

import (
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/sluice/sluice/internal/show"
)

const (
	terminalWidth, terminalHeight = 120, 40
	frameTimeout                  = 30 * time.Second
)

// A terminal runs the real TUI, attached to a server, and keeps its screen.
type terminal struct {
	*process
	b        *bench
	keyboard *os.File
	drawn    chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
}

// The foot of a list of keys says which rows are in view.
var firstPage = regexp.MustCompile(` 1-\d+ of [\d,]+ keys`)

// watch opens the view of the roomy keys.
func (b *bench) watch(s server) *terminal {
	t := b.openView(s)
	t.press("2", firstPage)
	return t
}

func (b *bench) openView(s server) *terminal {
	cmd := b.sluice(s.dir)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "LANG=C.UTF-8")
	keyboard := must(pty.StartWithSize(cmd, &pty.Winsize{Cols: terminalWidth, Rows: terminalHeight}))
	b.cleanup(func() { keyboard.Close() })
	t := &terminal{process: b.adopt(cmd, ""), b: b, keyboard: keyboard, drawn: make(chan struct{}, 1), screen: vt.NewEmulator(terminalWidth, terminalHeight)}
	go io.Copy(keyboard, t.screen) //nolint:errcheck // the emulator's replies to queries, for as long as anyone listens
	go io.Copy(t, keyboard)        //nolint:errcheck // it ends with the program
	t.press("", regexp.MustCompile(`roomy\.window`))
	return t
}

func (t *terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.drawn <- struct{}{}:
	default:
	}
	return t.screen.Write(output)
}

// press types keys and waits until the screen shows their effect.
func (t *terminal) press(keys string, effect *regexp.Regexp) {
	t.pressUntil(keys, effect.String(), effect.MatchString)
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

func (t *terminal) pressUntil(keys, effect string, shows func(screen string) bool) {
	must(t.keyboard.WriteString(keys))
	timeout := time.After(frameTimeout)
	for {
		screen := t.text()
		if shows(screen) {
			return
		}
		select {
		case <-t.drawn:
			continue
		case <-timeout:
		case <-t.ended:
		case <-t.b.ctx.Done():
		}
		failf("after %q the screen never showed %s:\n%s", keys, effect, screen)
	}
}

// tuiRow loads one server, with and without a TUI on its list of keys.
func tuiRow(b *bench) {
	w := b.workload("million")
	s := b.serve(b.project(windowPolicies))
	contender := b.httpContender(s)
	contender.name = "sluice"
	d := b.drive(contender, load{callers: 64, batch: 1}, w)
	// Scans of the keys are seconds apart, and a short round could miss them all.
	defer func(d time.Duration) { b.duration = d }(b.duration)
	b.duration *= 4
	medians := b.alternate(func() sample {
		defer b.watch(s).stop()
		return d.round()
	}, d.round)
	b.report.lines = append(b.report.lines, line{
		work: "HTTP, single calls, with a TUI attached", workload: w.title, unit: perSecond, ours: medians[0], peer: "itself, without", theirs: medians[1], target: 0.97,
	})
}

// frameRow times keys that each need another page from the server.
func frameRow(b *bench) {
	large := b.workload("million")
	small := newWorkload(max(b.scaled(1000), 5*terminalHeight), false)
	var pages, jumps []func() sample
	for _, w := range []*workload{large, small} {
		s := b.serve(b.project(windowPolicies))
		b.fill(b.httpContender(s), w)
		t := b.watch(s)
		total := show.Count(int64(len(w.tight) - probes))
		pages = append(pages, t.timePresses("\x1b[6~", regexp.MustCompile(` [2-9]\d-\d+ of [\d,]+ keys`)))
		jumps = append(jumps, t.timePresses("G", regexp.MustCompile("-"+total+" of "+total+" keys")))
	}
	for _, l := range []struct {
		work    string
		medians []sample
	}{{"page down to its frame", b.alternate(pages...)}, {"jump to the last key to its frame", b.alternate(jumps...)}} {
		b.report.lines = append(b.report.lines, line{work: l.work, workload: large.title, unit: seconds, ours: l.medians[0], peer: "itself, " + small.title, theirs: l.medians[1], target: 0.5})
	}
}

func (t *terminal) timePresses(keys string, effect *regexp.Regexp) func() sample {
	return func() sample {
		var times []time.Duration
		for began := time.Now(); len(times) == 0 || time.Since(began) < t.b.duration; t.press("g", firstPage) {
			// Frames come on a beat, and presses must not fall in step with it.
			time.Sleep(time.Duration(len(times)*13%34) * time.Millisecond)
			pressed := time.Now()
			t.press(keys, effect)
			times = append(times, time.Since(pressed))
		}
		return sample{value: percentile(times, 50).Seconds(), p99: percentile(times, 99)}
	}
}
