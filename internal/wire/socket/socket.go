// Package socket makes and reaches the control socket that lies beside a database.
package socket

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/atomicfile"
)

const (
	// maxAddress fits sockaddr_un on every system; macOS has the least room.
	maxAddress = 100
	// maxName leaves room in an address for the short way to the directory.
	maxName = 48
)

// Beside returns the path of a database's socket. Every spelling of the
// database's path gives the same one.
func Beside(db string) string {
	// Not filepath.Abs, which would drop a ".." without following the link before it.
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(db) {
		db = cwd + string(filepath.Separator) + db
	}
	dir, file := filepath.Split(atomicfile.Target(db))
	name := file + ".sock"
	if len(name) > maxName {
		name = fmt.Sprintf("sluice-%.8x.sock", sha256.Sum256([]byte(file)))
	}
	return filepath.Join(dir, name)
}

// Dial connects to a socket, however long its path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return byShortPath(path, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// ForPort returns a name to use in the place of a database's path, for a server
// whose store is no file. It lies in a folder that only this user can enter.
func ForPort(addr *net.TCPAddr) (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("sluice-%d", os.Geteuid()))
	if err := makePrivate(dir); err != nil {
		return "", err
	}
	host := "any"
	if addr.IP != nil && !addr.IP.IsUnspecified() {
		host = addr.IP.String()
	}
	return filepath.Join(dir, fmt.Sprintf("%s-%d", host, addr.Port)), nil
}

// byShortPath gives use an address for path that is short enough for a socket,
// if need be through a link to its directory that lasts for the call.
func byShortPath[T any](path string, use func(address string) (T, error)) (none T, err error) {
	if len(path) <= maxAddress {
		return use(path)
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return none, err
	}
	temp := os.TempDir()
	if len(temp)+len("/sluice0123456789/d/")+maxName > maxAddress {
		temp = "/tmp"
	}
	temp, err = os.MkdirTemp(temp, "sluice")
	if err != nil {
		return none, err
	}
	defer os.Remove(temp)
	link := filepath.Join(temp, "d")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return none, err
	}
	defer os.Remove(link)
	return use(filepath.Join(link, filepath.Base(path)))
}
