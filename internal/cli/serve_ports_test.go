//go:build unix

package cli_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/test/must"
)

// flood opens connections that each send a text and stay open.
func (m *machine) flood(url, text string) {
	for range 300 {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
		m.t.Cleanup(func() { conn.Close() })
		_, _ = io.WriteString(conn, text) // the server may have closed it
	}
}

func TestTheOperatorGetsInDuringAFloodOfConnections(t *testing.T) {
	m := newMachine(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/slow") {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(upstream.Close)
	cmd := m.command("serve --json --trusted-proxies 127.0.0.1 --git-listen 127.0.0.1:0 --git-upstream " + upstream.URL)
	cmd.Path = "/bin/sh"
	cmd.Args = append([]string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}, cmd.Args...)
	s := m.launch(cmd)
	s.await(`"msg":"serving"`)

	m.flood(s.GitURL, "")
	m.flood(s.GitURL, "GET /slow.git/info/refs HTTP/1.1\r\nHost: x\r\nX-Forwarded-For: 192.0.2.66\r\n\r\n")
	m.flood(s.URL, "")
	s.await("dropping connections")
	m.request(s.URL+"/v1/take", takeForAnn, 200)
	m.request(s.GitURL+"/repo.git/info/refs", "", 200)
	m.request(s.URL+"/metrics", "", 200, `sluice_listener_drops_total{listener="git"}`, `sluice_listener_connections{listener="api"}`)
	m.run(0, "backup copy.db")
	m.run(0, "set usage.per-agent cap=5")
	m.write("policies.toml", []byte(onlyLimit))
	m.check(s.cmd.Process.Signal(syscall.SIGHUP))
	s.await(`"msg":"reloaded"`)
	m.run(0, "take fresh")
	if strings.Contains(s.output.String(), "too many open files") {
		t.Error(&s.output)
	}
}

const onlyLimit = `limits.fresh.all = { kind = "window", per = [], cap = 9, window = "1h" }`

// certify writes a new certificate for loopback, and has commands trust only that.
func (m *machine) certify() *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	m.check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Get(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	m.write("cert.pem", certificate)
	m.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(private))}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots}
}

func TestSIGHUPReloadsThePoliciesTokensAndCertificate(t *testing.T) {
	m := newMachine(t)
	m.certify()
	m.write("token", []byte("old"))
	s := m.serve("--caller-token-file token --tls-cert cert.pem --tls-key key.pem")
	transport := &http.Transport{TLSClientConfig: m.certify(), ForceAttemptHTTP2: true}
	expect := func(token string, status int) {
		t.Helper()
		req := must.Get(http.NewRequest(http.MethodPost, s.URL+"/v1/take", strings.NewReader(`{"policy":"fresh"}`)))
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := transport.RoundTrip(req)
		m.check(err)
		resp.Body.Close()
		m.expect(token, resp.StatusCode, status, resp.Proto, []string{"HTTP/2"})
	}

	m.write("token", []byte("new"))
	m.write("policies.toml", []byte(onlyLimit))
	m.check(s.cmd.Process.Signal(syscall.SIGHUP))
	s.await(`"msg":"reloaded"`)
	expect("new", 200)
	expect("old", 401)

	m.check(os.Remove(filepath.Join(m.dir, "token")))
	m.check(s.cmd.Process.Signal(syscall.SIGHUP))
	s.await("stay in force")
	expect("new", 200)
	expect("", 401)
	transport.CloseIdleConnections()
	m.check(s.end(syscall.SIGTERM))
}
