//go:build unix

package tui

import "testing"

func TestAViewCarriesOnThroughATakeoverAndShowsIt(t *testing.T) {
	t.Parallel()
	dir := shortDir(t)
	sluice(t, dir, "init")
	old := inTmux(t, dir, "serve", "--listen", "127.0.0.1:0")
	old.see("serving")
	sluice(t, dir, "take", "usage", "agent=before")
	view := inTmux(t, dir)
	view.see("attached", "before", "!UPGRADE")

	inTmux(t, dir, "serve", "--takeover", "--listen", "127.0.0.1:1")
	view.see("UPGRADE FAILED", "could not take over")
	next := inTmux(t, dir, "serve", "--takeover", "--listen", "127.0.0.1:0")
	defer next.press("C-c") // serve takes the hang-up at the end of tmux for a reload
	next.see("took over")
	sluice(t, dir, "take", "usage", "agent=after")
	view.see("attached", "UPGRADED", "took over from", "before", "after", "!FAILED", "!finishing", "!STALE", "!SERVER STOPPED")
}
