package tui

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/admin"
)

func TestTheFormShowsTheDemandAndMarksTheCap(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	for i := range 20 {
		l.take("usage", 2, fmt.Sprint("agent=quiet", i))
	}
	for range 12 {
		l.take("usage", 1, "agent=loud")
	}
	term := watch(t, l, 80, 24)
	term.press("e")
	term.see("Demand of the last …32 calls", "Peak use of 21 keys…1 over", "cap 10 ┛", "95%: 2 · 99%: 12 · all: 12", "loud…12…12")
	term.press("1")
	term.see("21 over", "┗ cap 1 ", "20 keys newly limited")
	term.press("2")
	term.see("none over", "cap 12 ┛", "2 fewer denials")
}

// slowPreviews answers quick questions as shortened, and whole ones only when it is let.
type slowPreviews struct {
	admin.Service
	let chan struct{}
}

func (s slowPreviews) Preview(ctx context.Context, edit admin.Edit) (admin.Preview, error) {
	if edit.PreviewCalls > 0 {
		return admin.Preview{Basis: admin.Basis{Calls: 7, Shortened: true}}, nil
	}
	select {
	case <-s.let:
		return admin.Preview{Basis: admin.Basis{Calls: 900}}, nil
	case <-ctx.Done():
		return admin.Preview{}, ctx.Err()
	}
}

func TestTypingGoesOnWhileOlderCallsAreReplayed(t *testing.T) {
	t.Parallel()
	slow := slowPreviews{newLimiter(t, testPolicies), make(chan struct{})}
	term := watch(t, slow, 80, 24)
	term.press("e", "5")
	term.see("7 calls", "Replaying older calls too")
	term.press("0")
	term.see("cap=50", "Replaying older calls too")
	close(slow.let)
	term.see("900 calls", "!Replaying older")
}

func TestKeysAreDrawnOnTheirSideOfTheCap(t *testing.T) {
	for width := 8; width < 70; width++ {
		for _, size := range []int64{1, 9, 1000, 1 << 40} {
			s := admin.Spread{Cap: size, Peaks: []admin.PeakCount{{UpTo: 1, Keys: 1}, {UpTo: size + 1, Keys: 1}}}
			lines := peakChart(s, width, 1)
			left, right, _ := strings.Cut(lines[0].String(), "┃")
			if strings.TrimSpace(left) == "" || strings.TrimSpace(right) == "" || lines[0].Width() > width {
				t.Fatalf("cap %d in %d columns: %q", size, width, lines[0])
			}
		}
	}
}

func TestTheFormCountsWhatAShadowLimitWouldDeny(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, "[limits.search.trial]\nkind='window'\nper=['user']\ncap=10\nwindow='1m'\nshadow=true\n")
	for range 8 {
		l.take("search", 1, "user=a")
	}
	term := watch(t, l, 80, 24)
	term.see("8/10")
	term.press("e", "5")
	term.see("No more and no fewer denials", "Shadow would deny 0 → 3")
}
