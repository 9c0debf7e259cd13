package tui

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func TestFormsOfAReadOnlyFileOfferATrialOrADiff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := attach.Options{Policies: filepath.Join(dir, "policies.toml"), DB: filepath.Join(dir, "sluice.db")}
	const text = "[limits.usage.per-agent]\nkind = 'window'\nper = ['agent']\ncap = 10\nwindow = '1m'\n\n[limits.b.c]\nkind = 'slots'\nper = []\ncap = 1\n"
	must.Do(t, os.WriteFile(options.Policies, []byte(text), 0o400))
	n := must.Get(attach.Embed(t.Context(), options))
	t.Cleanup(func() { n.Close() })
	term := watch(t, n, 80, 24)
	term.see("usage.per-agent")
	term.press("7")
	term.see("d delete")
	term.press("e", "5")
	term.see("file is read-only", "--for 1h", "start trial")
	term.press("\x04")
	term.see("Copy this diff", "-cap = 10", "+cap = 5")
	term.press("y")
	term.see("Copied the diff", "Edit usage.per-agent")
	term.press(enter)
	term.see("✓", "TRIAL", "c: diff to keep it")
	term.press("c")
	term.see("Copy this diff", "+cap = 5")
	term.press("n", "d")
	term.see("Copy this diff", "-[limits.usage.per-agent]")
	term.press("n", "u")
	term.see("Undo usage.per-agent")
	term.press("y")
	term.see("!TRIAL")
	term.press("u")
	term.see("no trial or override to undo")
}

func TestAChangeThatWasNotSentIsNotInDoubt(t *testing.T) {
	nobody := must.Get(client.New(testenv.FreeAddress(t), client.Options{}))
	_, err := nobody.Undo(t.Context(), admin.Undo{})
	if text := failureText(err); text != "Not applied: "+err.Error() {
		t.Error(text)
	}
}
