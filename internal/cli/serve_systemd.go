package cli

import (
	"log/slog"
	"net"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/pflag"
)

// portFlags has the flag for each port's address.
var portFlags = map[string]string{"api": "listen", "git": "git-listen", "envoy": "envoy-listen"}

// activatedPorts returns the sockets that systemd has passed, by the port that each
// is named for. A socket's address stands in for its port's flag, unless that is given.
func activatedPorts(flags *pflag.FlagSet) (map[string]*net.TCPListener, error) {
	ports := map[string]*net.TCPListener{}
	for _, file := range activation.Files(true) {
		name := file.Name()
		if portFlags[name] == "" {
			name = "api" // by default a socket has its unit's name
		}
		listener, _ := net.FileListener(file)
		file.Close()
		tcp, isTCP := listener.(*net.TCPListener)
		switch {
		case !isTCP:
			return nil, invalid("the socket %.80q from systemd is not for TCP: give it an address like ListenStream=127.0.0.1:7070", file.Name())
		case ports[name] != nil:
			return nil, invalid("systemd passed two sockets for the %s port: keep one, or name the other with FileDescriptorName=git or envoy", name)
		}
		ports[name] = tcp
		if flags.Changed(portFlags[name]) {
			continue
		}
		if err := flags.Set(portFlags[name], tcp.Addr().String()); err != nil {
			return nil, err
		}
	}
	return ports, nil
}

// The states that systemd is told of.
const (
	unitReady    = daemon.SdNotifyReady
	unitStopping = daemon.SdNotifyStopping
)

func unitReloading() string { return daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec() }

// tellSystemd does nothing unless systemd listens.
func tellSystemd(log *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("systemd could not be told of the server's state", "error", err)
	}
}

// takeoverRefusal is empty unless systemd runs the server. It would not know the
// new process, and could start a third.
func takeoverRefusal(getenv func(string) string, activated map[string]*net.TCPListener) string {
	if getenv("NOTIFY_SOCKET") == "" && len(activated) == 0 {
		return ""
	}
	return "systemd runs it, so upgrade it with systemctl restart"
}
