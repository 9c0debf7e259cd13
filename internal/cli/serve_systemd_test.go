//go:build linux

package cli_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func TestSystemdStartsTheServerAndHearsOfItsState(t *testing.T) {
	m := newTakeoverMachine(t)
	notices := must.Get(net.ListenPacket("unixgram", filepath.Join(m.dir, "notify")))
	defer notices.Close()
	expect := func(state string) {
		t.Helper()
		m.check(notices.SetReadDeadline(time.Now().Add(time.Minute)))
		text := make([]byte, 256)
		n, _, err := notices.ReadFrom(text)
		if err != nil || !strings.HasPrefix(string(text[:n]), state) {
			t.Fatalf("systemd heard %q, not %q: %v", text[:n], state, err)
		}
	}
	api, envoy := testenv.FreeAddress(t), testenv.FreeAddress(t)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "systemd-socket-activate"), "-l", envoy, "-l", api, "--fdname", "envoy:api",
		"-E", "NOTIFY_SOCKET="+notices.LocalAddr().String(), testenv.Binary(t), "serve")
	cmd.Dir = m.dir
	s := m.launch(cmd)
	s.await("Listening on " + api)
	m.request("http://"+api+"/v1/take", takeRoomy, 200)
	s.await("envoy_address=" + envoy)
	expect("READY=1")
	m.run(3, "serve --takeover --listen "+api+" --envoy-listen "+envoy, "systemctl restart")
	m.check(cmd.Process.Signal(syscall.SIGHUP))
	expect("RELOADING=1\nMONOTONIC_USEC=")
	expect("READY=1")
	m.check(s.end(syscall.SIGTERM))
	expect("STOPPING=1")
}

// activated is serve as systemd starts it, on a socket that outlives it.
func (m *machine) activated(socket *os.File, flags string) *exec.Cmd {
	cmd := m.command("serve --json " + flags)
	cmd.Path = "/bin/sh"
	cmd.Args = append([]string{"sh", "-c", `LISTEN_PID=$$ exec "$@"`, "sh"}, cmd.Args...)
	cmd.Env = []string{"LISTEN_FDS=1", "LISTEN_FDNAMES=sluice.socket"}
	cmd.ExtraFiles = []*os.File{socket}
	return cmd
}

func (m *machine) heldSocket(address string) *os.File {
	listener := must.Get(net.Listen("tcp", address)).(*net.TCPListener)
	defer listener.Close()
	socket := must.Get(listener.File())
	m.t.Cleanup(func() { socket.Close() })
	return socket
}

func TestCallersOnlyWaitThroughARestartUnderSystemd(t *testing.T) {
	m := newTakeoverMachine(t)
	address := testenv.FreeAddress(t)
	socket := m.heldSocket(address)
	load := &underLoad{machine: m}
	load.addHTTP("keep-alive", "http://"+address+"/v1/take", &http.Transport{MaxIdleConnsPerHost: 3})
	load.addHTTP("new connections", "http://"+address+"/v1/take", &http.Transport{DisableKeepAlives: true})
	s := m.launch(m.activated(socket, ""))
	for range 3 {
		load.progress()
		m.check(s.end(syscall.SIGTERM))
		s = m.launch(m.activated(socket, ""))
	}
	load.expectEachChargedOnce()
}

func TestASocketFromSystemdNeedsTokensAsAnyAddressDoes(t *testing.T) {
	m := newTakeoverMachine(t)
	cmd := m.activated(m.heldSocket(":0"), "")
	out, _ := cmd.CombinedOutput()
	m.expect("serve", cmd.ProcessState.ExitCode(), 2, string(out), []string{"needs tokens"})
}
