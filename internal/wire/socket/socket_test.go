//go:build unix

package socket

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func newDB(t *testing.T, path string) string {
	path = filepath.Join(t.TempDir(), path)
	must.Do(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.Do(t, os.WriteFile(path, nil, 0o600))
	return path
}

func listen(t *testing.T, db string) net.Listener {
	t.Helper()
	ln, err := Listen(db)
	must.Do(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

func dial(t *testing.T, db string) error {
	conn, err := Dial(t.Context(), Beside(db))
	if err == nil {
		conn.Close()
	}
	return errors.Join(err, Check(db))
}

func TestEverySpellingOfTheDatabaseFindsTheSocket(t *testing.T) {
	long := strings.Repeat("d", 200)
	for _, path := range []string{"sluice.db", filepath.Join(long, long, long, "sluice.db"), filepath.Join(long, strings.Repeat("f", 255))} {
		db, elsewhere := newDB(t, path), t.TempDir()
		t.Setenv("TMPDIR", filepath.Dir(db))
		must.Do(t, os.Symlink(db, filepath.Join(elsewhere, "file")))
		must.Do(t, os.Symlink(filepath.Dir(db), filepath.Join(elsewhere, "dir")))
		t.Chdir(filepath.Join(elsewhere, "dir"))
		ln := listen(t, filepath.Base(db))
		name := filepath.Base(db)
		for _, spelling := range []string{db, name, "../" + filepath.Base(filepath.Dir(db)) + "/" + name, elsewhere + "/file", elsewhere + "/dir/" + name} {
			if got := Beside(spelling); got != Beside(db) {
				t.Errorf("%.60s leads to %.60s", spelling, got)
			}
			must.Do(t, dial(t, spelling))
		}
		if info, err := os.Stat(Beside(db)); err != nil || info.Mode() != fs.ModeSocket|0o600 {
			t.Errorf("mode %v, %v", info.Mode(), err)
		}
		must.Do(t, ln.Close())
		if left, _ := os.ReadDir(filepath.Dir(db)); len(left) != 1 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestAStaleSocketIsReplacedAndAFileIsNot(t *testing.T) {
	db := newDB(t, "sluice.db")
	must.Do(t, listen(t, db).(*Listener).socket.Close()) // as a crash would
	if dial(t, db) == nil {
		t.Fatal("the socket is not stale")
	}
	ln := listen(t, db)
	must.Do(t, dial(t, db))
	must.Do(t, ln.Close())

	must.Do(t, os.WriteFile(Beside(db), []byte("notes"), 0o600))
	_, err := Listen(db)
	ln.Close() // a second Close must not remove what is there now
	if text, _ := os.ReadFile(Beside(db)); err == nil || string(text) != "notes" {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}

func TestTheSocketBelongsToTheDatabasesOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "only root can give files away")
	}
	const service, stranger = 4001, 4002
	db := newDB(t, "sluice.db")
	must.Do(t, os.Chown(db, service, -1))
	listen(t, db)
	if info, err := os.Stat(Beside(db)); err != nil || owner(info) != service {
		t.Errorf("owner %d, %v", owner(info), err)
	}
	must.Do(t, dial(t, db))
	must.Do(t, os.Chown(Beside(db), stranger, -1))
	if err := Check(db); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a stranger's socket: %v", err)
	}
}
