package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// checkEvery is how soon a socket that has lost its name is offered again.
const checkEvery = 500 * time.Millisecond

// Listen offers the socket to the database's owner alone, and offers it again
// if it is deleted. The caller must hold the database's lock until it has
// closed the listener: that is what makes any other socket there a stale one.
func Listen(db string) (*Listener, error) {
	locked, err := os.Stat(db)
	if err != nil {
		return nil, err
	}
	return listenFor(db, locked)
}

// ListenUnlocked is [Listen] for a caller without the lock, of a database that
// need not exist. It gives way to any later socket.
func ListenUnlocked(db string) (*Listener, error) { return listenFor(db, nil) }

func listenFor(db string, locked fs.FileInfo) (*Listener, error) {
	l := &Listener{db: db, path: Beside(db), locked: locked}
	if err := l.bind(); err != nil {
		return nil, err
	}
	return l, nil
}

// Inherit is [Listen] for a socket that another process has passed on. A database
// that is no file has no lock, and is treated as by [ListenUnlocked].
func Inherit(db string, socket *net.UnixListener) *Listener {
	l := &Listener{db: db, path: Beside(db), socket: socket}
	l.locked, _ = os.Stat(db)
	l.file, _ = os.Stat(l.path) // without it the socket is offered anew
	return l
}

// Listener is a control socket.
type Listener struct {
	db, path string
	// locked is the database file, if the caller holds its lock.
	locked fs.FileInfo

	mu     sync.Mutex
	socket *net.UnixListener
	file   fs.FileInfo
	closed bool
	// passed is set once the path is another process's to look after.
	passed bool
}

// bind puts a new socket at the path.
func (l *Listener) bind() error {
	if info, err := os.Lstat(l.path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is in the way of the control socket: move it", l.path)
	}
	// The socket is born in a private directory, so nobody can connect before
	// its mode is set.
	private, err := os.MkdirTemp(filepath.Dir(l.path), ".sock")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	fresh := filepath.Join(private, "s")
	socket, err := byShortPath(fresh, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	})
	if err != nil {
		return err
	}
	socket.SetUnlinkOnClose(false)
	file, err := os.Lstat(fresh)
	err = errors.Join(err, os.Chmod(fresh, 0o600), giveToOwnerOf(l.db, fresh))
	if err == nil {
		err = os.Rename(fresh, l.path)
	}
	if err != nil {
		socket.Close()
		return err
	}
	if l.socket != nil {
		l.socket.Close()
	}
	l.socket, l.file = socket, file
	return nil
}

// Accept looks at the path whenever no connection has come for a while, as none
// does to a socket without a name.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		socket := l.Socket()
		_ = socket.SetDeadline(time.Now().Add(checkEvery)) // on a closed socket, Accept fails too
		conn, err := socket.Accept()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
		l.rebindIfLost()
	}
}

func (l *Listener) rebindIfLost() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.passed || isAt(l.path, l.file) {
		return
	}
	// Another socket is rightly there if another file has become the database.
	if _, err := os.Lstat(l.path); err != nil || isAt(l.db, l.locked) {
		_ = l.bind() // it is tried again at the next look
	}
}

func isAt(path string, file fs.FileInfo) bool {
	there, err := os.Stat(path)
	return err == nil && os.SameFile(there, file)
}

// Leave makes Close leave the socket in its place, for a process that has inherited it.
func (l *Listener) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passed = true
}

// Socket returns what to pass to such a process.
func (l *Listener) Socket() *net.UnixListener {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.socket
}

// Path is where the socket is offered.
func (l *Listener) Path() string { return l.path }

// Addr is the address under which the socket was made.
func (l *Listener) Addr() net.Addr { return l.Socket().Addr() }

// Close also removes the socket.
func (l *Listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	l.closed = true
	var err error
	if !l.passed && isAt(l.path, l.file) {
		err = os.Remove(l.path)
	}
	return errors.Join(err, l.socket.Close())
}
