//go:build unix

package policy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

func TestReadRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Read("missing.toml")
	if !errors.Is(err, fs.ErrNotExist) || engine.AsError(err).Fault != engine.ErrInvalid || !strings.Contains(err.Error(), "sluice init") {
		t.Errorf("a missing file gave %v", err)
	}
	must.Do(t, os.WriteFile("huge", nil, 0o600), os.Truncate("huge", 1<<36))
	for _, path := range []string{"huge", "."} {
		if _, err := Read(path); !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestReplaceKeepsModeOwnerAndSymlink(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Do(t, os.Mkdir("real", 0o700), os.WriteFile("real/p", []byte("old"), 0o600), os.Chmod("real/p", 0o660), os.Symlink("real/p", "link"))
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		must.Do(t, os.Chown("real/p", owner, owner))
	}
	must.Do(t, Replace("link", []byte("old"), []byte("new")))

	info, statErr := os.Stat("real/p")
	text, readErr := os.ReadFile("real/p")
	_, linkErr := os.Readlink("link")
	must.Do(t, statErr, readErr, linkErr)
	if string(text) != "new" || info.Mode() != 0o660 || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Errorf("got %q with %+v", text, info)
	}
}

func TestAFailedReplaceLeavesEverythingAsItWas(t *testing.T) {
	for _, c := range []struct {
		old  string
		mode fs.FileMode
		want engine.Fault
	}{{"stale", 0o644, engine.ErrConflict}, {"theirs", 0o444, engine.ErrForbidden}} {
		dir := t.TempDir()
		path := filepath.Join(dir, "p")
		must.Do(t, os.WriteFile(path, []byte("theirs"), c.mode))
		err := Replace(path, []byte(c.old), []byte("mine"))
		text, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); !errors.Is(err, c.want) || string(text) != "theirs" || len(files) != 1 {
			t.Errorf("got %v, leaving %q in %v; want %s", err, text, files, c.want)
		}
	}
}

func TestWatchReportsEachChangeOnceItHasSettled(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }
	must.Do(t, os.Mkdir("v1", 0o700), os.Mkdir("v2", 0o700), os.Symlink("v1", "now"), write("v1/p", "first"), write("v2/p", "swapped"))
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan string, 10)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go Watch(ctx, "now/p", func() error {
			text, err := Read("now/p")
			seen <- string(text)
			return err
		})
		expect := func(want string) {
			t.Helper()
			time.Sleep(time.Minute) // of virtual time
			if len(seen) != 1 || <-seen != want {
				t.Fatalf("want one report of %q", want)
			}
		}
		expect("first")
		for i := range 10 {
			must.Do(t, write("v1/p", strings.Repeat("x", 10+i)))
			time.Sleep(2 * pollEvery)
		}
		expect(strings.Repeat("x", 19))
		must.Do(t, write("v1/new", "renamed"), os.Rename("v1/new", "v1/p"))
		expect("renamed")
		must.Do(t, os.Symlink("v2", "next"), os.Rename("next", "now"))
		expect("swapped")
		must.Do(t, os.Remove("v2/p"))
		expect("")
	})
}
