//go:build unix

package socket

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanPass tells whether this system can pass listeners between processes.
const CanPass = true

// SendListener gives the process at the other end a copy of a listener. The two
// share its queue, so no connection is lost when one of them closes its copy.
func SendListener(conn *net.UnixConn, listener syscall.Conn) error {
	// Its File method would make the socket block, for both.
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { _, _, sendErr = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(fd)), nil) })
	return errors.Join(err, sendErr)
}

// ReceiveListener is the other end of [SendListener].
func ReceiveListener(conn *net.UnixConn) (net.Listener, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:length])
	if err != nil || len(messages) != 1 {
		return nil, errNoListener
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, errNoListener
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

var errNoListener = errors.New("no listener came")
