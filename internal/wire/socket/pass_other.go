//go:build !unix

package socket

import (
	"errors"
	"net"
	"syscall"
)

// CanPass tells whether this system can pass listeners between processes.
const CanPass = false

// SendListener needs Unix.
func SendListener(*net.UnixConn, syscall.Conn) error { return errors.ErrUnsupported }

// ReceiveListener needs Unix.
func ReceiveListener(*net.UnixConn) (net.Listener, error) { return nil, errors.ErrUnsupported }
