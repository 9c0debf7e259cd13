//go:build unix

package cli_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/test/testenv"
)

// machine runs the real binary in a directory of its own.
type machine struct {
	t   *testing.T
	dir string
	env []string
	job *syscall.SysProcAttr
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	m := &machine{t: t, dir: t.TempDir()}
	m.run(0, "init")
	return m
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name string, text []byte) {
	m.check(os.WriteFile(filepath.Join(m.dir, name), text, 0o600))
}

func (m *machine) command(args string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), testenv.Binary(m.t), strings.Fields(args)...)
	cmd.Dir = m.dir
	cmd.Env = append([]string{"SLUICE_LISTEN=127.0.0.1:0"}, m.env...)
	cmd.SysProcAttr = m.job
	return cmd
}

func (m *machine) run(exit int, args string, want ...string) string {
	m.t.Helper()
	cmd := m.command(args)
	out, _ := cmd.CombinedOutput()
	m.expect(args, cmd.ProcessState.ExitCode(), exit, string(out), want)
	return string(out)
}

func (m *machine) expect(what string, code, wantCode int, text string, want []string) {
	m.t.Helper()
	good := code == wantCode
	for _, part := range want {
		good = good && strings.Contains(text, part)
	}
	if !good {
		m.t.Fatalf("%s gave %d, want %d and %q:\n%s", what, code, wantCode, want, text)
	}
}

func (m *machine) request(url, body string, status int, want ...string) {
	m.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	m.check(err)
	req.Header.Set("X-Forwarded-For", "192.0.2.7")
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	m.check(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	m.check(err)
	m.expect(url, resp.StatusCode, status, string(text), want)
}

// daemon is a command that keeps running.
type daemon struct {
	*machine
	cmd    *exec.Cmd
	pipe   io.Closer
	lines  *bufio.Scanner
	output bytes.Buffer
	// These are from serve's log.
	URL        string `json:"url"`
	GitURL     string `json:"git_url"`
	Processors int    `json:"processors"`
}

func (m *machine) start(args string) *daemon { return m.launch(m.command(args)) }

func (m *machine) launch(cmd *exec.Cmd) *daemon {
	d := &daemon{machine: m, cmd: cmd}
	out, err := d.cmd.StdoutPipe()
	m.check(err)
	d.cmd.Stderr = d.cmd.Stdout
	d.pipe = out
	d.lines = bufio.NewScanner(io.TeeReader(out, &d.output))
	m.check(d.cmd.Start())
	m.t.Cleanup(func() { _ = d.cmd.Wait() }) // the test's context has ended it
	return d
}

func (d *daemon) await(text string) {
	d.t.Helper()
	// A daemon never ends its output, so text that does not come would hang the test.
	defer time.AfterFunc(time.Minute, func() { _ = d.cmd.Process.Kill() }).Stop()
	for d.lines.Scan() {
		_ = json.Unmarshal(d.lines.Bytes(), d) // not every line is JSON
		if strings.Contains(d.lines.Text(), text) {
			return
		}
	}
	d.t.Fatalf("ended without printing %q:\n%s", text, &d.output)
}

func (m *machine) serve(flags string) *daemon {
	m.t.Helper()
	d := m.start("serve --json " + flags)
	d.await(`"msg":"serving"`)
	return d
}

func (d *daemon) end(signal os.Signal) error {
	d.check(d.cmd.Process.Signal(signal))
	return d.wait()
}

func (d *daemon) wait() error {
	for d.lines.Scan() {
	}
	return d.cmd.Wait()
}

const takeForAnn = `{"policy":"usage","attrs":{"agent":"ann"}}`

func TestCommandsSteerARunningServer(t *testing.T) {
	m := newMachine(t)
	m.run(0, "set usage.per-agent window=1d")
	s := m.serve("--max-keys 2")
	m.request(s.URL+"/healthz", "", 200)
	m.request(s.URL+"/v1/take", takeForAnn, 200)
	m.run(0, "set usage.per-agent cap=1")
	m.request(s.URL+"/v1/take", takeForAnn, 429)
	m.run(0, "undo")
	m.run(0, "take usage agent=ann --server "+s.URL, "998 remaining")
	m.run(2, "reset usage.per-agent --all --server "+s.URL, "no tokens")
	m.run(2, "reset usage.per-agent --all --read-only", "read-only")
	m.run(2, "ls --policies other.toml", "policies.toml, not other.toml")
	m.run(3, "serve --listen "+strings.TrimPrefix(s.URL, "http://"), "another sluice serve", fmt.Sprint(s.cmd.Process.Pid))

	m.run(0, "take usage agent=bob")
	m.request(s.URL+"/v1/take", `{"policy":"usage","attrs":{"agent":"cat"}}`, 503, `"full"`, "max-keys")
	m.request(s.URL+"/v1/take", takeForAnn, 200)
	m.run(0, "take clone client=cat")

	m.write("policies.toml", []byte("not toml"))
	s.await("policies.toml:1")
	m.request(s.URL+"/metrics", "", 200, "sluice_policies_stale 1", "sluice_reload_failures_total 1", `key="agent=ann"`)
	m.request(s.URL+"/v1/take", takeForAnn, 200)
}

func TestSIGTERMFinishesTheCallInFlight(t *testing.T) {
	m := newMachine(t)
	m.run(0, "set usage.per-agent window=1d")
	s := m.serve("--sync 1h")
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	m.check(err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/take HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(takeForAnn))
	answer := bufio.NewReader(conn)
	_, err = answer.ReadString('\n')
	m.check(err)
	m.check(s.cmd.Process.Signal(syscall.SIGTERM))
	s.await("stopping")
	fmt.Fprint(conn, takeForAnn)
	if text, _ := io.ReadAll(answer); !bytes.Contains(text, []byte(`"allowed":true`)) {
		t.Errorf("the call got %q", text)
	}
	m.check(s.wait())
	m.run(0, "peek usage agent=ann", "999 remaining")
	if left, _ := filepath.Glob(m.dir + "/*sock*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestTailFollowsTheDatabaseFromProcessToProcess(t *testing.T) {
	m := newMachine(t)
	m.run(2, "tail usag", "did you mean usage?")
	m.run(2, "tail --db redis://"+testenv.FreeAddress(t), "name a node with --server")
	first := m.serve("")
	m.run(0, "take usage agent=early")
	tail := m.start("tail usage -n 1")
	tail.await("usage agent=early  allowed; 999 remaining")

	// A crash leaves a stale socket, which tail replaces with its own.
	if first.end(syscall.SIGKILL) == nil {
		t.Fatal("the server survived")
	}
	second := m.serve("")
	m.request(second.URL+"/v1/take", `{"policy":"payment","attrs":{"invoice":"1","payer":"a"}}`, 200)
	m.request(second.URL+"/v1/take", `{"policy":"usage","attrs":{"agent":"\u001b[2J"},"cost":5000}`, 429)
	tail.await(`usage agent=$'\x1b[2J' --cost 5000  denied by usage.per-agent (cost)`)
	m.check(tail.end(os.Interrupt))
	if strings.Contains(tail.output.String(), "payment") {
		t.Errorf("the filter let through:\n%s", &tail.output)
	}
	m.request(second.URL+"/v1/take", takeForAnn, 200)
}

func TestTailReadsANewHoldersCallsFromTheFirst(t *testing.T) {
	m := newMachine(t)
	first := m.serve("")
	m.run(0, "take usage agent=old")
	tail := m.start("tail -n 1")
	tail.await("agent=old")

	// Stopped, tail never finds the socket gone.
	m.check(tail.cmd.Process.Signal(syscall.SIGSTOP))
	_ = first.end(syscall.SIGKILL) // SIGTERM would wait for a call that tail had half made
	m.serve("")
	for _, agent := range []string{"a", "b", "c"} {
		m.run(0, "take usage agent="+agent)
	}
	m.check(tail.cmd.Process.Signal(syscall.SIGCONT))
	tail.await("agent=c")
	m.check(tail.end(os.Interrupt))
	for _, text := range []string{"changed hands", "agent=old", "agent=a", "agent=b", "agent=c"} {
		if strings.Count(tail.output.String(), text) != 1 {
			t.Errorf("want %q once:\n%s", text, &tail.output)
		}
	}
}

func TestAClosedPipeEndsTailButNotServe(t *testing.T) {
	m := newMachine(t)
	s := m.serve("")
	m.run(0, "take usage agent=ann")
	tail := m.start("tail -n 1 --json")
	tail.await(`"attrs":{"agent":"ann"}`)
	m.check(s.pipe.Close())
	m.check(tail.pipe.Close())
	m.run(0, "set usage.per-agent cap=5") // which serve logs
	m.request(s.URL+"/v1/take", takeForAnn, 200)
	m.check(tail.wait())
	m.check(s.end(syscall.SIGTERM))
}

func TestTokensAndTLS(t *testing.T) {
	m := newMachine(t)
	source := httptest.NewTLSServer(nil) // for its certificate
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	m.check(err)
	m.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	m.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}))
	m.write("admin.token", []byte("secret-admin\r\n"))
	m.env = []string{"SLUICE_VIEWER_TOKEN=secret-viewer"}
	s := m.serve("--admin-token-file admin.token --tls-cert cert.pem --tls-key key.pem")
	conn, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), source.Client().Transport.(*http.Transport).TLSClientConfig)
	m.check(err)
	conn.Close()
	m.check(s.end(syscall.SIGTERM))

	s = m.serve("--admin-token-file admin.token")
	m.env = []string{"SLUICE_SERVER=" + s.URL}
	m.run(2, "take usage agent=ann", "needs a token", "SLUICE_TOKEN")
	m.run(0, "set usage.per-agent cap=5 --token-file admin.token")
	m.env = append(m.env, "SLUICE_TOKEN=secret-viewer")
	m.run(2, "set usage.per-agent cap=6", "admin role")
	history := m.run(0, "history", "admin via 127.0.0.1", "cap 1000 → 5")
	m.check(s.end(syscall.SIGTERM))
	stored, err := os.ReadFile(filepath.Join(m.dir, "sluice.db"))
	m.check(err)
	if strings.Contains(history+s.output.String()+string(stored), "secret-") {
		t.Error("a token shows in the history, the log or the database")
	}
}

func TestTheProxyFlagsReachForwardAuthAndGit(t *testing.T) {
	m := newMachine(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from upstream") }))
	defer upstream.Close()
	s := m.serve("--trusted-proxies 127.0.0.1 --auth-address invoice,agent --auth-header payer=User-Agent --git-listen 127.0.0.1:0 --git-upstream " + upstream.URL)
	m.request(s.URL+"/v1/auth/payment", "", 200)
	m.run(0, "ls payment.flood", "192.0.2.7")

	clone := "0032want " + strings.Repeat("a", 40) + "\n00000009done\n"
	m.request(s.GitURL+"/repo.git/git-upload-pack", clone, 200, "from upstream")
	m.run(0, "override clone.per-client client=192.0.2.7 --block")
	m.request(s.GitURL+"/repo.git/git-upload-pack", clone, 429)
	m.request(s.URL+"/metrics", "", 200, `sluice_rejections_total{key="client=192.0.2.7",limit="clone.per-client",outcome="denied"} 1`)
}

func TestServeRefusesWhatIsUnsafeOrWrong(t *testing.T) {
	m := newMachine(t)
	m.write("empty", nil)
	for flags, cause := range map[string]string{
		"--listen :0":                      "needs tokens",
		"--listener-memory 1MiB":           "at least 32MiB",
		"--listen 7070":                    "like 127.0.0.1:7070",
		"--admin-token-file empty":         "holds no token",
		"--caller-token-file missing":      "--caller-token-file",
		"--tls-cert empty":                 "go together",
		"--tls-cert empty --tls-key empty": "PEM",
		"--trusted-proxies nginx":          "--trusted-proxies",
		"--auth-header X-Agent":            "name=value",
		"--git-listen 127.0.0.1:0":         "go together",
		"--git-listen 127.0.0.1:0 --git-upstream git@localhost:x": "not a URL",
		"--read-only": "--viewer-token-file",
	} {
		m.run(2, "serve "+flags, cause)
	}
	if _, err := os.Stat(filepath.Join(m.dir, "sluice.db")); err == nil {
		t.Error("a refused start made a database")
	}
}

func TestATrialOnAReadOnlyFileIsKeptByADeploy(t *testing.T) {
	m := newMachine(t)
	m.run(0, "set usage.per-agent cap=5 --for 1h", "'sluice confirm' keeps it")
	m.check(os.Chmod(filepath.Join(m.dir, "policies.toml"), 0o400))
	if out := m.run(0, "set usage.per-agent cap=6 --for 1h", "put --dry-run in the place of --for"); strings.Contains(out, "confirm") {
		t.Errorf("it suggests what is refused:\n%s", out)
	}
	m.run(0, "set usage.per-agent cap=6 --dry-run", "+++ ", "= 6")
}
